/* By one number at a time, and the ties by the next: a million rows that are compared in pairs
 * mostly wait for memory. */
#include "profile/rows/order.h"

#include "base/sort.h"
#include "profile/table_index.h"

enum {
    AHEAD = 12,
    FAR_AHEAD = 24,
    LEAST_SHARED_ROWS = 8192 /* fewer are not worth a thread */
};

/* Gives the items their keys at one level. False if there is no such level. */
typedef bool level_ranker(const void *context, struct keyed *items, size_t count, size_t level);

static size_t end_of_run(const struct keyed *items, size_t start, size_t count)
{
    size_t end = start + 1;
    while (end < count && items[end].key == items[start].key)
        end++;
    return end;
}

/* A run that is more than half goes round the loop, which bounds the recursion. */
static void sort_levels(level_ranker *rank, const void *context, struct keyed *items, size_t count,
                        size_t level)
{
    while (count > 1 && rank(context, items, count, level++)) {
        sort_keyed(items, count);
        struct keyed *most = items;
        size_t most_count = 0;
        for (size_t start = 0, end; start < count; start = end) {
            end = end_of_run(items, start, count);
            if (end - start > count / 2) {
                most = items + start;
                most_count = end - start;
            } else if (end - start > 1) {
                sort_levels(rank, context, items + start, end - start, level);
            }
        }
        items = most;
        count = most_count;
    }
}

static bool rank_by_value(const void *cells, struct keyed *items, size_t count, size_t level)
{
    for (size_t i = 0; i < count && !level; i++)
        items[i].key = ((const struct table_cell *)cells)[items[i].value].value;
    return !level;
}

/* A level is eight bytes. Ties have all ended if the last of those before was 0. */
static bool rank_by_text(const void *cells, struct keyed *items, size_t count, size_t level)
{
    if (level && !(items->key & 0xff))
        return false;
    for (struct keyed *item = items; item < items + count; item++) {
        const struct table_cell *all = cells;
        if (item + FAR_AHEAD < items + count) {
            prefetch(&all[item[FAR_AHEAD].value].text);
            prefetch(all[item[AHEAD].value].text + 8 * level);
        }
        const char *text = all[item->value].text + 8 * level;
        item->key = 0;
        for (int shift = 56; shift >= 0 && *text; shift -= 8)
            item->key |= (uint64_t)(unsigned char)*text++ << shift;
    }
    return true;
}

static void rank_cells(void *context, size_t key, unsigned worker)
{
    struct profile_table *table = context;
    struct table_column *column = &table->columns[table->columns[key].shown];
    struct table_cell *cells = column->cells.items;
    bool is_numeric = sort_key_has(&table->query.keys[key], SORT_NUMERIC);
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, column->cells.count);
    for (size_t i = 0; i < column->cells.count; i++)
        order[i].value = i;
    sort_levels(is_numeric ? rank_by_value : rank_by_text, cells, order, column->cells.count, 0);
    for (size_t i = 1; i < column->cells.count; i++) {
        struct table_cell *cell = &cells[order[i].value], *before = &cells[order[i - 1].value];
        cell->rank = before->rank + (is_numeric || order[i].key != order[i - 1].key ||
                                     strcmp(cell->text, before->text) != 0);
    }
}

struct row_order {
    struct profile_table *table;
    struct keyed *items; /* each value is a row's id */
    u64_vec runs;        /* where each tie in the lead event's weight starts, and the end */
    u32_vec words;       /* the first key of each that share a word of ranks, and the end */
    struct table_row *sorted;
};

static unsigned rank_bits(const struct profile_table *table, size_t key)
{
    size_t count = table->columns[table->columns[key].shown].cells.count;
    return count > 1 ? 64 - (unsigned)__builtin_clzll(count - 1) : 0;
}

static void pack_words(struct row_order *order)
{
    unsigned used = 0;
    for (uint32_t key = 0; key < order->table->query.key_count; key++) {
        unsigned bits = rank_bits(order->table, key);
        if (!key || used + bits > 64) {
            VEC_PUSH(&order->words, key);
            used = 0;
        }
        used += bits;
    }
    VEC_PUSH(&order->words, (uint32_t)order->table->query.key_count);
}

/* The lead event's weight, each other's, and with `children` the lead's self and the depth. */
static uint64_t cost_rank(const struct profile_table *table, const struct table_row *row,
                          size_t level)
{
    size_t lead = table->query.lead_event, events = table->query.event_count;
    if (level < events)
        return ~table_weight(table, row, level ? level - (level <= lead) : lead);
    return level == events ? ~row->costs[lead].self : row->depth;
}

static bool rank_rows(const void *context, struct keyed *items, size_t count, size_t level)
{
    const struct row_order *order = context;
    const struct profile_table *table = order->table;
    size_t costs = table->query.event_count + (table->query.children ? 2 : 0);
    for (size_t i = 0; i < count && level < costs; i++)
        items[i].key = cost_rank(table, &table->rows.items[items[i].value], level);
    if (level < costs || level - costs + 1 >= order->words.count)
        return level < costs;
    const uint32_t *keys = &order->words.items[level - costs];
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count) {
            const uint32_t *ids = table_cell_ids(table, (uint32_t)items[i + AHEAD].value);
            prefetch(ids + keys[0]);
            prefetch(ids + keys[1] - 1);
        }
        uint64_t word = 0;
        for (size_t key = keys[0]; key < keys[1]; key++)
            word = word << rank_bits(table, key) |
                   table_cell_of(table, (uint32_t)items[i].value, key)->rank;
        items[i].key = word;
    }
    return true;
}

static void sort_run(void *context, size_t run, unsigned worker)
{
    const struct row_order *order = context;
    const struct profile_table *table = order->table;
    size_t start = order->runs.items[run], end = order->runs.items[run + 1];
    sort_levels(rank_rows, order, order->items + start, end - start, 1);
    for (size_t i = start; i < end; i++) {
        if (i + AHEAD < end)
            prefetch(&table->rows.items[order->items[i + AHEAD].value]);
        order->sorted[i] = table->rows.items[order->items[i].value];
        table->index->positions[order->items[i].value] = (uint32_t)i;
    }
}

void table_sort_rows(struct profile_table *table)
{
    size_t count = table->rows.count;
    unsigned workers = count < LEAST_SHARED_ROWS ? 1 : parallel_workers();
    parallel_for(workers, table->query.key_count, rank_cells, table);

    struct row_order order = {.table = table, .items = NEW_ARRAY(struct keyed, count)};
    pack_words(&order);
    for (size_t i = 0; i < count; i++)
        order.items[i].value = i;
    rank_rows(&order, order.items, count, 0);
    sort_keyed(order.items, count);
    for (size_t start = 0; start < count; start = end_of_run(order.items, start, count))
        VEC_PUSH(&order.runs, start);
    VEC_PUSH(&order.runs, count);

    order.sorted = xreallocarray(NULL, count, sizeof *order.sorted);
    table->index->positions = ARENA_ARRAY(&table->index->arena, uint32_t, count);
    parallel_for(workers, order.runs.count - 1, sort_run, &order);
    free(table->rows.items);
    table->rows.items = order.sorted;
    table->rows.capacity = count;
    free(order.items);
    VEC_FREE(&order.runs);
    VEC_FREE(&order.words);
}
