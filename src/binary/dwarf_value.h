/* What the attributes of an entry stand for. */
#pragma once

#include "binary/dwarf_unit.h"

/* NULL if the value is absent or no string. */
const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value);

struct dwarf_range {
    uint64_t start, end;
    uint32_t owner;     /* the caller's */
    uint32_t enclosing; /* see dwarf_ranges_sort() */
};
typedef VEC(struct dwarf_range) dwarf_range_vec;

/* Appends the addresses of an entry's code, except what the linker discarded. */
void dwarf_ranges_add(dwarf_range_vec *ranges, const struct dwarf_unit *unit,
                      const struct dwarf_entry *entry, uint32_t owner);
/* Prepares for lookups. Each range gets the position, plus one, of the last that was still open
 * where it starts. */
void dwarf_ranges_sort(dwarf_range_vec *ranges);
/* Of the ranges that hold `address`, the one with the highest or the lowest owner; or NULL. */
const struct dwarf_range *dwarf_ranges_find(const dwarf_range_vec *ranges, uint64_t address,
                                            bool highest);

/* The name of the function that `reference` leads to: mangled, if it has such a name. Or NULL. */
const char *dwarf_function_name(const struct dwarf_unit *unit, struct dwarf_value reference);
