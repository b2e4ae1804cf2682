/* perf's model is a matrix of threads and CPUs for each event, where -1 stands for any. */
#include "count/file_writer.h"

#include "base/clock.h"
#include "base/text.h"
#include "count/file_format.h"
#include "perfdata/host_features.h"
#include "perfdata/record_builder.h"
#include "perfdata/tracing_data.h"
#include "perfdata/writer.h"

enum {
    /* perf 7.2 refuses shorter ones. */
    SHORTEST_UPDATE = 48,
    SHORTEST_NOTE = 80,
    MOST_THREADS = (RECORD_SIZE_MAX - 16) / (sizeof(uint64_t) + THREAD_NAME_SIZE),
};

/* The start of a RECORD_STAT. */
struct stored_place {
    uint64_t id;
    int32_t cpu;
    uint32_t thread; /* an index into the map */
};

struct stored_counter {
    struct stored_place place;
    enum event_tool tool;
    size_t reading; /* without a tool, an index into the readings */
};

struct count_writer {
    const struct aggregator *totals;
    struct recording recording;
    struct perfdata_writer *file;
    VEC(struct stored_counter) counters;
    int_vec tids, cpus;
    struct map index_by_tid; /* plus one */
    struct out records;
};

void count_writer_destroy(struct count_writer *writer)
{
    if (!writer)
        return;
    if (writer->file)
        writer_destroy(writer->file);
    recording_deinit(&writer->recording);
    VEC_FREE(&writer->counters);
    VEC_FREE(&writer->tids);
    VEC_FREE(&writer->cpus);
    map_deinit(&writer->index_by_tid);
    out_deinit(&writer->records);
    free(writer);
}

static size_t note_begin(struct out *out, enum count_note_kind kind)
{
    size_t start = record_begin(out, RECORD_COUNT_NOTE, 0);
    put_u64(out, COUNT_NOTE_MAGIC);
    put_u32(out, kind);
    return start;
}

static void end_padded(struct out *out, size_t start, ptrdiff_t shortest)
{
    out_repeat(out, 0, shortest - (ptrdiff_t)(out->length - start));
    record_end(out, start);
}

/* Cut short, so that the record is never too long to be kept. */
static void put_text(struct out *out, const char *text)
{
    out_bytes(out, text, strnlen(text, RECORD_SIZE_MAX / 4));
    out_char(out, '\0');
}

static void put_update(struct out *out, uint64_t kind, uint64_t id, const void *value, size_t size)
{
    size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);
    put_u64(out, kind);
    put_u64(out, id);
    out_bytes(out, value, size);
    end_padded(out, start, SHORTEST_UPDATE);
}

static void describe_event(struct count_writer *writer, const struct counter_set *set, uint64_t id)
{
    const struct event *event = set->event;
    struct out *out = &writer->records;
    if (*event->unit)
        put_update(out, UPDATE_UNIT, id, event->unit, strlen(event->unit) + 1);
    if (event->scale < 1 || event->scale > 1)
        put_update(out, UPDATE_SCALE, id, &event->scale, sizeof event->scale);
    size_t start = note_begin(out, COUNT_NOTE_EVENT);
    put_u64(out, id);
    put_u32(out, event->logical);
    put_u32(out, event->leader);
    put_u32(out, event->tool);
    put_u32(out, counter_set_state(set));
    put_u32(out, (event->snapshot ? EVENT_IS_SNAPSHOT : 0) |
                     (event->per_core ? EVENT_IS_PER_CORE : 0) |
                     (event->uncore ? EVENT_IS_UNCORE : 0) |
                     (event->cpu_count ? EVENT_HAS_OWN_CPUS : 0));
    put_text(out, counter_set_name(set, true, &writer->recording.arena));
    put_text(out, set->cgroup ? set->cgroup : "");
    put_text(out, event->pmu ? event->pmu : "");
    end_padded(out, start, SHORTEST_NOTE);
}

static struct stored_place add_place(struct count_writer *writer, uint64_t id, int cpu, pid_t tid)
{
    uint64_t *index = map_at(&writer->index_by_tid, (uint32_t)tid);
    if (!*index) {
        VEC_PUSH(&writer->tids, tid);
        *index = writer->tids.count;
    }
    if (!numbers_contain(&writer->cpus, cpu))
        VEC_PUSH(&writer->cpus, cpu);
    return (struct stored_place){.id = id, .cpu = cpu, .thread = (uint32_t)*index - 1};
}

