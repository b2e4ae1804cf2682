/* Which counters there are shows only in their first readings, so those are held until the end of
 * the first round. */
#include "count/file_reader.h"

#include "base/text.h"
#include "count/file_format.h"
#include "count/recorded_topology.h"
#include "perfdata/core_kinds.h"

#include <errno.h>
#include <math.h>

struct first_reading {
    uint64_t key;
    uint32_t event;
    struct counter counter;
    struct counter_reading reading;
};

struct counts_reader {
    struct stored_counts counts;
    const struct recording *recording;
    stored_counts_visitor *visit;
    void *context;
    struct arena arena;
    struct event *events;
    int_vec tids, cpus; /* the maps */
    VEC(struct first_reading) first;
    struct map index_by_key; /* plus one: into `first`, and once settled into the readings */
    bool swapped, settled, has_times_note, has_totals;
};

static void counts_reader_deinit(struct counts_reader *reader)
{
    VEC_FOREACH (set, &reader->counts.counters.sets)
        VEC_FREE(&set->counters);
    counters_deinit(&reader->counts.counters);
    target_deinit(&reader->counts.target);
    count_machine_deinit(&reader->counts.machine);
    VEC_FREE(&reader->counts.moment.readings);
    VEC_FREE(&reader->tids);
    VEC_FREE(&reader->cpus);
    VEC_FREE(&reader->first);
    map_deinit(&reader->index_by_key);
    arena_deinit(&reader->arena);
}

/* What the header alone tells. perf gives the units of an uncore event one name. */
static void add_events(struct counts_reader *reader)
{
    const struct recording *recording = reader->recording;
    const struct logical_event *logical =
        recording_logical_events(recording, false, &reader->arena);
    reader->events = arena_alloc(&reader->arena, recording->events.count * sizeof *reader->events);
    const struct event *duration = NULL;
    for (uint32_t i = 0; i < recording->events.count; i++) {
        const struct recording_event *recorded = recording->events.items[i];
        struct event *event = &reader->events[i];
        *event = (struct event){
            .attr = recorded->attr.base,
            .name = recorded->name,
            .logical_name = logical[i].name,
            .logical = logical[i].first,
            .leader = recorded->leader,
            .scale = 1,
            .unit = "",
            .tool = text_equals(recorded->name, "duration_time") ? TOOL_DURATION_TIME : TOOL_NONE};
        if (i && text_equals(event[-1].name, event->name) &&
            event[-1].attr.type != event->attr.type)
            event->logical = event[-1].logical;
        if (event->tool) {
            /* perf 7.2 stores the one duration again for each metric that uses it. */
            duration = duration ? duration : event;
            event->logical = duration->logical;
            event->unit = "ns";
        }
        counters_add(&reader->counts.counters, event)->failure = event->tool ? 0 : ENOENT;
    }
}

/* NULL for an id that no event has. perf 7.2 gives those of its own tools none. */
static struct event *read_event(const struct counts_reader *reader, struct cursor *body)
{
    const struct recording_event *event =
        recording_event_by_id(reader->recording, cursor_u64(body));
    return event ? &reader->events[event->index] : NULL;
}

/* NULL for an empty one. */
static const char *read_optional(struct counts_reader *reader, struct cursor *body)
{
    const char *text = cursor_string(body);
    return *text ? arena_strdup(&reader->arena, text) : NULL;
}

static const char *read_text(struct counts_reader *reader, struct cursor *body)
{
    return arena_strdup(&reader->arena, cursor_string(body));
}

static void read_update(struct counts_reader *reader, struct cursor *body)
{
    uint64_t kind = cursor_u64(body);
    struct event *event = read_event(reader, body);
    if (event && kind == UPDATE_UNIT)
        event->unit = read_text(reader, body);
    if (event && kind == UPDATE_SCALE) {
        uint64_t bits = cursor_u64(body);
        memcpy(&event->scale, &bits, sizeof bits);
        event->scale = isnormal(event->scale) ? event->scale : 1;
    }
}

static void read_threads(struct counts_reader *reader, struct cursor *body)
{
    for (uint64_t left = cursor_u64(body); left; left--) {
        pid_t tid = (pid_t)cursor_u64(body);
        const char *name = cursor_bytes(body, THREAD_NAME_SIZE);
        if (!name)
            return;
        VEC_PUSH(&reader->tids, MAX(tid, -1));
        map_set_pointer(&reader->counts.machine.thread_names, (uint32_t)tid,
                        arena_copy(&reader->arena, name, THREAD_NAME_SIZE));
    }
}

