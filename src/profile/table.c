#include "base/sort.h"
#include "profile/table_index.h"

enum {
    WARM_UP_STRETCH = 512,
    ROWS_AHEAD = 8,
    ROWS_FAR_AHEAD = 16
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

static void add_cost(struct table_cost *cost, const struct profile *profile,
                     const struct profile_entry *entry)
{
    cost->self += entry->weight;
    cost->samples += entry->samples;
    const struct code_location *leaf = profile_machine_leaf(profile, &entry->key);
    cost->kernel += leaf->level == LEVEL_KERNEL ? entry->weight : 0;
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
            add_cost(&table->totals[column], profile, entry);
        if (id == NO_ID)
            continue;
        add_cost(&table->rows.items[id].costs[column], profile, entry);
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

/* A key's value, or the sum over the row's samples if the key shows that. */
static uint64_t number_in(const struct profile_table *table, const struct table_row *row,
                          size_t key)
{
    if (!sort_key_has(&table->query.keys[key], SORT_TOTAL))
        return row->values[key];
    uint64_t samples = 0;
    for (size_t i = 0; i < table->query.event_count; i++)
        samples += row->costs[i].samples;
    return row->values[key] * samples;
}

static const char *new_cell(struct profile_table *table, const struct table_row *row, size_t key,
                            struct out *text)
{
    text->length = 0;
    if (sort_key_has(&table->query.keys[key], SORT_TOTAL))
        out_unsigned(text, number_in(table, row, key), 0);
    else
        sort_key_text(&table->query.keys[key], table->profile, &row->subject, text);
    const char *cell = arena_copy(&table->index->arena, text->data, text->length);
    size_t width = text_width(cell);
    table->widths[key] = MAX(table->widths[key], width);
    return cell;
}

static void write_cells(struct profile_table *table)
{
    struct arena *arena = &table->index->arena;
    size_t keys = table->query.key_count;
    AUTO(out_deinit) struct out text = {0};
    AUTO_FREE struct map *known = NEW_ARRAY(struct map, keys);
    table->widths = ARENA_ARRAY(arena, size_t, keys);
    VEC_FOREACH (row, &table->rows) {
        row->cells = ARENA_ARRAY(arena, const char *, keys);
        for (size_t i = 0; i < keys; i++) {
            uint64_t value = number_in(table, row, i);
            row->cells[i] = map_get_pointer(&known[i], value);
            if (row->cells[i])
                continue;
            row->cells[i] = new_cell(table, row, i, &text);
            map_set_pointer(&known[i], value, row->cells[i]);
        }
    }
    for (size_t i = 0; i < keys; i++)
        map_deinit(&known[i]);
}

/* What decides between rows that tie in all before it: a cost, then each key, and in a key's text
 * each eight bytes. */
struct criterion {
    size_t index, offset;
};

/* The lead event's weight, each other's, and with `children` the lead's self and the depth. */
static size_t cost_criteria(const struct profile_table *table)
{
    return table->query.event_count + (table->query.children ? 2 : 0);
}

static uint64_t cost_rank(const struct profile_table *table, const struct table_row *row,
                          size_t index)
{
    size_t lead = table->query.lead_event, events = table->query.event_count;
    if (index < events)
        return ~table_weight(table, row, index ? index - (index <= lead) : lead);
    return index == events ? ~row->costs[lead].self : row->depth;
}

/* Its last byte is 0 if the text ends there. */
static uint64_t text_rank(const char *text)
{
    uint64_t rank = 0;
    for (int shift = 56; shift >= 0 && *text; shift -= 8)
        rank |= (uint64_t)(unsigned char)*text++ << shift;
    return rank;
}

/* Gives each item, whose value is a row's id, its rank. Returns whether those are of text. */
static bool rank_rows(const struct profile_table *table, struct keyed *items, size_t count,
                      struct criterion by)
{
    size_t costs = cost_criteria(table), key = by.index - costs;
    bool is_text = by.index >= costs && !sort_key_has(&table->query.keys[key], SORT_NUMERIC);
    for (struct keyed *item = items; item < items + count; item++) {
        if (is_text && item + ROWS_FAR_AHEAD < items + count) {
            __builtin_prefetch(&table->rows.items[item[ROWS_FAR_AHEAD].value].cells);
            __builtin_prefetch(&table->rows.items[item[ROWS_AHEAD].value].cells[key]);
        }
        const struct table_row *row = &table->rows.items[item->value];
        if (by.index < costs)
            item->key = cost_rank(table, row, by.index);
        else if (is_text)
            item->key = text_rank(row->cells[key] + by.offset);
        else
            item->key = number_in(table, row, key);
    }
    return is_text;
}

static struct criterion next_criterion(struct criterion by, bool is_text, uint64_t rank)
{
    return is_text && rank & 0xff ? (struct criterion){by.index, by.offset + sizeof rank}
                                  : (struct criterion){by.index + 1, 0};
}

/* A run that is more than half goes round the loop, which bounds the recursion. */
static void sort_ties(const struct profile_table *table, struct keyed *items, size_t count,
                      struct criterion by)
{
    size_t criteria = cost_criteria(table) + table->query.key_count;
    while (count > 1 && by.index < criteria) {
        bool is_text = rank_rows(table, items, count, by);
        sort_keyed(items, count);
        struct keyed *most = items;
        size_t most_count = 0;
        for (size_t start = 0, end = 0; start < count; start = end) {
            uint64_t rank = items[start].key;
            while (end < count && items[end].key == rank)
                end++;
            if (end - start > count / 2) {
                most = items + start;
                most_count = end - start;
            } else if (end - start > 1) {
                sort_ties(table, items + start, end - start, next_criterion(by, is_text, rank));
            }
        }
        by = next_criterion(by, is_text, most->key);
        items = most;
        count = most_count;
    }
}

/* By one number at a time, and the ties by the next: a million rows that are compared in pairs
 * mostly wait for memory. */
static void sort_rows(struct profile_table *table)
{
    size_t count = table->rows.count;
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        order[i].value = i;
    sort_ties(table, order, count, (struct criterion){0});

    AUTO_VEC __auto_type by_id = STEAL_VEC(&table->rows);
    table->index->positions = ARENA_ARRAY(&table->index->arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        VEC_PUSH(&table->rows, by_id.items[order[i].value]);
        table->index->positions[order[i].value] = i;
    }
}

int table_compare_key(const struct profile_table *table, const struct table_row *a,
                      const struct table_row *b, size_t key)
{
    if (a->cells[key] == b->cells[key])
        return 0;
    return sort_key_has(&table->query.keys[key], SORT_NUMERIC)
               ? COMPARE(number_in(table, a, key), number_in(table, b, key))
               : strcmp(a->cells[key], b->cells[key]);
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
    sort_rows(table);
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
