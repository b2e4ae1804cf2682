/* What the attributes of an entry stand for. */
#pragma once

#include "base/address_ranges.h"
#include "binary/dwarf/dwarf_unit.h"

/* NULL if the value is absent or no string. */
const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value);

/* Appends the addresses of an entry's code, except what the linker discarded. */
void dwarf_ranges_add(address_range_vec *ranges, const struct dwarf_unit *unit,
                      const struct dwarf_entry *entry, uint32_t owner);

/* Moves `*unit` to the one that holds the entry, and gives the entry's offset in its section. */
MUST_USE bool dwarf_follow(const struct dwarf_unit **unit, struct dwarf_value reference,
                           uint64_t *offset);
