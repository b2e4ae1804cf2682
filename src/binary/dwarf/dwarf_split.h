/* Finds the rest of a skeleton unit, in a .dwo file or in the program's .dwp. */
#pragma once

#include "binary/dwarf/dwarf_unit.h"
#include "binary/search.h"

/* Shared by the units of one program, on any threads. */
struct split_search {
    struct file_search search;
    const char *program;
    const struct build_id *id;
    struct once package_opened;
    struct elf_file *package;
};

struct split_unit {
    struct elf_file *dwo;
    struct dwarf_file file;
    const struct dwarf_unit *unit; /* NULL if it was not found */
};

void split_unit_init(struct split_unit *split, const struct dwarf_unit *skeleton,
                     struct split_search *where);
void split_unit_deinit(struct split_unit *split);

/* The cache's copy of the program's .dwp, or the one beside it, or NULL. */
struct elf_file *package_open(struct file_search *search, const struct build_id *id,
                              const char *program);

struct package_part {
    const char *section; /* ".debug_info.dwo" */
    struct cursor bytes;
};
typedef VEC(struct package_part) package_part_vec;

/* Appends what one unit has of each section, if the package holds it. */
void package_parts(const struct elf_file *package, uint64_t dwo_id, uint16_t version,
                   package_part_vec *parts);

/* What the cache knows a unit's .dwo file by. */
struct build_id split_unit_id(const struct dwarf_unit *unit);
