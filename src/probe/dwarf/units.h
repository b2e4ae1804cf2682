/* Finds the compilation units that matter without walking the others. A name is looked up in the
 * string section, and the units' bytes are scanned for its offset. The scan may return too many
 * units and never too few. SONDE_PLAIN_WALK=1 turns it off, which tests compare with.
 *
 * For split DWARF, the units returned are those of the .dwo files. */
#pragma once

#include "probe/image.h"

typedef VEC(Dwarf_Die) die_vec;

/* A DW_AT_name: exact or a glob, and in either case with or without template arguments. */
struct die_name {
    const char *text;
    bool is_glob;
    bool is_function; /* only definitions of functions are sought, and their instances */
};

bool die_name_matches(const struct die_name *wanted, const char *name);

/* Appends the units that may hold an entry of that name, or one whose origin has it. */
void units_with_name(struct probe_image *image, const struct die_name *name, die_vec *units);
/* Appends the units whose line table may name the file. */
void units_with_file(struct probe_image *image, const char *file, die_vec *units);
/* Appends the units that may hold a copy of a function that the file defines. */
void units_with_functions_of(struct probe_image *image, const char *file, die_vec *units);
/* The unit that holds the code at `address`. */
MUST_USE bool unit_at(struct probe_image *image, uint64_t address, Dwarf_Die *unit);
