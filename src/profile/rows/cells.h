/* A table keeps each key's distinct values once, as cells, and a row is the ids of its cells. So
 * text is written, measured and ordered once for each value. Private to the table. */
#pragma once

#include "profile/table.h"

/* Fills in the table's `columns` and `cell_stride`, from its query. */
void table_columns_init(struct profile_table *table);
void table_columns_deinit(struct profile_table *table);

/* NO_ID if there is none. Any number of threads may look at once. */
static inline uint32_t column_find_cell(const struct table_column *column, uint64_t value)
{
    return (uint32_t)(map_get(&column->ids, value) - 1);
}

/* The same, adding it if it is new. It will then get its text from that row. */
uint32_t column_add_cell(struct table_column *column, uint64_t value, uint32_t row);

/* Once the rows are complete, and still in the order of their ids: gives each cell its text, and
 * each column its width. */
void table_write_cells(struct profile_table *table);
