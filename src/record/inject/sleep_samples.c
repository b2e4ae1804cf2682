#include "record/inject/sleep_samples.h"

#include "base/text.h"
#include "profile/pipeline.h"

enum sleep_role {
    SLEEP_UNRELATED,
    SLEEP_SWITCH,
    SLEEP_STAT,
    SLEEP_EXIT,
};

struct sleep_event {
    enum sleep_role role;
    const struct tracepoint_field *tid; /* of a SLEEP_STAT, while pairing */
};

static const uint64_t BEFORE_TIME = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
static const uint64_t BEFORE_PERIOD = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                      PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

static struct sleep_event classify(const struct recording_event *event)
{
    const char *name = event->format && event->tracepoint ? event->tracepoint : "";
    if (text_equals(name, "sched:sched_switch"))
        return (struct sleep_event){SLEEP_SWITCH};
    if (text_equals(name, "sched:sched_process_exit"))
        return (struct sleep_event){SLEEP_EXIT};
    const struct tracepoint_field *tid =
        text_after(name, "sched:sched_stat_") ? tracepoint_field_find(event->format, "pid") : NULL;
    return (struct sleep_event){tid ? SLEEP_STAT : SLEEP_UNRELATED, tid};
}

static struct error *classify_events(struct sleep_samples *sleeps,
                                     const struct recording *recording)
{
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    bool has_switch = false, has_stat = false;
    VEC_FOREACH (event, &recording->events) {
        struct sleep_event kind = classify(*event);
        VEC_PUSH(&sleeps->events, kind);
        has_switch |= kind.role == SLEEP_SWITCH;
        has_stat |= kind.role == SLEEP_STAT;
        if ((kind.role == SLEEP_SWITCH || kind.role == SLEEP_STAT) &&
            ((*event)->attr.base.sample_type & needed) != needed)
            return error_new("-s needs the thread, time and period of each sample, which %s lacks "
                             "in %s; record with -T -P",
                             (*event)->name, recording->name);
    }
    if (has_switch && has_stat)
        return NULL;
    return error_hint(
        error_new("-s needs sched:sched_switch and a sched:sched_stat_* event, and %s "
                  "lacks %s",
                  recording->name, has_switch ? "the second" : "the first"),
        "'sonde record --wall' shows where threads slept without this step");
}

/* Leaves in `sleeps->record` a copy of a switch with this time and period. */
static void restamp(struct sleep_samples *sleeps, const struct recording_event *event,
                    const void *record, uint64_t time, uint64_t period)
{
    uint64_t type = event->attr.base.sample_type;
    sleeps->record.length = 0;
    out_bytes(&sleeps->record, record, record_header(record).size);
    char *body = sleeps->record.data + sizeof(struct perf_event_header);
    memcpy(body + sizeof time * (size_t)__builtin_popcountll(type & BEFORE_TIME), &time,
           sizeof time);
    memcpy(body + sizeof period * (size_t)__builtin_popcountll(type & BEFORE_PERIOD), &period,
           sizeof period);
}

static void pair_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct sleep_samples *sleeps = context;
    const struct sleep_event *event = &sleeps->events.items[sample->event->index];
    if (event->role == SLEEP_SWITCH) {
        restamp(sleeps, sample->event, sample->record, 0, 0);
        *map_at(&sleeps->latest, (uint32_t)sample->tid) =
            (uint64_t)intern(&sleeps->switches, sleeps->record.data, sleeps->record.length) + 1;
    } else if (event->role == SLEEP_EXIT) {
        map_remove(&sleeps->latest, (uint32_t)sample->tid);
    } else if (event->role == SLEEP_STAT) {
        uint32_t tid = (uint32_t)tracepoint_field_number(event->tid, sample_raw(sample));
        uint64_t id = map_get(&sleeps->latest, tid);
        if (id)
            *map_at(&sleeps->pairs, worker->position) = id;
    }
}

struct error *sleep_samples_pair(struct sleep_samples *sleeps, struct perfdata_reader *reader,
                                 const struct catalog_options *search)
{
    *sleeps = (struct sleep_samples){0};
    struct record_source *source = reader_source(reader);
    TRY(classify_events(sleeps, source->recording));
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, search, SAME_SYMBOL);
    return pipeline_run(&(struct pipeline){.source = source, .system = &system},
                        &(struct pipeline_sink){.order = ORDER_TIME,
                                                .serial = true,
                                                .as_recorded = true,
                                                .selects_samples = true,
                                                .context = sleeps,
                                                .sample = pair_sample});
}

void sleep_samples_deinit(struct sleep_samples *sleeps)
{
    VEC_FREE(&sleeps->events);
    interner_deinit(&sleeps->switches);
    map_deinit(&sleeps->latest);
    map_deinit(&sleeps->pairs);
    out_deinit(&sleeps->record);
}

const void *sleep_samples_replace(struct sleep_samples *sleeps, const struct recording *recording,
                                  const void *record, uint64_t position)
{
    uint32_t index = sample_event(recording, record)->index;
    if (index >= sleeps->events.count || sleeps->events.items[index].role == SLEEP_UNRELATED)
        return record;
    uint64_t id = map_get(&sleeps->pairs, position);
    struct sample stat, slept;
    if (!id || !sample_decode(recording, record, &stat) ||
        !sample_decode(recording, interner_key(&sleeps->switches, (uint32_t)id - 1), &slept))
        return NULL;
    restamp(sleeps, slept.event, slept.record, stat.time, stat.period);
    return sleeps->record.data;
}