/* perf finds an event by any of its ids, so each has one. */
static void add_events(struct count_writer *writer, const struct counters *counters)
{
    const struct aggregator *totals = writer->totals;
    const struct target *target = counters->target;
    bool on_cpus = target->kind == TARGET_CPUS;
    int first_cpu = on_cpus ? target->cpus.items[0] : -1;
    pid_t first_tid = on_cpus ? -1 : target->threads.items[0].tid;
    add_place(writer, 0, first_cpu, first_tid);
    size_t next = 0;
    VEC_FOREACH (set, &counters->sets) {
        uint64_t id = writer->recording.events.count + 1;
        size_t first = writer->counters.count;
        for (; next < totals->counter_readers.count; next++) {
            const struct counter_reader *reader = &totals->counter_readers.items[next];
            if (reader->set != set)
                break;
            VEC_PUSH(&writer->counters,
                     (struct stored_counter){.place = add_place(writer, id, reader->counter.cpu,
                                                                reader->counter.thread.tid),
                                             .reading = reader->index});
        }
        if (set->event->optional && writer->counters.count == first)
            continue;
        if (set->event->tool)
            VEC_PUSH(&writer->counters,
                     (struct stored_counter){.place = add_place(writer, id, first_cpu, first_tid),
                                             .tool = set->event->tool});
        struct event_attr attr = set->full_attr;
        attr.base.sample_type = PERF_SAMPLE_IDENTIFIER;
        struct recording *recording = &writer->recording;
        struct recording_event *stored = recording_add_event(recording, &attr, set->name);
        stored->tracepoint = set->event->tracepoint;
        recording_add_id(recording, stored, id);
        describe_event(writer, set, id);
    }
}

static void put_threads(struct count_writer *writer, const char *program)
{
    struct out *out = &writer->records;
    size_t start = record_begin(out, RECORD_THREAD_MAP, 0);
    put_u64(out, writer->tids.count);
    VEC_FOREACH (tid, &writer->tids) {
        const char *name = *tid < 0 ? "" : thread_name(NULL, *tid, &writer->recording.arena);
        /* The command has yet to be executed. */
        if (program && *tid >= 0)
            name = path_basename(program);
        size_t length = strnlen(name, THREAD_NAME_SIZE - 1);
        put_u64(out, (uint64_t)*tid);
        out_bytes(out, name, length);
        out_repeat(out, 0, (ptrdiff_t)(THREAD_NAME_SIZE - length));
    }
    record_end(out, start);
}

