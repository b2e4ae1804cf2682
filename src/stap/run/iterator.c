#include "stap/run/iterator.h"

struct stap_sorting {
    int direction;
    bool by_text;
};

static int compare_items(const void *left, const void *right, void *context)
{
    const struct stap_item *a = left, *b = right;
    const struct stap_sorting *sorting = context;
    int order = sorting->by_text ? strcmp(a->sorted_by.string, b->sorted_by.string)
                                 : COMPARE(a->sorted_by.number, b->sorted_by.number);
    return order ? COMPARE(order, 0) * sorting->direction : COMPARE(a->number, b->number);
}

static void start(struct stap_iterator *iterator, const struct stap_store *store,
                  struct stap_sorting sorting)
{
    iterator->store = store;
    iterator->next = 0;
    iterator->left = INT64_MAX;
    if (sorting.direction && iterator->items.count)
        qsort_r(iterator->items.items, iterator->items.count, sizeof(struct stap_item),
                compare_items, &sorting);
}

void stap_iterate_slice(struct stap_iterator *iterator, const struct stap_store *store,
                        const union stap_value *keys, uint32_t wild, struct stap_order order)
{
    iterator->items.count = 0;
    for (struct stap_entry *entry = store->oldest; entry; entry = entry->newer) {
        if (!stap_store_matches(store, entry, keys, wild))
            continue;
        struct stap_item item = {.entry = entry, .number = iterator->items.count};
        if (order.column)
            item.sorted_by = entry->keys[order.column - 1];
        else if (store->type == STAP_STATS)
            item.sorted_by.number = stap_aggregate_get(entry->cell.aggregate, order.statistic);
        else
            item.sorted_by = stap_cell_value(store, entry->cell);
        VEC_PUSH(&iterator->items, item);
    }
    bool by_text =
        order.column ? store->string_keys >> (order.column - 1) & 1 : store->type == STAP_STRING;
    start(iterator, store, (struct stap_sorting){order.direction, by_text});
}

void stap_iterate_histogram(struct stap_iterator *iterator, const struct stap_store *store,
                            const struct stap_aggregate *aggregate, struct stap_order order)
{
    iterator->items.count = 0;
    for (size_t i = 0; i < stap_bucket_count(store->variable->histogram); i++)
        VEC_PUSH(&iterator->items,
                 (struct stap_item){.sorted_by.number =
                                        order.column ? (int64_t)i : aggregate->buckets[i],
                                    .number = i,
                                    .count = aggregate->buckets[i]});
    start(iterator, store, (struct stap_sorting){order.direction, false});
}

bool stap_iterator_next(struct stap_iterator *iterator, union stap_value *values)
{
    while (iterator->left > 0 && iterator->next < iterator->items.count) {
        const struct stap_item *item = &iterator->items.items[iterator->next++];
        if (!item->entry) {
            values[0].number = item->count;
            values[1].number = (int64_t)item->number;
        } else if (!item->entry->deleted) {
            values[0] = stap_cell_value(iterator->store, item->entry->cell);
            memcpy(values + 1, item->entry->keys, iterator->store->key_count * sizeof *values);
        } else {
            continue;
        }
        iterator->left--;
        return true;
    }
    return false;
}
