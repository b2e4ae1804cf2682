#include "probe/sites/statements.h"

#include "probe/dwarf/dies.h"

static struct statement_row row_of(Dwarf_Line *line)
{
    struct statement_row row = {.file = dwarf_linesrc(line, NULL, NULL)};
    int number = 0, column = 0;
    dwarf_lineaddr(line, &row.address);
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    dwarf_lineprologueend(line, &row.ends_prologue);
    row.line = (unsigned)number;
    row.column = (unsigned)column;
    return row;
}

void statement_rows_of(Dwarf_Die *die, statement_row_vec *rows)
{
    Dwarf_Die unit = die_line_unit(die);
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(&unit, &lines, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        bool statement = false, past_end = false;
        dwarf_linebeginstatement(line, &statement);
        dwarf_lineendsequence(line, &past_end);
        struct statement_row row = row_of(line);
        if ((statement || row.ends_prologue) && !past_end && row.file)
            VEC_PUSH(rows, row);
    }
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
