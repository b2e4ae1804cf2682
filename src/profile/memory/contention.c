#include "profile/memory/contention.h"

#include "binary/data_names.h"
#include "binary/dwarf/member_names.h"

#include <inttypes.h>

enum {
    SMALLEST_SHARE = 2000, /* one in so many */
    MOST_NAMES = 4
};

/* What each of an entry's samples needs of it. */
struct entry_class {
    count_set counts;
    uint32_t party; /* equal for entries that the query's keys do not keep apart */
    uint64_t memory_bias;
};

struct line_finder {
    struct contention *contention;
    const struct profile *profile;
    uint64_t line_size;
    struct entry_class *classes; /* by entry */
    struct map line_ids;         /* by memory / line_size, to a position plus 1 */
    struct map sharer_ids; /* by line, offset and party, to its number and its place in the line */
    struct map cpus;       /* by a sharer's number and a CPU / 64, to a mask */
    struct map members;    /* struct member_names, by binary */
};

void contention_require(struct profile_options *options)
{
    options->access = (struct access_needs){.parts = ACCESS_SOURCE | ACCESS_ADDRESS | ACCESS_CODE |
                                                     ACCESS_OBJECT | ACCESS_MEMORY |
                                                     ACCESS_VARIABLE | ACCESS_RELATIVE,
                                            .source_mask = UINT64_MAX};
    options->weighing = WEIGH_LATENCY;
    options->timeline = options->by_cpu = options->filter_early = true;
}

static void classify_entries(struct line_finder *finder)
{
    const struct profile *profile = finder->profile;
    unsigned keys = finder->contention->query.keys;
    AUTO(interner_deinit) struct interner parties = {0};
    struct entry_class *class = finder->classes;
    VEC_FOREACH (entry, &profile->entries) {
        const struct memory_access *access = profile_access(profile, &entry->key);
        const struct profile_task *task = &profile->tasks.items[entry->key.task];
        const uint64_t party[] = {
            key_pair(keys & SHARER_PID ? (uint32_t)task->pid : 0,
                     keys & SHARER_TID ? (uint32_t)task->tid : 0),
            keys & SHARER_CODE ? access->code : 0,
            keys & (SHARER_DSO | SHARER_CODE) ? (uintptr_t)entry->key.leaf->binary : 0};
        *class = (struct entry_class){.counts = access_classify(access, entry->key.leaf->binary),
                                      .party = intern(&parties, party, sizeof party),
                                      .memory_bias = access->memory};
        access_counts_add(&finder->contention->all, class->counts, (uint32_t)entry->samples);
        class ++;
    }
}

static uint64_t line_number(const struct line_finder *finder, const struct profile_sample *sample)
{
    uint64_t memory = sample->address + finder->classes[sample->entry].memory_bias;
    return memory / CACHE_LINE_SIZE >> finder->contention->query.double_lines;
}

static void find_lines(struct line_finder *finder)
{
    struct contention *contention = finder->contention;
    VEC_FOREACH (sample, &finder->profile->timeline) {
        count_set counts = finder->classes[sample->entry].counts;
        if (!(counts & (COUNTS_HITM | COUNTS_PEER)))
            continue;
        uint64_t *id = map_at(&finder->line_ids, line_number(finder, sample));
        if (!*id) {
            VEC_PUSH(&contention->lines, (struct shared_line){.address = UINT64_MAX});
            *id = contention->lines.count;
        }
        /* For now only what decides whether it is shown. */
        access_counts_add(&contention->lines.items[*id - 1].counts,
                          counts & contention->query.measure, 1);
    }
    contention->shared_count = contention->lines.count;
}

static void add_latency(struct line_sharer *sharer, count_set class, uint64_t cycles)
{
    static const count_set kinds[LATENCY_KINDS] = {COUNTS(REMOTE_HITM), COUNTS(LOCAL_HITM),
                                                   COUNTS(REMOTE_PEER), COUNTS(LOCAL_PEER),
                                                   COUNTS(LOADS)};
    for (size_t kind = 0; kind < LATENCY_KINDS; kind++) {
        if (class & kinds[kind]) {
            sharer->latencies[kind].cycles += cycles;
            sharer->latencies[kind].loads++;
            return;
        }
    }
}

