/* The bounds of functions, as .eh_frame gives them even in a stripped file. */
#pragma once

#include "base/sort.h"
#include "binary/elf/elf_file.h"

/* The key is the first address, the value the end. Sorted. */
typedef VEC(struct keyed) fde_range_vec;

void fde_ranges_read(const struct elf_file *file, fde_range_vec *ranges);

/* For single addresses. It searches the linker's table, and reads all ranges only without one. */
struct fde_index {
    const struct elf_file *file;
    struct cursor table, frames;
    uint64_t table_base;
    struct fde_common {
        const uint8_t *entry;
        uint8_t encoding;
    } last;
    fde_range_vec ranges;
};

struct fde_neighbours {
    struct keyed before; /* the last range that starts at or before the address, or zeros */
    uint64_t next;       /* if that does not hold it, where the next one starts, or UINT64_MAX */
};

void fde_index_init(struct fde_index *index, const struct elf_file *file);
void fde_index_deinit(struct fde_index *index);
struct fde_neighbours fde_index_find(struct fde_index *index, uint64_t address);
