/* Finds the kernel's fields in its BTF. libbpf could relocate them, but would then refuse the whole
 * program on a kernel without BTF, and read the BTF for runs that need none. */
#pragma once

#include "base/error.h"
#include "capture/bpf/syscall_strings_abi.h"

MUST_USE struct error *kernel_offsets_read(struct kernel_offsets *offsets);
