#include "binary/dwarf/line_table.h"

#include <dwarf.h>

/* DWARF 5 describes the columns of its two tables. */
static void read_described(struct line_table *table, const struct dwarf_unit *unit,
                           struct cursor *in, bool files)
{
    uint8_t column_count = cursor_u8(in);
    struct cursor columns = *in;
    for (unsigned i = 0; i < column_count * 2U; i++)
        dwarf_uleb(in);
    uint64_t count = dwarf_uleb(in);
    for (count = MIN(count, cursor_left(in)); count && !in->overrun; count--) {
        struct line_file file = {0};
        struct cursor column = columns;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t meaning = dwarf_uleb(&column);
            struct dwarf_value value = dwarf_read_value(unit, in, (uint32_t)dwarf_uleb(&column));
            if (meaning == DW_LNCT_path)
                file.name = dwarf_string(unit, value);
            else if (meaning == DW_LNCT_directory_index)
                file.directory = value.number;
        }
        if (files)
            VEC_PUSH(&table->files, file);
        else
            VEC_PUSH(&table->directories, file.name);
    }
}

/* Before DWARF 5 both tables count from 1. */
static void read_listed(struct line_table *table, struct cursor *in)
{
    VEC_PUSH(&table->directories, NULL);
    for (const char *name; *(name = cursor_string(in));)
        VEC_PUSH(&table->directories, name);
    VEC_ADD(&table->files);
    for (const char *name; *(name = cursor_string(in));) {
        VEC_PUSH(&table->files, (struct line_file){.name = name, .directory = dwarf_uleb(in)});
        dwarf_uleb(in); /* time */
        dwarf_uleb(in); /* size */
    }
}

