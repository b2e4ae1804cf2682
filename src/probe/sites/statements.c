#include "probe/sites/statements.h"

#include "probe/dwarf/dies.h"

static struct statement_row row_of(Dwarf_Line *line)
{
    struct statement_row row = {.file = dwarf_linesrc(line, NULL, NULL)};
    int number = 0, column = 0;
    dwarf_lineaddr(line, &row.address);
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    dwarf_linebeginstatement(line, &row.starts_statement);
    dwarf_lineprologueend(line, &row.ends_prologue);
    row.line = (unsigned)number;
    row.column = (unsigned)column;
    return row;
}

uint64_t die_declared_at(Dwarf_Die *die)
{
    return key_pair((uint32_t)die_number(die, DW_AT_decl_line, 0),
                    (uint32_t)die_number(die, DW_AT_decl_column, 0));
}

static void add_rows(Dwarf_Die *die, uint64_t start, uint64_t end, bool all,
                     statement_row_vec *rows)
{
    Dwarf_Die unit = die_line_unit(die);
    Dwarf_Lines *lines;
    size_t count, low = 0;
    if (dwarf_getsrclines(&unit, &lines, &count))
        return;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row_of(dwarf_onesrcline(lines, middle)).address < start)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        bool past_end = false;
        dwarf_lineendsequence(line, &past_end);
        struct statement_row row = row_of(line);
        if (row.address >= end)
            break;
        if ((all || row.starts_statement || row.ends_prologue) && !past_end && row.file)
            VEC_PUSH(rows, row);
    }
}

void statement_rows_of(Dwarf_Die *die, statement_row_vec *rows)
{
    add_rows(die, 0, UINT64_MAX, false, rows);
}

void line_rows_between(Dwarf_Die *die, uint64_t start, uint64_t end, statement_row_vec *rows)
{
    add_rows(die, start, end, true, rows);
}

bool statement_row_at(Dwarf_Die *die, uint64_t address, struct statement_row *row)
{
    AUTO_VEC statement_row_vec rows = {0};
    statement_rows_of(die, &rows);
    *row = (struct statement_row){0};
    VEC_FOREACH (candidate, &rows) {
        if (candidate->address <= address && candidate->line)
            *row = *candidate;
    }
    return row->file != NULL;
}

uint64_t prologue_end(struct probe_site *site)
{
    AUTO_VEC statement_row_vec rows = {0};
    statement_rows_of(&site->frame, &rows);
    uint64_t second = site->frame_entry;
    size_t seen = 0;
    VEC_FOREACH (row, &rows) {
        if (row->address < site->frame_entry)
            continue;
        if (dwarf_haspc(&site->frame, row->address) <= 0)
            break;
        if (row->ends_prologue)
            return row->address;
        if (++seen == 2)
            second = row->address;
    }
    return die_is_from_gcc(&site->frame) ? second : site->frame_entry;
}
