#include "annotate/hot_symbols.h"

#include "profile/entry_filter.h"

int costs_compare(const struct annotate_cost *a, const struct annotate_cost *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].weight != b[i].weight)
            return COMPARE(b[i].weight, a[i].weight);
    return 0;
}

static int compare_symbols(const void *left, const void *right, void *event_count)
{
    const struct hot_symbol *a = left, *b = right;
    int order = costs_compare(a->costs, b->costs, *(size_t *)event_count);
    order = order ? order : strcmp(a->function->raw_name, b->function->raw_name);
    return order ? order : COMPARE(a->function->symbol->start, b->function->symbol->start);
}

static int compare_hits(const void *a, const void *b)
{
    return COMPARE(((const struct sampled_offset *)a)->offset,
                   ((const struct sampled_offset *)b)->offset);
}

static void add_hit(struct hot_symbols *hot, struct map *by_function, const struct profile *profile,
                    const struct profile_entry *entry, const struct code_location *leaf)
{
    const struct code_function *function = location_function(profile->locations, leaf);
    const struct profile_task *task = &profile->tasks.items[entry->key.task];
    /* Functions merged by name have the code of only one of their builds. */
    if (function->kind != FUNCTION_SYMBOL || function->binary != leaf->binary ||
        !profile_entry_passes(profile, entry, function))
        return;
    uint64_t *position = map_at(by_function, function->id);
    if (!*position) {
        const struct binary_origin *origin = &profile->inputs.items[task->input].recording->origin;
        VEC_PUSH(&hot->symbols,
                 (struct hot_symbol){
                     .function = function,
                     .arch = origin->arch,
                     .recorded = origin->finished,
                     .is_only_under = true,
                     .costs = ARENA_ARRAY(&hot->arena, struct annotate_cost, hot->event_count)});
        *position = hot->symbols.count;
    }
    struct hot_symbol *symbol = &hot->symbols.items[*position - 1];
    struct sampled_offset hit = {
        .offset = leaf->offset, .event = entry->key.event, .cost = {entry->samples, entry->weight}};
    symbol->is_only_under &= leaf != entry->key.leaf;
    cost_add(&symbol->costs[hit.event], hit.cost);
    VEC_PUSH(&symbol->hits, hit);
}

void hot_symbols_init(struct hot_symbols *hot, const struct profile *profile)
{
    AUTO(map_deinit) struct map by_function = {0};
    *hot = (struct hot_symbols){.event_count = profile->events.count};
    hot->totals = ARENA_ARRAY(&hot->arena, struct annotate_cost, hot->event_count);
    VEC_FOREACH (entry, &profile->entries) {
        const struct code_location *machine_leaf = profile_machine_leaf(profile, &entry->key);
        cost_add(&hot->totals[entry->key.event],
                 (struct annotate_cost){entry->samples, entry->weight});
        add_hit(hot, &by_function, profile, entry, entry->key.leaf);
        if (machine_leaf != entry->key.leaf)
            add_hit(hot, &by_function, profile, entry, machine_leaf);
    }
    VEC_FOREACH (symbol, &hot->symbols)
        VEC_SORT(&symbol->hits, compare_hits);
    if (hot->symbols.count)
        qsort_r(hot->symbols.items, hot->symbols.count, sizeof *hot->symbols.items, compare_symbols,
                &hot->event_count);
}

void hot_symbols_deinit(struct hot_symbols *hot)
{
    VEC_FOREACH (symbol, &hot->symbols)
        VEC_FREE(&symbol->hits);
    VEC_FREE(&hot->symbols);
    arena_deinit(&hot->arena);
}

const struct hot_symbol *hot_symbols_find(const struct hot_symbols *hot,
                                          const struct code_function *function)
{
    VEC_FOREACH (symbol, &hot->symbols)
        if (symbol->function == function)
            return symbol;
    return NULL;
}
