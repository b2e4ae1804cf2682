#include "profile/rows/cells.h"
#include "profile/rows/order.h"
#include "profile/table_index.h"

enum {
    WARM_UP_STRETCH = 512,
    ENTRIES_PER_WAVE = 16 * WARM_UP_STRETCH,
    ENTRIES_AHEAD = 16
};

static uint32_t hash_values(const struct profile_table *table, const uint64_t *values)
{
    return (uint32_t)hash_bytes(values, table->query.key_count * sizeof *values);
}

static uint64_t *first_slot(const u64_vec *slots, uint32_t hash)
{
    return &slots->items[(uint64_t)hash * slots->count >> 32];
}

static uint64_t *next_slot(const u64_vec *slots, uint64_t *slot)
{
    return slot == &VEC_LAST(slots) ? slots->items : slot + 1;
}

/* The slot of the row with these cells, or else a free one. */
static uint64_t *find_slot(const struct profile_table *table, const uint32_t *cells, uint32_t hash)
{
    const u64_vec *slots = &table->index->row_slots;
    uint64_t *slot = first_slot(slots, hash);
    while (*slot &&
           (*slot >> 32 != hash || memcmp(table_cell_ids(table, (uint32_t)*slot - 1), cells,
                                          table->query.key_count * sizeof *cells) != 0))
        slot = next_slot(slots, slot);
    return slot;
}

static void grow_slots(u64_vec *slots)
{
    AUTO_VEC u64_vec old = STEAL_VEC(slots);
    VEC_EXTEND(slots, MAX(2 * old.count, 16));
    VEC_FOREACH (held, &old) {
        uint64_t *slot = first_slot(slots, (uint32_t)(*held >> 32));
        while (*held && *slot)
            slot = next_slot(slots, slot);
        *slot |= *held;
    }
}

/* Adds the cells that are NO_ID. */
static uint32_t row_of_cells(struct profile_table *table, const struct sort_subject *subject,
                             const uint64_t *values, uint32_t *cells, uint32_t hash)
{
    const struct table_query *query = &table->query;
    uint32_t id = (uint32_t)table->rows.count;
    for (size_t i = 0; i < query->key_count; i++)
        if (cells[i] == NO_ID)
            cells[i] = column_add_cell(&table->columns[i], values[i], id);
    if (table->rows.count * 8 >= table->index->row_slots.count * 5)
        grow_slots(&table->index->row_slots);
    uint64_t *slot = find_slot(table, cells, hash);
    if (*slot)
        return (uint32_t)*slot - 1;
    *slot = key_pair(hash, id + 1);
    memcpy(VEC_EXTEND(&table->cell_ids, table->cell_stride), cells,
           query->key_count * sizeof *cells);
    VEC_PUSH(&table->rows,
             (struct table_row){
                 .id = id,
                 .subject = *subject,
                 .costs = ARENA_ARRAY(&table->index->arena, struct table_cost, table->cost_count),
                 .depth = UINT32_MAX,
             });
    return id;
}

static bool passes_filter(const struct table_query *query, const struct sort_subject *subject)
{
    return !query->filter || !subject->function ||
           !sample_filter_looks_at_functions(query->filter) ||
           sample_filter_passes_function(query->filter, subject->function);
}

/* Returns the hash. It changes nothing in the table. */
static uint32_t find_cells(const struct profile_table *table, const struct sort_subject *subject,
                           uint64_t *values, uint32_t *cells)
{
    for (size_t i = 0; i < table->query.key_count; i++) {
        values[i] = sort_key_value(&table->query.keys[i], table->profile, subject);
        map_prefetch(&table->columns[i].ids, values[i]);
    }
    for (size_t i = 0; i < table->query.key_count; i++)
        cells[i] = column_find_cell(&table->columns[i], values[i]);
    return hash_values(table, values);
}

