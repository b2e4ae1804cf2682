/* Where statements start, by a unit's line table. This needs the columns and flags that
 * binary/dwarf/line_table.h drops for speed, so it asks libdw. */
#pragma once

#include "base/map.h"
#include "probe/sites/site.h"

struct statement_row {
    uint64_t address;
    const char *file;
    unsigned line, column;
    bool starts_statement, ends_prologue;
};
typedef VEC(struct statement_row) statement_row_vec;

/* A line and a column as one number, which grows through a file. */
static inline uint64_t statement_place(const struct statement_row *row)
{
    return key_pair(row->line, row->column);
}
/* The same for an entry's name. */
uint64_t die_declared_at(Dwarf_Die *die);

/* Appends the rows that start a statement in the unit of `die`, in order of address. */
void statement_rows_of(Dwarf_Die *die, statement_row_vec *rows);
/* Appends all the rows of that unit from one address up to another. */
void line_rows_between(Dwarf_Die *die, uint64_t start, uint64_t end, statement_row_vec *rows);
/* The line at an address, or false. Of several statements that start there, it is the last. */
MUST_USE bool statement_row_at(Dwarf_Die *die, uint64_t address, struct statement_row *row);
/* Where the function that holds the site has stored its parameters; its entry if that is unknown.
 */
uint64_t prologue_end(struct probe_site *site);
