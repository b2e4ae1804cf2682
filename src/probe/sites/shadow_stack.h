/* x86's shadow stack is a second copy of the return addresses, and a return that differs from it
 * kills the program. Linux 6.12 leaves it wrong after a probed call, and 6.10 after its own return
 * probe. */
#pragma once

#include "binary/elf/elf_file.h"

/* Whether the file is marked as fit for one. Whole distributions are, and few turn it on. */
bool shadow_stack_is_allowed(const struct elf_file *file);
/* Whether, besides, our environment turns it on for commands or some process has one. */
bool shadow_stack_is_likely(const struct elf_file *file);
