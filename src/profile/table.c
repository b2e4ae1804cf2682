#include "profile/table_index.h"

enum {
    WARM_UP_STRETCH = 512
};

uint32_t table_row_of(struct profile_table *table, const struct sort_subject *subject)
{
    const struct table_query *query = &table->query;
    struct table_index *index = table->index;
    if (query->filter && subject->function && sample_filter_looks_at_functions(query->filter) &&
        !sample_filter_passes_function(query->filter, subject->function))
        return NO_ID;
    for (size_t i = 0; i < query->key_count; i++)
        index->values[i] = sort_key_value(&query->keys[i], table->profile, subject);
    uint32_t id = intern(&index->row_ids, index->values, query->key_count * sizeof(uint64_t));
    if (id == table->rows.count)
        VEC_PUSH(&table->rows,
                 (struct table_row){
                     .id = id,
                     .subject = *subject,
                     .costs = ARENA_ARRAY(&index->arena, struct table_cost, query->event_count),
                     .values = interner_key(&index->row_ids, id),
                     .depth = UINT32_MAX,
                 });
    return id;
}

static bool any_key_has(const struct profile_table *table, enum sort_trait trait)
{
    for (size_t i = 0; i < table->query.key_count; i++)
        if (sort_key_has(&table->query.keys[i], trait))
            return true;
    return false;
}

/* Symbols, lines and demangled names are remembered, so the workers can find them ahead. */
static void resolve_leaves(void *context, size_t stretch, unsigned worker)
{
    const struct profile_table *table = context;
    const struct profile *profile = table->profile;
    bool lines = any_key_has(table, SORT_LINES);
    size_t end = MIN((stretch + 1) * WARM_UP_STRETCH, profile->entries.count);
    for (size_t i = stretch * WARM_UP_STRETCH; i < end; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        if (lines && table_counts(table, entry))
            location_frames(profile->locations, entry->key.leaf);
        else if (table_counts(table, entry))
            location_function(profile->locations, entry->key.leaf);
    }
}

static void load_binary(void *binaries, size_t index, unsigned worker)
{
    binary_load_symbols(((struct binary **)binaries)[index]);
}

/* Side by side: workers that took entries in order would all wait for the same binary. */
static void load_binaries(const struct profile_table *table)
{
    AUTO(map_deinit) struct map seen = {0};
    AUTO_VEC VEC(struct binary *) binaries = {0};
    VEC_FOREACH (entry, &table->profile->entries) {
        const struct code_location *leaf = entry->key.leaf;
        if (leaf->binary && !leaf->function && table_counts(table, entry) &&
            !(*map_at(&seen, (uintptr_t)leaf->binary))++)
            VEC_PUSH(&binaries, leaf->binary);
    }
    parallel_for(parallel_workers(), binaries.count, load_binary, binaries.items);
}

static void name_rows(void *context, size_t stretch, unsigned worker)
{
    const struct profile_table *table = context;
    size_t end = MIN((stretch + 1) * WARM_UP_STRETCH, table->rows.count);
    for (size_t i = stretch * WARM_UP_STRETCH; i < end; i++)
        function_name(table->rows.items[i].subject.function);
}

static void warm_up(struct profile_table *table, size_t count,
                    void (*task)(void *, size_t, unsigned))
{
    if (!table->profile->options.no_symbols)
        parallel_for(parallel_workers(), ALIGN_UP(count, WARM_UP_STRETCH) / WARM_UP_STRETCH, task,
                     table);
}

static void add_cost(struct table_cost *cost, const struct profile_entry *entry)
{
    cost->self += entry->weight;
    cost->samples += entry->samples;
    cost->kernel += entry->key.leaf->level == LEVEL_KERNEL ? entry->weight : 0;
}

static void add_entries(struct profile_table *table)
{
    const struct profile *profile = table->profile;
    struct table_index *index = table->index;
    AUTO_VEC u64_vec heaviest = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        uint32_t column = index->columns[entry->key.event], id = NO_ID;
        struct sort_subject subject = {.key = &entry->key};
        if (table_counts(table, entry)) {
            if (!profile->options.no_symbols)
                subject.function = location_function(profile->locations, entry->key.leaf);
            id = table_row_of(table, &subject);
        }
        index->entry_rows[i] = id;
        if (column != NO_ID && (id != NO_ID || !table->query.relative))
            add_cost(&table->totals[column], entry);
        if (id == NO_ID)
            continue;
        add_cost(&table->rows.items[id].costs[column], entry);
        if (id == heaviest.count)
            VEC_PUSH(&heaviest, 0);
        if (entry->weight > heaviest.items[id]) {
            heaviest.items[id] = entry->weight;
            table->rows.items[id].subject = subject;
        }
    }
}

/* A thread that was renamed goes by the name under which it did most. */
static void choose_comms(struct profile_table *table)
{
    const struct profile *profile = table->profile;
    const uint32_t *rows = table->index->entry_rows;
    AUTO_FREE uint64_t *weights = NEW_ARRAY(uint64_t, profile->tasks.count);
    VEC_FOREACH (entry, &profile->entries)
        weights[entry->key.task] += entry->weight;
    for (size_t i = 0; i < profile->entries.count; i++) {
        if (rows[i] == NO_ID)
            continue;
        struct sort_subject *subject = &table->rows.items[rows[i]].subject;
        const struct profile_key *key = &profile->entries.items[i].key;
        uint32_t held = subject->key->task;
        int order = COMPARE(weights[key->task], weights[held]);
        if (!order && key->task != held)
            order = strcmp(profile->tasks.items[held].comm, profile->tasks.items[key->task].comm);
        if (order > 0)
            subject->key = key;
    }
}