static void read_cpus(struct counts_reader *reader, struct cursor *body)
{
    uint16_t kind = cursor_u16(body), count = cursor_u16(body);
    reader->cpus.count = 0;
    if (kind == CPU_MAP_LIST) {
        for (; count && !body->overrun; count--)
            VEC_PUSH(&reader->cpus, (int16_t)cursor_u16(body));
    } else if (kind == CPU_MAP_RANGE) {
        for (int cpu = cursor_u16(body), last = cursor_u16(body); cpu <= last; cpu++)
            VEC_PUSH(&reader->cpus, cpu);
    } else if (kind == CPU_MAP_MASK) {
        int bits = cursor_u16(body) == sizeof(uint64_t) ? 64 : 32;
        cursor_bytes(body, bits == 64 ? sizeof(uint32_t) : 0);
        for (int word = 0; word < count && !body->overrun; word++)
            for (uint64_t mask = bits == 64 ? cursor_u64(body) : cursor_u32(body); mask;
                 mask &= mask - 1)
                VEC_PUSH(&reader->cpus, word * bits + __builtin_ctzll(mask));
    }
}

static void read_config(struct counts_reader *reader, struct cursor *body)
{
    static const enum count_aggregation kinds[][10] = {
        {AGGREGATE_CPU, AGGREGATE_ALL, AGGREGATE_SOCKET, AGGREGATE_DIE, AGGREGATE_CORE,
         AGGREGATE_THREAD, AGGREGATE_ALL, AGGREGATE_NODE},
        /* Of the versions that write TERM_CACHE_LEVEL. */
        {AGGREGATE_CPU, AGGREGATE_ALL, AGGREGATE_SOCKET, AGGREGATE_DIE, AGGREGATE_CLUSTER,
         AGGREGATE_CACHE, AGGREGATE_CORE, AGGREGATE_THREAD, AGGREGATE_ALL, AGGREGATE_NODE}};
    struct stored_counts *counts = &reader->counts;
    uint64_t kind = STORED_TOTAL;
    bool is_newer = false;
    for (uint64_t left = cursor_u64(body); left && !body->overrun; left--) {
        uint64_t term = cursor_u64(body), value = cursor_u64(body);
        kind = term == TERM_AGGREGATION ? value : kind;
        counts->has_intervals |= term == TERM_INTERVAL && value;
        counts->no_scale |= term == TERM_SCALES && !value;
        is_newer |= term == TERM_CACHE_LEVEL;
        if (term == TERM_CACHE_LEVEL && value <= CACHE_LEVELS)
            counts->cache_level = (int)value;
    }
    counts->aggregation = kind < COUNT_OF(*kinds) ? kinds[is_newer][kind] : AGGREGATE_ALL;
}

static void read_run_note(struct counts_reader *reader, struct cursor *body)
{
    struct stored_counts *counts = &reader->counts;
    uint32_t kind = cursor_u32(body), level = cursor_u32(body), flags = cursor_u32(body);
    counts->aggregation = kind <= AGGREGATE_NODE ? kind : AGGREGATE_ALL;
    counts->cache_level = level <= CACHE_LEVELS ? (int)level : 0;
    counts->no_merge = flags & RUN_NO_MERGE;
    counts->summary = flags & RUN_SUMMARY;
    counts->hides_idle_threads = flags & RUN_HIDES_IDLE_THREADS;
    counts->subject = read_text(reader, body);
    counts->cpu_type = read_optional(reader, body);
}

static void read_event_note(struct counts_reader *reader, struct cursor *body)
{
    struct event *event = read_event(reader, body);
    if (!event)
        return;
    struct counter_set *set = &reader->counts.counters.sets.items[event - reader->events];
    event->logical = cursor_u32(body);
    event->leader = cursor_u32(body);
    uint32_t tool = cursor_u32(body), state = cursor_u32(body), flags = cursor_u32(body);
    event->tool = tool <= TOOL_SYSTEM_TIME ? tool : TOOL_NONE;
    set->failure = state == COUNT_NOT_SUPPORTED ? ENOENT : 0;
    set->failure = state == COUNT_NOT_PERMITTED ? EACCES : set->failure;
    event->snapshot = flags & EVENT_IS_SNAPSHOT;
    event->per_core = flags & EVENT_IS_PER_CORE;
    event->uncore = flags & EVENT_IS_UNCORE;
    event->cpu_count = (flags & EVENT_HAS_OWN_CPUS) != 0;
    event->logical_name = read_text(reader, body);
    set->cgroup = read_optional(reader, body);
    event->pmu = read_optional(reader, body);
}