void line_table_init(struct line_table *table, const struct dwarf_unit *unit)
{
    *table = (struct line_table){.unit_directory = dwarf_string(unit, unit->root.at[AT_COMP_DIR]),
                                 .lowest_code = unit->file->lowest_code};
    if (!unit->root.at[AT_STMT_LIST].form)
        return;
    struct dwarf_unit shape = *unit; /* the table has its own size of offsets */
    struct cursor section = unit->file->line;
    cursor_bytes(&section, unit->root.at[AT_STMT_LIST].number);
    struct cursor program = dwarf_take_block(&section, &shape.offset_size);
    uint16_t version = cursor_u16(&program);
    cursor_bytes(&program, version >= 5 ? 2 : 0);
    struct cursor in = cursor_take(&program, dwarf_read_sized(&program, shape.offset_size));
    table->header.address_step = cursor_u8(&in);
    cursor_bytes(&in, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */
    table->header.line_base = (int8_t)cursor_u8(&in);
    table->header.line_range = cursor_u8(&in);
    table->header.opcode_base = cursor_u8(&in);
    table->header.argument_counts = cursor_bytes(&in, table->header.opcode_base - UINT64_C(1));
    table->is_damaged = in.overrun || !table->header.line_range || version < 2 || version > 5;
    if (table->is_damaged)
        return;
    if (version >= 5) {
        read_described(table, &shape, &in, false);
        read_described(table, &shape, &in, true);
    } else {
        read_listed(table, &in);
    }
    table->is_damaged = in.overrun;
    table->program = program;
}

void line_table_deinit(struct line_table *table)
{
    VEC_FOREACH (file, &table->files)
        free(file->path);
    VEC_FREE(&table->files);
    VEC_FREE(&table->directories);
    VEC_FREE(&table->rows);
    VEC_FREE(&table->sequence_starts);
    VEC_FREE(&table->sequences);
}

/* Of the rows at one address the last counts, and a row that changes nothing is left out. */
static inline void add_row(struct line_table *table, size_t first, struct line_row row)
{
    struct line_row *last = table->rows.count > first ? &VEC_LAST(&table->rows) : NULL;
    if (last && last->address == row.address)
        *last = row;
    else if (!last || last->line != row.line || last->file != row.file)
        VEC_PUSH(&table->rows, row);
}

static void end_sequence(struct line_table *table, size_t first, uint64_t end)
{
    uint64_t start = table->rows.count > first ? table->rows.items[first].address : end;
    if (start >= end || start < table->lowest_code) {
        table->rows.count = first;
        return;
    }
    VEC_PUSH(&table->sequences, (struct address_range){.start = start,
                                                       .end = end,
                                                       .owner = (uint32_t)table->sequences.count});
    VEC_PUSH(&table->sequence_starts, (uint32_t)table->rows.count);
}

static void run_program(struct line_table *table)
{
    const struct line_row initial = {.address = 0, .file = 1, .line = 1};
    struct {
        uint16_t address;
        int16_t line;
    } special[256];
    unsigned base = table->header.opcode_base, step = table->header.address_step;
    for (unsigned opcode = base; opcode < COUNT_OF(special); opcode++) {
        special[opcode].address = (uint16_t)((opcode - base) / table->header.line_range * step);
        special[opcode].line =
            (int16_t)(table->header.line_base + (int)((opcode - base) % table->header.line_range));
    }
    VEC_PUSH(&table->sequence_starts, 0);

    struct cursor in = table->program;
    struct line_row row = initial;
    for (size_t first = 0; in.at < in.end;) {
        uint8_t opcode = *in.at++;
        if (opcode >= base) {
            row.address += special[opcode].address;
            row.line += (uint32_t)special[opcode].line;
            add_row(table, first, row);
            continue;
        }
        switch (opcode) {
        case 0: {
            struct cursor extended = cursor_take(&in, dwarf_uleb(&in));
            uint8_t kind = cursor_u8(&extended);
            if (kind == DW_LNE_set_address) {
                row.address = dwarf_read_sized(&extended, (unsigned)cursor_left(&extended));
            } else if (kind == DW_LNE_end_sequence) {
                end_sequence(table, first, row.address);
                first = table->rows.count;
                row = initial;
            }
            break;
        }
        case DW_LNS_copy:
            add_row(table, first, row);
            break;
        case DW_LNS_advance_pc:
            row.address += dwarf_uleb(&in) * step;
            break;
        case DW_LNS_advance_line:
            row.line += (uint32_t)cursor_sleb128(&in);
            break;
        case DW_LNS_set_file:
            row.file = (uint32_t)dwarf_uleb(&in);
            break;
        case DW_LNS_const_add_pc:
            row.address += special[255].address;
            break;
        case DW_LNS_fixed_advance_pc:
            row.address += cursor_u16(&in);
            break;
        default:
            for (unsigned left = table->header.argument_counts[opcode - 1]; left; left--)
                dwarf_uleb(&in);
        }
    }
    table->is_damaged |= in.overrun || table->rows.count > VEC_LAST(&table->sequence_starts);
    table->program.at = table->program.end;
    address_ranges_sort(&table->sequences);
}

const struct line_row *line_table_find(struct line_table *table, uint64_t address)
{
    if (table->program.at != table->program.end)
        run_program(table);
    const struct address_range *sequence = address_ranges_find(&table->sequences, address, false);
    if (!sequence)
        return NULL;
    const uint32_t *bounds = &table->sequence_starts.items[sequence->owner];
    const struct line_row *rows = &table->rows.items[bounds[0]];
    size_t count = count_at_most(rows, bounds[1] - bounds[0], sizeof *rows, address);
    return count ? &rows[count - 1] : NULL;
}

/* Puts a directory before a relative path. */
static void place_in(char **path, const char *directory)
{
    if (**path == '/' || !directory || !*directory)
        return;
    AUTO_FREE char *relative = *path;
    *path = xasprintf("%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/",
                      relative);
}

const char *line_table_path(struct line_table *table, uint64_t index)
{
    struct line_file *file = index < table->files.count ? &table->files.items[index] : NULL;
    if (!file || !file->name)
        return NULL;
    if (!file->path) {
        file->path = xstrdup(file->name);
        const char *directory = file->directory < table->directories.count
                                    ? table->directories.items[file->directory]
                                    : NULL;
        place_in(&file->path, directory);
        if (file->directory || !directory) /* DWARF 5's directory 0 is the unit's */
            place_in(&file->path, table->unit_directory);
    }
    return file->path;
}
