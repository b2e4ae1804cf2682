/* Finds the kernel's fields in its BTF. libbpf could relocate them, but would then refuse the whole
 * program on a kernel without BTF, and read the BTF for runs that need none. Its parser
 * copies the file twice, which takes longer than the rest of a short trace. */
#pragma once

#include "base/error.h"
#include "capture/bpf/syscall_strings_abi.h"

MUST_USE struct error *kernel_offsets_read(struct kernel_offsets *offsets);
MUST_USE struct error *kernel_offset_of(const char *type, const char *member, __u32 *offset);