static bool is_shown(const struct contention *contention, const struct shared_line *line)
{
    const struct contention_query *query = &contention->query;
    uint64_t measure = access_counts_sum(&line->counts, query->measure);
    return measure && !query->only_totals &&
           (query->all_lines ||
            measure * SMALLEST_SHARE >= access_counts_sum(&contention->all, query->measure));
}

static struct line_sharer *sharer_of(struct line_finder *finder, struct shared_line *line,
                                     const struct profile_sample *sample)
{
    const struct contention *contention = finder->contention;
    const struct profile_key *key = &finder->profile->entries.items[sample->entry].key;
    uint64_t offset = sample->address & (finder->line_size - 1);
    uint32_t place =
        (uint32_t)((uint64_t)(line - contention->lines.items) * finder->line_size + offset);
    uint64_t *id =
        map_at(&finder->sharer_ids, key_pair(place, finder->classes[sample->entry].party));
    if (!*id) {
        bool by_code = contention->query.keys & SHARER_CODE;
        VEC_PUSH(
            &line->sharers,
            (struct line_sharer){.key = key,
                                 .address = sample->address,
                                 .offset = offset,
                                 .code = by_code ? profile_access(finder->profile, key)->code : 0});
        *id = key_pair((uint32_t)finder->sharer_ids.count, (uint32_t)line->sharers.count - 1);
    }
    struct line_sharer *sharer = &line->sharers.items[(uint32_t)*id];
    if (sample->address < sharer->address) {
        sharer->address = sample->address;
        sharer->key = key;
    }
    if (key->cpu >= 0) {
        uint64_t *cpus =
            map_at(&finder->cpus, key_pair((uint32_t)(*id >> 32), (uint32_t)key->cpu / 64));
        uint64_t bit = UINT64_C(1) << key->cpu % 64;
        sharer->cpu_count += !(*cpus & bit);
        *cpus |= bit;
    }
    return sharer;
}

static void count_sharers(struct line_finder *finder)
{
    struct contention *contention = finder->contention;
    AUTO_FREE bool *shown = NEW_ARRAY(bool, contention->lines.count);
    for (size_t i = 0; i < contention->lines.count; i++) {
        shown[i] = is_shown(contention, &contention->lines.items[i]);
        contention->lines.items[i].counts = (struct access_counts){0};
    }
    VEC_FOREACH (sample, &finder->profile->timeline) {
        uint64_t id = sample->address ? map_get(&finder->line_ids, line_number(finder, sample)) : 0;
        if (!id)
            continue;
        count_set counts = finder->classes[sample->entry].counts;
        if (!shown[id - 1]) {
            access_counts_add(&contention->shared, counts, 1);
            continue;
        }
        struct line_sharer *sharer = sharer_of(finder, &contention->lines.items[id - 1], sample);
        access_counts_add(&sharer->counts, counts, 1);
        add_latency(sharer, counts, sample->weight);
    }
}

static void total_line(struct contention *contention, struct shared_line *line)
{
    VEC_FOREACH (sharer, &line->sharers) {
        line->address = MIN(line->address, sharer->address - sharer->offset);
        for (size_t i = 0; i < ACCESS_COUNT_KINDS; i++) {
            line->counts.of[i] += sharer->counts.of[i];
            contention->shared.of[i] += sharer->counts.of[i];
        }
    }
}

static int compare_sharers(const void *left, const void *right, void *context)
{
    const struct contention *contention = context;
    const struct line_sharer *a = left, *b = right;
    const struct profile_task *tasks = contention->profile->tasks.items;
    count_set measure = contention->query.measure;
    int order = COMPARE(a->offset, b->offset);
    if (!order)
        order =
            COMPARE(access_counts_sum(&b->counts, measure), access_counts_sum(&a->counts, measure));
    order = order ? order : COMPARE(a->code, b->code);
    return order ? order : COMPARE(tasks[a->key->task].tid, tasks[b->key->task].tid);
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct contention *contention = context;
    const struct shared_line *a = left, *b = right;
    count_set measure = contention->query.measure;
    int order =
        COMPARE(access_counts_sum(&b->counts, measure), access_counts_sum(&a->counts, measure));
    order = order ? order : COMPARE(a->address, b->address);
    return order ? order : memcmp(&a->counts, &b->counts, sizeof a->counts);
}