static void read_note(struct counts_reader *reader, struct cursor *body)
{
    if (cursor_left(body) < sizeof(uint64_t) || cursor_u64(body) != COUNT_NOTE_MAGIC)
        return;
    uint32_t kind = cursor_u32(body);
    if (kind == COUNT_NOTE_TIMES) {
        struct count_times *times = &reader->counts.moment.times;
        times->has_usage = cursor_u32(body);
        times->elapsed = cursor_u64(body);
        times->user = cursor_u64(body);
        times->system = cursor_u64(body);
        reader->has_times_note = true;
    } else if (reader->settled) {
        return;
    } else if (kind == COUNT_NOTE_RUN) {
        read_run_note(reader, body);
    } else if (kind == COUNT_NOTE_EVENT) {
        read_event_note(reader, body);
    } else if (kind == COUNT_NOTE_CPU) {
        int32_t fields[sizeof(struct cpu_position) / sizeof(int32_t)];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = (int32_t)cursor_u32(body);
        memcpy(VEC_ADD(&reader->counts.machine.cpus), fields, sizeof fields);
    }
}

static struct error *read_count(struct counts_reader *reader, struct cursor *body)
{
    const struct event *event = read_event(reader, body);
    int cpu = (int)cursor_u32(body);
    uint32_t thread = cursor_u32(body);
    struct counter_reading reading;
    reading.value = cursor_u64(body);
    reading.enabled = cursor_u64(body);
    reading.running = cursor_u64(body);
    if (!event || event->tool || body->overrun)
        return NULL;
    if (thread >= reader->tids.count)
        return cursor_error(body, "a count is of a thread that the recording does not list");
    const uint32_t parts[] = {(uint32_t)(event - reader->events), (uint32_t)cpu, thread};
    uint64_t key = hash_bytes(parts, sizeof parts), index = map_get(&reader->index_by_key, key);
    if (reader->settled && !index)
        return cursor_error(body, "a count is of a counter that the first round lacks");
    if (reader->settled) {
        reader->counts.moment.readings.items[index - 1] = reading;
    } else if (index) {
        reader->first.items[index - 1].reading = reading;
    } else {
        pid_t tid = reader->tids.items[thread];
        VEC_PUSH(&reader->first,
                 (struct first_reading){.key = key,
                                        .event = parts[0],
                                        .counter = {.fd = -1, .cpu = cpu, .thread = {tid, tid}},
                                        .reading = reading});
        *map_at(&reader->index_by_key, key) = reader->first.count;
    }
    return NULL;
}

/* Older versions of perf give a CPU's index in the map, and not its number. */
static void number_cpus(struct counts_reader *reader)
{
    AUTO(map_deinit) struct map listed = {0};
    VEC_FOREACH (cpu, &reader->cpus)
        *map_at(&listed, (uint32_t)*cpu) = true;
    bool all_listed = true, all_indexes = true;
    VEC_FOREACH (first, &reader->first) {
        all_listed &= map_get(&listed, (uint32_t)first->counter.cpu) != 0;
        all_indexes &= (size_t)first->counter.cpu < reader->cpus.count;
    }
    VEC_FOREACH (first, &reader->first) {
        struct counter *counter = &first->counter;
        if (!all_listed && all_indexes)
            counter->cpu = reader->cpus.items[counter->cpu];
        if (counter->thread.tid >= 0)
            counter->cpu = -1;
    }
}

static int compare_first_readings(const void *a, const void *b)
{
    const struct first_reading *left = a, *right = b;
    int by_thread = COMPARE(left->counter.thread.tid, right->counter.thread.tid);
    if (left->event != right->event)
        return COMPARE(left->event, right->event);
    return by_thread ? by_thread : COMPARE(left->counter.cpu, right->counter.cpu);
}

