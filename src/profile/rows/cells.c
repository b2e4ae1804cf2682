#include "profile/rows/cells.h"

#include "profile/table_index.h"

void table_columns_init(struct profile_table *table)
{
    size_t keys = table->query.key_count;
    table->columns = ARENA_ARRAY(&table->index->arena, struct table_column, 2 * keys);
    table->cell_stride = keys;
    for (size_t i = 0; i < keys; i++)
        table->columns[i].shown =
            sort_key_has(&table->query.keys[i], SORT_TOTAL) ? table->cell_stride++ : i;
}

void table_columns_deinit(struct profile_table *table)
{
    for (size_t i = 0; i < table->cell_stride; i++) {
        VEC_FREE(&table->columns[i].cells);
        map_deinit(&table->columns[i].ids);
    }
    VEC_FREE(&table->cell_ids);
}

uint32_t column_add_cell(struct table_column *column, uint64_t value, uint32_t row)
{
    uint64_t *id = map_at(&column->ids, value);
    if (!*id) {
        VEC_PUSH(&column->cells, (struct table_cell){.value = value, .row = row});
        *id = column->cells.count;
    }
    return (uint32_t)(*id - 1);
}

static void add_totals(struct profile_table *table, size_t key)
{
    const struct table_column *each = &table->columns[key];
    VEC_FOREACH (row, &table->rows) {
        uint32_t *ids = table_cell_ids(table, row->id);
        uint64_t samples = 0;
        for (size_t i = 0; i < table->query.event_count; i++)
            samples += row->costs[i].samples;
        ids[each->shown] = column_add_cell(&table->columns[each->shown],
                                           each->cells.items[ids[key]].value * samples, row->id);
    }
}

void table_write_cells(struct profile_table *table)
{
    AUTO(out_deinit) struct out text = {0};
    for (size_t key = 0; key < table->query.key_count; key++) {
        struct table_column *column = &table->columns[key];
        if (column->shown != key)
            add_totals(table, key);
        VEC_FOREACH (cell, &table->columns[column->shown].cells) {
            text.length = 0;
            if (column->shown != key)
                out_unsigned(&text, cell->value, 0);
            else
                sort_key_text(&table->query.keys[key], table->profile,
                              &table->rows.items[cell->row].subject, &text);
            cell->text = arena_copy(&table->index->arena, text.data, text.length);
            cell->is_plain = text_is_plain(cell->text, text.length);
            cell->width = (uint32_t)(cell->is_plain ? text.length : text_width(cell->text));
            column->width = MAX(column->width, cell->width);
        }
    }
}