static uint64_t samples_of(const struct profile_table *table, const struct table_row *row)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < table->query.event_count; i++)
        samples += row->costs[i].samples;
    return samples;
}

static void write_cells(struct profile_table *table)
{
    struct arena *arena = &table->index->arena;
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (row, &table->rows)
        row->cells = ARENA_ARRAY(arena, const char *, table->query.key_count);
    for (size_t i = 0; i < table->query.key_count; i++) {
        AUTO(map_deinit) struct map known = {0};
        bool is_total = sort_key_has(&table->query.keys[i], SORT_TOTAL);
        VEC_FOREACH (row, &table->rows) {
            uint64_t value = row->values[i] * (is_total ? samples_of(table, row) : 1);
            row->cells[i] = map_get_pointer(&known, value);
            if (row->cells[i])
                continue;
            text.length = 0;
            if (is_total)
                out_unsigned(&text, value, 0);
            else
                sort_key_text(&table->query.keys[i], table->profile, &row->subject, &text);
            row->cells[i] = arena_copy(arena, text.data, text.length);
            map_set_pointer(&known, value, row->cells[i]);
        }
    }
}

int table_compare_key(const struct profile_table *table, const struct table_row *a,
                      const struct table_row *b, size_t key)
{
    if (a->cells[key] == b->cells[key])
        return 0;
    return sort_key_has(&table->query.keys[key], SORT_NUMERIC)
               ? COMPARE(a->values[key], b->values[key])
               : strcmp(a->cells[key], b->cells[key]);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct profile_table *table = context;
    const struct table_row *a = left, *b = right;
    size_t lead = table->query.lead_event;
    int order = COMPARE(table_weight(table, b, lead), table_weight(table, a, lead));
    for (size_t i = 0; !order && i < table->query.event_count; i++)
        order = COMPARE(table_weight(table, b, i), table_weight(table, a, i));
    order = order ? order : COMPARE(b->costs[lead].self, a->costs[lead].self);
    order = order ? order : COMPARE(a->depth, b->depth);
    for (size_t i = 0; !order && i < table->query.key_count; i++)
        order = table_compare_key(table, a, b, i);
    return order;
}

static void prepare_index(struct profile_table *table)
{
    const struct profile *profile = table->profile;
    struct table_query *query = &table->query;
    struct table_index *index = table->index = NEW(struct table_index);
    struct arena *arena = &index->arena;
    pthread_mutex_init(&index->lock, NULL);
    query->keys = arena_copy(arena, query->keys, query->key_count * sizeof *query->keys);
    query->events = arena_copy(arena, query->events, query->event_count * sizeof *query->events);
    table->totals = ARENA_ARRAY(arena, struct table_cost, query->event_count);
    index->values = ARENA_ARRAY(arena, uint64_t, query->key_count);
    index->entry_rows = ARENA_ARRAY(arena, uint32_t, profile->entries.count);

    index->columns = ARENA_ARRAY(arena, uint32_t, profile->events.count);
    memset(index->columns, 0xff, profile->events.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < query->event_count; i++)
        index->columns[query->events[i]] = i;

    index->passing_tasks = ARENA_ARRAY(arena, bool, profile->tasks.count);
    for (size_t i = 0; i < profile->tasks.count; i++) {
        const struct profile_task *task = &profile->tasks.items[i];
        index->passing_tasks[i] =
            !query->filter ||
            sample_filter_passes_task(
                query->filter,
                &(struct task){.pid = task->pid, .tid = task->tid, .comm = task->comm});
    }
}

struct profile_table *table_create(const struct profile *profile, const struct table_query *query)
{
    struct profile_table *table = NEW(struct profile_table);
    *table = (struct profile_table){.profile = profile, .query = *query};
    prepare_index(table);
    table->index->whole_stacks =
        !any_key_has(table, SORT_BY_CODE) &&
        !(query->filter && sample_filter_looks_at_functions(query->filter));
    if (!profile->options.no_symbols && profile->options.stacks == STACKS_NONE)
        load_binaries(table);
    warm_up(table, profile->entries.count, resolve_leaves);
    add_entries(table);
    if (any_key_has(table, SORT_ANY_COMM))
        choose_comms(table);
    if (query->children)
        table_build_nodes(table);
    if (any_key_has(table, SORT_SYMBOLS))
        warm_up(table, table->rows.count, name_rows);
    write_cells(table);

    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(struct table_row), compare_rows,
                table);
    table->index->positions = ARENA_ARRAY(&table->index->arena, uint32_t, table->rows.count);
    for (uint32_t i = 0; i < table->rows.count; i++)
        table->index->positions[table->rows.items[i].id] = i;
    return table;
}

struct profile_table *table_create_by_keys(const struct profile *profile, const char *keys,
                                           uint32_t event, bool children)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC sort_key_vec parsed = {0};
    BUG_UNLESS(!sort_keys_parse(keys, profile->options.branches, &arena, &parsed));
    return table_create(profile, &(struct table_query){.keys = parsed.items,
                                                       .key_count = parsed.count,
                                                       .events = &event,
                                                       .event_count = 1,
                                                       .children = children,
                                                       .filter = profile->options.filter});
}

void table_destroy(struct profile_table *table)
{
    struct table_index *index = table->index;
    interner_deinit(&index->row_ids);
    VEC_FREE(&index->nodes);
    VEC_FREE(&index->first_in_row);
    arena_deinit(&index->arena);
    pthread_mutex_destroy(&index->lock);
    free(index);
    VEC_FREE(&table->rows);
    free(table);
}

const struct table_row *table_find(const struct profile_table *table, const struct table_row *row)
{
    uint32_t id = interner_find(&table->index->row_ids, row->values,
                                table->query.key_count * sizeof(uint64_t));
    return id == NO_ID ? NULL : &table->rows.items[table->index->positions[id]];
}