uint32_t table_row_of(struct profile_table *table, const struct sort_subject *subject)
{
    struct table_index *index = table->index;
    if (!passes_filter(&table->query, subject))
        return NO_ID;
    uint32_t hash = find_cells(table, subject, index->values, index->cells);
    return row_of_cells(table, subject, index->values, index->cells, hash);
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

static void name_frames(void *context, size_t stretch, unsigned worker)
{
    const struct profile *profile = context;
    size_t end = MIN((stretch + 1) * WARM_UP_STRETCH, profile->frames.count);
    for (size_t i = stretch * WARM_UP_STRETCH; i < end; i++)
        if (profile->frames.items[i].frame.function)
            function_name(profile->frames.items[i].frame.function);
}

void table_name_frames(const struct profile *profile)
{
    parallel_for(parallel_workers(),
                 ALIGN_UP(profile->frames.count, WARM_UP_STRETCH) / WARM_UP_STRETCH, name_frames,
                 (void *)profile);
}

static void warm_up(struct profile_table *table, size_t count,
                    void (*task)(void *, size_t, unsigned))
{
    if (!table->profile->options.no_symbols)
        parallel_for(parallel_workers(), ALIGN_UP(count, WARM_UP_STRETCH) / WARM_UP_STRETCH, task,
                     table);
}

/* The workers look up what is known of some entries, and then one thread adds them in order. */
struct entry_wave {
    struct profile_table *table;
    size_t first, count;
    struct found_entry {
        struct sort_subject subject;
        uint32_t hash;
        bool passes, in_kernel;
    } * found;
    uint64_t *values;
    uint32_t *cells;
    u64_vec heaviest; /* by row: the weight of its subject's entry */
};

static void look_up_entries(void *context, size_t stretch, unsigned worker)
{
    const struct entry_wave *wave = context;
    const struct profile_table *table = wave->table;
    const struct profile *profile = table->profile;
    size_t keys = table->query.key_count, end = MIN((stretch + 1) * WARM_UP_STRETCH, wave->count);
    for (size_t i = stretch * WARM_UP_STRETCH; i < end; i++) {
        const struct profile_entry *entry = &profile->entries.items[wave->first + i];
        struct found_entry *found = &wave->found[i];
        *found = (struct found_entry){
            .subject.key = &entry->key,
            .in_kernel = profile_machine_leaf(profile, &entry->key)->level == LEVEL_KERNEL};
        if (!table_counts(table, entry))
            continue;
        if (!profile->options.no_symbols)
            found->subject.function = location_function(profile->locations, entry->key.leaf);
        found->passes = passes_filter(&table->query, &found->subject);
        if (found->passes)
            found->hash =
                find_cells(table, &found->subject, wave->values + i * keys, wave->cells + i * keys);
    }
}

static void add_cost(struct table_cost *cost, const struct profile_entry *entry, bool in_kernel)
{
    cost->self += entry->weight;
    cost->samples += entry->samples;
    cost->kernel += in_kernel ? entry->weight : 0;
}

static void prefetch_entry(const struct entry_wave *wave, size_t position)
{
    const struct profile_table *table = wave->table;
    size_t keys = table->query.key_count;
    prefetch(first_slot(&table->index->row_slots, wave->found[position].hash));
    for (size_t i = 0; i < keys; i++)
        if (wave->cells[position * keys + i] == NO_ID)
            map_prefetch(&table->columns[i].ids, wave->values[position * keys + i]);
}

static void add_wave(struct entry_wave *wave)
{
    struct profile_table *table = wave->table;
    struct table_index *index = table->index;
    size_t keys = table->query.key_count;
    for (size_t i = 0; i < wave->count; i++) {
        const struct profile_entry *entry = &table->profile->entries.items[wave->first + i];
        const struct found_entry *found = &wave->found[i];
        if (i + ENTRIES_AHEAD < wave->count)
            prefetch_entry(wave, i + ENTRIES_AHEAD);
        uint32_t column = index->columns[entry->key.event], id = NO_ID;
        if (found->passes)
            id = row_of_cells(table, &found->subject, wave->values + i * keys,
                              wave->cells + i * keys, found->hash);
        index->entry_rows[wave->first + i] = id;
        if (column != NO_ID && (id != NO_ID || !table->query.relative))
            add_cost(&table->totals[column], entry, found->in_kernel);
        if (id == NO_ID)
            continue;
        add_cost(&table->rows.items[id].costs[column], entry, found->in_kernel);
        if (id == wave->heaviest.count)
            VEC_PUSH(&wave->heaviest, 0);
        if (entry->weight > wave->heaviest.items[id]) {
            wave->heaviest.items[id] = entry->weight;
            table->rows.items[id].subject = found->subject;
        }
    }
}

static void add_entries(struct profile_table *table)
{
    size_t count = table->profile->entries.count, most = MIN(count, ENTRIES_PER_WAVE);
    AUTO_PTR(pool_destroy)
    struct thread_pool *pool = pool_create(count > ENTRIES_PER_WAVE ? parallel_workers() : 1);
    struct entry_wave wave = {.table = table,
                              .found = NEW_ARRAY(struct found_entry, most),
                              .values = NEW_ARRAY(uint64_t, most * table->query.key_count),
                              .cells = NEW_ARRAY(uint32_t, most * table->query.key_count)};
    for (; wave.first < count; wave.first += wave.count) {
        wave.count = MIN(count - wave.first, most);
        pool_run(pool, ALIGN_UP(wave.count, WARM_UP_STRETCH) / WARM_UP_STRETCH, look_up_entries,
                 &wave);
        add_wave(&wave);
    }
    free(wave.found);
    free(wave.values);
    free(wave.cells);
    VEC_FREE(&wave.heaviest);
}

static void add_latencies(struct profile_table *table)
{
    for (size_t i = 0; i < table->profile->entries.count; i++) {
        struct profile_entry entry = table->profile->entries.items[i];
        uint32_t id = table->index->entry_rows[i];
        if (table->index->columns[entry.key.event] == NO_ID ||
            (id == NO_ID && table->query.relative))
            continue;
        size_t column = table_latency_column(table, &entry);
        entry.weight = table_entry_latency(table, &entry);
        add_cost(&table->totals[column], &entry, false);
        if (id != NO_ID)
            add_cost(&table->rows.items[id].costs[column], &entry, false);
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

int table_compare_key(const struct profile_table *table, const struct table_row *a,
                      const struct table_row *b, size_t key)
{
    return COMPARE(table_cell_of(table, a->id, key)->rank, table_cell_of(table, b->id, key)->rank);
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
    table->cost_count = query->event_count * (query->latency == LATENCY_NONE ? 1 : 2);
    table->totals = ARENA_ARRAY(arena, struct table_cost, table->cost_count);
    index->values = ARENA_ARRAY(arena, uint64_t, query->key_count);
    index->cells = ARENA_ARRAY(arena, uint32_t, query->key_count);
    grow_slots(&index->row_slots);
    table_columns_init(table);
    index->entry_rows = ARENA_ARRAY(arena, uint32_t, profile->entries.count);

    index->columns = ARENA_ARRAY(arena, uint32_t, profile->events.count);
    memset(index->columns, 0xff, profile->events.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < query->event_count; i++)
        index->columns[query->events[i]] = i + (uint32_t)table_overhead_at(table);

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
    if (query->latency != LATENCY_NONE)
        add_latencies(table);
    if (any_key_has(table, SORT_ANY_COMM))
        choose_comms(table);
    if (query->children)
        table_build_nodes(table);
    if (any_key_has(table, SORT_SYMBOLS))
        warm_up(table, table->rows.count, name_rows);
    table_write_cells(table);
    table_sort_rows(table);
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
    table_columns_deinit(table);
    VEC_FREE(&index->row_slots);
    VEC_FREE(&index->nodes);
    VEC_FREE(&index->first_in_row);
    arena_deinit(&index->arena);
    pthread_mutex_destroy(&index->lock);
    free(index);
    VEC_FREE(&table->rows);
    free(table);
}

const struct table_row *table_find(const struct profile_table *table,
                                   const struct profile_table *other, const struct table_row *row)
{
    AUTO_FREE uint32_t *cells = NEW_ARRAY(uint32_t, table->query.key_count);
    AUTO_FREE uint64_t *values = NEW_ARRAY(uint64_t, table->query.key_count);
    for (size_t i = 0; i < table->query.key_count; i++) {
        values[i] = other->columns[i].cells.items[table_cell_ids(other, row->id)[i]].value;
        cells[i] = column_find_cell(&table->columns[i], values[i]);
    }
    uint32_t id = (uint32_t)*find_slot(table, cells, hash_values(table, values));
    return id ? &table->rows.items[table->index->positions[id - 1]] : NULL;
}
