/* One unit's line program, run. One thread at a time. */
#pragma once

#include "binary/dwarf/dwarf_value.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_file {
    const char *name;
    uint64_t directory;
    char *path; /* made when first needed */
};

struct line_table {
    const char *unit_directory;
    string_vec directories;
    VEC(struct line_file) files;
    struct cursor program; /* what has not been run yet */
    struct {
        uint8_t address_step, line_range, opcode_base;
        int8_t line_base;
        const uint8_t *argument_counts;
    } header;
    uint64_t lowest_code;
    bool is_damaged;
    VEC(struct line_row) rows;
    u32_vec sequence_starts;     /* in `rows`, and then their count */
    address_range_vec sequences; /* owners are positions in `sequence_starts` */
};

void line_table_init(struct line_table *table, const struct dwarf_unit *unit);
void line_table_deinit(struct line_table *table);

/* NULL if no row covers `address`. */
const struct line_row *line_table_find(struct line_table *table, uint64_t address);
/* NULL if there is no such file. */
const char *line_table_path(struct line_table *table, uint64_t file);