static int compare_cpus(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

static void put_cpus(struct count_writer *writer)
{
    struct out *out = &writer->records;
    qsort(writer->cpus.items, writer->cpus.count, sizeof(int), compare_cpus);
    size_t start = record_begin(out, RECORD_CPU_MAP, 0);
    const uint16_t head[] = {CPU_MAP_LIST, (uint16_t)writer->cpus.count};
    out_bytes(out, head, sizeof head);
    VEC_FOREACH (cpu, &writer->cpus)
        out_bytes(out, &(uint16_t){(uint16_t)*cpu}, sizeof(uint16_t));
    record_end(out, start);
    VEC_FOREACH (cpu, &writer->cpus) {
        if (*cpu < 0)
            continue;
        struct cpu_position position = cpu_position_read(*cpu, AGGREGATE_ALL);
        start = note_begin(out, COUNT_NOTE_CPU);
        out_bytes(out, &position, sizeof position);
        end_padded(out, start, SHORTEST_NOTE);
    }
}

static void put_config(struct count_writer *writer)
{
    const struct count_options *options = writer->totals->options;
    struct out *out = &writer->records;
    uint64_t aggregation = STORED_TOTAL;
    if (options->aggregation == AGGREGATE_CPU)
        aggregation = STORED_BY_CPU;
    else if (options->aggregation == AGGREGATE_SOCKET)
        aggregation = STORED_BY_SOCKET;
    else if (options->aggregation == AGGREGATE_DIE)
        aggregation = STORED_BY_DIE;
    const uint64_t terms[][2] = {{TERM_AGGREGATION, aggregation},
                                 {TERM_INTERVAL, options->interval_ns / NS_PER_MS},
                                 {TERM_SCALES, !options->no_scale}};
    size_t start = record_begin(out, RECORD_STAT_CONFIG, 0);
    put_u64(out, COUNT_OF(terms));
    out_bytes(out, terms, sizeof terms);
    record_end(out, start);

    start = note_begin(out, COUNT_NOTE_RUN);
    put_u32(out, options->aggregation);
    put_u32(out, (uint32_t)options->cache_level);
    put_u32(out, (options->no_merge ? RUN_NO_MERGE : 0) | (options->summary ? RUN_SUMMARY : 0) |
                     (writer->totals->hides_idle_threads ? RUN_HIDES_IDLE_THREADS : 0));
    put_text(out, writer->totals->table.subject);
    put_text(out, options->cpu_type ? options->cpu_type : "");
    end_padded(out, start, SHORTEST_NOTE);
}

static struct error *flush(struct count_writer *writer)
{
    size_t size = writer->records.length;
    writer->records.length = 0;
    TRY(writer_add(writer->file, writer->records.data, size));
    return writer_flush(writer->file);
}

struct error *count_writer_create(const struct aggregator *totals, const struct counters *counters,
                                  const char *program, struct count_writer **created)
{
    AUTO_PTR(count_writer_destroy) struct count_writer *writer = NEW(struct count_writer);
    writer->totals = totals;
    add_events(writer, counters);
    if (!writer->recording.events.count)
        return error_usage("there is no event to record");
    if (writer->tids.count > MOST_THREADS)
        return error_new("%zu threads are more than the %d that a recording of counts can list; "
                         "count with -a or -G, or keep the output of -j",
                         writer->tids.count, MOST_THREADS);
    put_threads(writer, counters->target->kind == TARGET_COMMAND ? program : NULL);
    put_cpus(writer);
    put_config(writer);
    recording_describe_machine(&writer->recording, totals->options->command_line);
    recording_describe_dies_and_nodes(&writer->recording);
    recording_set_feature(&writer->recording, FEATURE_STAT, "", 0);
    /* perf refuses a tracepoint without its format. */
    TRY(recording_load_formats(&writer->recording));
    TRY(writer_create(&(struct writer_options){.path = totals->options->recording},
                      &writer->recording, &writer->file));
    *created = STEAL(writer);
    return NULL;
}

struct error *count_writer_commit(struct count_writer *writer)
{
    TRY(flush(writer));
    return writer_commit(writer->file);
}

static void put_counts(struct count_writer *writer, const struct count_moment *moment)
{
    struct out *out = &writer->records;
    VEC_FOREACH (counter, &writer->counters) {
        struct counter_reading reading = counter->tool ? tool_reading(counter->tool, &moment->times)
                                                       : moment->readings.items[counter->reading];
        size_t start = record_begin(out, RECORD_STAT, 0);
        out_bytes(out, &counter->place, sizeof counter->place);
        out_bytes(out, &reading, sizeof reading);
        record_end(out, start);
    }
    size_t start = note_begin(out, COUNT_NOTE_TIMES);
    put_u32(out, moment->times.has_usage);
    put_u64(out, moment->times.elapsed);
    put_u64(out, moment->times.user);
    put_u64(out, moment->times.system);
    end_padded(out, start, SHORTEST_NOTE);
}

static void put_round(struct out *out, enum round_kind kind, uint64_t time)
{
    size_t start = record_begin(out, RECORD_STAT_ROUND, 0);
    put_u64(out, kind);
    put_u64(out, time);
    record_end(out, start);
}

struct error *count_writer_add_interval(struct count_writer *writer,
                                        const struct count_moment *moment)
{
    put_counts(writer, moment);
    put_round(&writer->records, ROUND_OF_INTERVAL, moment->since_start);
    return flush(writer);
}

struct error *count_writer_finish(struct count_writer *writer, const struct count_moment *moment)
{
    put_counts(writer, moment);
    /* After intervals, perf would take it for one more. */
    if (!writer->totals->options->interval_ns)
        put_round(&writer->records, ROUND_OF_TOTALS, moment->times.elapsed);
    TRY(flush(writer));
    return writer_finish(writer->file);
}
