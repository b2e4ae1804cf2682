/* The stubs of a procedure linkage table. Linkers order them in different ways, so a stub is known
 * by the slot that it jumps through. */
#pragma once

#include "binary/elf/elf_file.h"

struct plt_stub {
    uint64_t start, end;
    const char *target; /* NULL for the table's header, and for an indirect function */
    uint64_t resolver;  /* an indirect function's, or 0 */
};

/* False if `section`, which holds `address`, is no such table. */
MUST_USE bool plt_find(const struct elf_file *file, const struct elf_section *section,
                       uint64_t address, struct plt_stub *stub);
