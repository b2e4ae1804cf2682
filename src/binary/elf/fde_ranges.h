/* The bounds of functions, as .eh_frame gives them even in a stripped file. */
#pragma once

#include "base/sort.h"
#include "binary/elf/elf_file.h"

/* The key is the first address, the value the end. Sorted. */
typedef VEC(struct keyed) fde_range_vec;

void fde_ranges_read(const struct elf_file *file, fde_range_vec *ranges);
