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

/* What the cache knows a unit's .dwo file by. */
struct build_id split_unit_id(const struct dwarf_unit *unit);