static const char *name_member(struct line_finder *finder, const struct memory_access *access,
                               const char *variable, uint64_t offset)
{
    struct member_names *members = map_get_pointer(&finder->members, (uintptr_t)access->owner);
    if (!members) {
        members = member_names_create(access->owner);
        map_set_pointer(&finder->members, (uintptr_t)access->owner, members);
    }
    AUTO(out_deinit) struct out text = {0};
    out_string(&text, variable);
    offset = member_names_write(members, access->file_address - offset, offset, &text);
    if (offset)
        out_printf(&text, "+0x%" PRIx64, offset);
    return arena_copy(&finder->contention->arena, text.data, text.length);
}

static void name_data(struct line_finder *finder, struct shared_line *line)
{
    AUTO(out_deinit) struct out names = {0};
    const char *previous = NULL;
    size_t count = 0;
    VEC_FOREACH (sharer, &line->sharers) {
        struct memory_access access =
            access_at_address(*profile_access(finder->profile, sharer->key), sharer->address);
        sharer->data = "";
        if (!access.owner)
            continue;
        struct data_name name = data_name_held_at(access.owner, access.file_address);
        AUTO_FREE char *variable = binary_demangle(access.owner, name.raw_name);
        sharer->data = name_member(finder, &access, variable, name.offset);
        if (name.raw_name != previous && count++ <= MOST_NAMES)
            out_printf(&names, "%s%s", previous ? ", " : "", count > MOST_NAMES ? "..." : variable);
        previous = name.raw_name;
    }
    line->names =
        count ? arena_copy(&finder->contention->arena, names.data, names.length)
              : access_object_name(profile_access(finder->profile, line->sharers.items->key));
}

static void finish_lines(struct line_finder *finder)
{
    struct contention *contention = finder->contention;
    size_t shown = 0;
    VEC_FOREACH (line, &contention->lines) {
        if (!line->sharers.count)
            continue;
        total_line(contention, line);
        size_t kept = 0;
        VEC_FOREACH (sharer, &line->sharers)
            if (access_counts_sum(&sharer->counts, contention->query.measure | COUNTS(STORES)))
                line->sharers.items[kept++] = *sharer;
        line->sharers.count = kept;
        qsort_r(line->sharers.items, kept, sizeof *line->sharers.items, compare_sharers,
                contention);
        name_data(finder, line);
        contention->lines.items[shown++] = *line;
    }
    contention->lines.count = shown;
    if (shown)
        qsort_r(contention->lines.items, shown, sizeof *contention->lines.items, compare_lines,
                contention);
}

void contention_init(struct contention *contention, const struct profile *profile,
                     const struct contention_query *query)
{
    *contention = (struct contention){.profile = profile, .query = *query};
    AUTO_FREE struct entry_class *classes = NEW_ARRAY(struct entry_class, profile->entries.count);
    struct line_finder finder = {.contention = contention,
                                 .profile = profile,
                                 .line_size = (uint64_t)CACHE_LINE_SIZE << query->double_lines,
                                 .classes = classes};
    classify_entries(&finder);
    find_lines(&finder);
    count_sharers(&finder);
    finish_lines(&finder);
    MAP_FOREACH (slot, &finder.members)
        member_names_destroy(map_slot_pointer(slot));
    map_deinit(&finder.members);
    map_deinit(&finder.sharer_ids);
    map_deinit(&finder.cpus);
    map_deinit(&finder.line_ids);
}

void contention_deinit(struct contention *contention)
{
    VEC_FOREACH (line, &contention->lines)
        VEC_FREE(&line->sharers);
    VEC_FREE(&contention->lines);
    arena_deinit(&contention->arena);
}
