#include "stap/run/machine.h"

#include <inttypes.h>

static void print_plain(struct out *out, bool is_string, union stap_value value)
{
    if (is_string)
        out_textf(out, "\"%s\"", value.string);
    else
        out_signed(out, value.number, 0);
}

static void print_row(struct out *out, const struct stap_store *store, const union stap_value *keys,
                      union stap_cell cell)
{
    static const enum stap_statistic shown[] = {STAP_COUNT, STAP_MIN, STAP_MAX, STAP_SUM, STAP_AVG};
    out_string(out, store->variable->name);
    for (uint32_t i = 0; keys && i < store->key_count; i++) {
        out_char(out, i ? ',' : '[');
        print_plain(out, store->string_keys >> i & 1, keys[i]);
    }
    out_string(out, keys ? "]" : "");
    if (store->type != STAP_STATS) {
        out_char(out, '=');
        print_plain(out, store->type == STAP_STRING, stap_cell_value(store, cell));
    } else if (!cell.aggregate) {
        out_string(out, " @count=0x0");
    } else {
        for (size_t i = 0; i < COUNT_OF(shown); i++)
            out_printf(out, " %s=%" PRId64, stap_statistic_names[shown[i]],
                       stap_aggregate_get(cell.aggregate, shown[i]));
    }
    out_char(out, '\n');
}

static void print_store(struct out *out, const struct stap_store *store)
{
    if (!store->key_count)
        print_row(out, store, NULL, store->scalar);
    struct stap_iterator iterator = {0};
    stap_iterate_slice(&iterator, store, NULL, STAP_ALL_WILD, (struct stap_order){.direction = -1});
    VEC_FOREACH (item, &iterator.items)
        print_row(out, store, item->entry->keys, item->entry->cell);
    VEC_FREE(&iterator.items);
}

void stap_display_globals(struct stap_runtime *runtime)
{
    /* Plain numbers and strings come first. */
    for (int plain = 1; plain >= 0; plain--)
        VEC_FOREACH (global, &runtime->program->globals) {
            const struct stap_store *store = &runtime->stores[(*global)->index];
            if ((*global)->displayed && plain == (!store->key_count && store->type != STAP_STATS))
                print_store(runtime->out, store);
        }
}
