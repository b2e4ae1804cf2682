/* The BPF programs that the kernel has compiled. */
#pragma once

#include <stdint.h>

typedef void bpf_function_visitor(void *context, uint64_t start, uint32_t size, const char *name);

/* Shows each function, under the name that kallsyms has for it. Without CAP_SYS_ADMIN, or if the
 * kernel's addresses are hidden, there are none. */
void loaded_programs_visit(bpf_function_visitor *visitor, void *context);
