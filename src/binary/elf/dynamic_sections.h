/* Stand-ins for the sections of a program or library that has no section headers, made from what
 * the dynamic linker reads: the segments, and the tables that the dynamic segment points at. */
#pragma once

#include "binary/elf/elf_file.h"

void dynamic_sections_make(struct elf_file *file);
