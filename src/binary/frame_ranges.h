/* The bounds of functions, as .eh_frame gives them even in a stripped file. */
#pragma once

#include "base/sort.h"
#include "binary/elf_file.h"

/* The key is the first address, the value the end. Sorted. */
typedef VEC(struct keyed) frame_range_vec;

void frame_ranges_read(const struct elf_file *file, frame_range_vec *ranges);