static void settle(struct counts_reader *reader)
{
    struct stored_counts *counts = &reader->counts;
    struct target *target = &counts->target;
    reader->settled = true;
    number_cpus(reader);
    if (reader->first.count)
        qsort(reader->first.items, reader->first.count, sizeof *reader->first.items,
              compare_first_readings);
    VEC_FOREACH (first, &reader->first) {
        struct counter_set *set = &counts->counters.sets.items[first->event];
        set->failure = 0;
        VEC_PUSH(&set->counters, first->counter);
        VEC_PUSH(&counts->moment.readings, first->reading);
        *map_at(&reader->index_by_key, first->key) = counts->moment.readings.count;
    }
    VEC_FOREACH (tid, &reader->tids)
        if (*tid >= 0)
            VEC_PUSH(&target->threads, (struct target_thread){*tid, *tid});
    VEC_FOREACH (cpu, &reader->cpus)
        if (*cpu >= 0)
            VEC_PUSH(&target->cpus, *cpu);
    target->kind = target->threads.count ? TARGET_TASKS : TARGET_CPUS;
    counts->counters.target = target;
    /* Versions of perf between the two that we know number the kinds in yet other ways. */
    if (target->kind == TARGET_TASKS && counts->aggregation)
        counts->aggregation = AGGREGATE_THREAD;
    else if (counts->aggregation == AGGREGATE_THREAD)
        counts->aggregation = AGGREGATE_ALL;
    if (!counts->machine.cpus.count)
        recorded_topology_read(reader->recording, &counts->machine);
}

static struct error *end_round(struct counts_reader *reader, struct cursor *body)
{
    struct count_moment *moment = &reader->counts.moment;
    uint64_t kind = cursor_u64(body);
    moment->since_start = cursor_u64(body);
    if (body->overrun || reader->has_totals)
        return NULL;
    if (!reader->has_times_note)
        moment->times.elapsed = moment->since_start;
    if (!reader->settled)
        settle(reader);
    reader->has_totals = kind == ROUND_OF_TOTALS || !reader->counts.has_intervals;
    return reader->visit(reader->context, &reader->counts, reader->has_totals);
}

static struct error *take_record(void *context, const void *record, uint64_t file_offset)
{
    struct counts_reader *reader = context;
    struct perf_event_header header = record_header(record);
    struct cursor body = cursor_over(record, header.size, reader->recording->name, file_offset);
    body.swap = reader->swapped;
    cursor_bytes(&body, sizeof header);
    if (header.type == RECORD_STAT)
        TRY(read_count(reader, &body));
    else if (header.type == RECORD_STAT_ROUND)
        TRY(end_round(reader, &body));
    else if (header.type == RECORD_COUNT_NOTE)
        read_note(reader, &body);
    else if (reader->settled)
        return NULL;
    else if (header.type == RECORD_EVENT_UPDATE)
        read_update(reader, &body);
    else if (header.type == RECORD_THREAD_MAP)
        read_threads(reader, &body);
    else if (header.type == RECORD_CPU_MAP)
        read_cpus(reader, &body);
    else if (header.type == RECORD_STAT_CONFIG)
        read_config(reader, &body);
    return cursor_check(&body, "a record of counts");
}

static const char *recorded_command(const struct recording *recording, struct arena *arena)
{
    AUTO(out_deinit) struct out text = {0};
    struct cursor words = recording_feature(recording, FEATURE_CMDLINE);
    for (uint32_t left = cursor_u32(&words); left && !words.overrun; left--)
        out_printf(&text, "%s%s", feature_string(&words), left > 1 ? " " : "");
    return arena_printf(arena, "'%s'", text.length ? out_peek(&text) : recording->name);
}

struct error *stored_counts_read(struct perfdata_reader *file, stored_counts_visitor *visit,
                                 void *context)
{
    AUTO(counts_reader_deinit)
    struct counts_reader reader = {.recording = reader_source(file)->recording,
                                   .visit = visit,
                                   .context = context,
                                   .swapped = reader_layout(file)->swapped};
    const char *name = reader.recording->name;
    if (!recording_has_counts(reader.recording))
        return error_new("%s holds samples, not the counts of 'sonde stat record'; read it with "
                         "'sonde report'",
                         name);
    reader.counts.subject = recorded_command(reader.recording, &reader.arena);
    add_events(&reader);
    TRY(reader_each_record(file, take_record, &reader));
    if (!reader.settled)
        return error_new("%s ends before its first counts", name);
    return reader.has_totals ? NULL : visit(context, &reader.counts, true);
}
