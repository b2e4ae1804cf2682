#include "sched/events.h"

#include "base/text.h"

#include <ctype.h>

#define SWITCH "sched:sched_switch"
#define WAKING "sched:sched_waking"
#define WAKEUP "sched:sched_wakeup"

static const struct sched_tracepoint {
    const char *name;
    enum sched_event_kind kind;
    const char *prefix; /* of the subject's fields */
    const char *value;
    bool of_machine; /* it may fire in any thread, so a recording of the target would miss some */
} tracepoints[] = {
    {.name = SWITCH, .kind = SCHED_EVENT_SWITCH, .prefix = "prev_", .value = "prev_state"},
    {.name = "sched:sched_stat_runtime",
     .kind = SCHED_EVENT_RUNTIME,
     .value = "runtime",
     .of_machine = true},
    {.name = "sched:sched_process_fork", .kind = SCHED_EVENT_FORK, .prefix = "child_"},
    {.name = "sched:sched_wakeup_new", .kind = SCHED_EVENT_WAKEUP},
    {.name = "sched:sched_migrate_task",
     .kind = SCHED_EVENT_MIGRATION,
     .value = "orig_cpu",
     .of_machine = true},
    {.name = WAKING, .kind = SCHED_EVENT_WAKEUP},
    /* The same wake-up a little later. perf recorded it before there was the other. */
    {.name = WAKEUP, .kind = SCHED_EVENT_WAKEUP},
};

struct error *sched_events_select(struct event_list *list, struct sampling_options *sampling,
                                  bool target_only)
{
    for (size_t i = 0; i < COUNT_OF(tracepoints); i++) {
        const char *name = tracepoints[i].name;
        if (text_equals(name, WAKEUP) || (target_only && tracepoints[i].of_machine))
            continue;
        TRY(event_list_parse(list, name));
        struct event_params *params = &VEC_LAST(&list->events).params;
        params->period = 1;
        /* A waker outside the target keeps its stack to itself. */
        if (!text_equals(name, SWITCH) && (target_only || !text_equals(name, WAKING)))
            params->call_graph.mode = CALL_GRAPH_NONE;
    }
    sampling->switch_events = sampling->outside_wakeups = target_only;
    return NULL;
}

const struct recording_event *recording_find_tracepoint(const struct recording *recording,
                                                        const char *name)
{
    VEC_FOREACH (event, &recording->events)
        if ((*event)->format && text_equals((*event)->format->name, name))
            return *event;
    return NULL;
}

struct error *event_check_every_hit(const struct recording_event *event)
{
    const struct perf_event_attr *attr = &event->attr.base;
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
    if ((attr->sample_type & needed) != needed)
        return error_new("%s was recorded without its thread, time, CPU or fields", event->name);
    if (attr->freq || attr->sample_period > 1)
        return error_new("only some hits of %s were recorded", event->name);
    return NULL;
}

const struct tracepoint_field *event_required_field(const struct recording_event *event,
                                                    const char *name, struct error **error)
{
    const struct tracepoint_field *field = tracepoint_field_find(event->format, name);
    if (!field && !*error)
        *error = error_new("%s lacks the field %s", event->name, name);
    return field;
}

static struct sched_thread_fields find_thread(const struct recording_event *event,
                                              const char *prefix, struct error **error)
{
    AUTO(arena_deinit) struct arena arena = {0};
    return (struct sched_thread_fields){
        .id = event_required_field(event, arena_printf(&arena, "%spid", prefix), error),
        .comm = event_required_field(event, arena_printf(&arena, "%scomm", prefix), error),
        .priority = tracepoint_field_find(event->format, arena_printf(&arena, "%sprio", prefix))};
}

/* The bits have moved between kernels, and the print format lists them as { 0x02, "D" }. */
static void read_state_letters(struct sched_events *events, const char *print)
{
    bool found = false;
    for (const char *at = print; at && (at = strchr(at, '{')); at++) {
        char *end;
        uint64_t bit = strtoull(at + 1, &end, 0);
        const char *text = end + strspn(end, " ,");
        if (bit && text[0] == '"' && isalpha((unsigned char)text[1])) {
            events->state_letters[__builtin_ctzll(bit)] = text[1];
            found = true;
        }
    }
    if (!found)
        memcpy(events->state_letters, "SDTtXZPI", sizeof "SDTtXZPI");
}

static struct error *describe(struct sched_events *events, const struct recording_event *recorded,
                              const struct sched_tracepoint *tracepoint)
{
    const struct perf_event_attr *attr = &recorded->attr.base;
    TRY(event_check_every_hit(recorded));
    struct error *error = NULL;
    struct sched_event *event = &events->by_index.items[recorded->index];
    event->kind = tracepoint->kind;
    event->current = event_required_field(recorded, "common_pid", &error);
    event->subject = find_thread(recorded, tracepoint->prefix ? tracepoint->prefix : "", &error);
    if (tracepoint->value)
        event->value = event_required_field(recorded, tracepoint->value, &error);
    if (event->kind == SCHED_EVENT_RUNTIME)
        events->runtime = recorded;
    if (event->kind == SCHED_EVENT_MIGRATION)
        event->destination = event_required_field(recorded, "dest_cpu", &error);
    if (event->kind == SCHED_EVENT_SWITCH) {
        event->next = find_thread(recorded, "next_", &error);
        events->has_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
        read_state_letters(events, recorded->format->print);
    }
    events->has[event->kind] = true;
    return error;
}

static struct error *describe_all(struct sched_events *events, const struct recording *recording)
{
    if (!recording_find_tracepoint(recording, SWITCH))
        return error_new("it has no " SWITCH " events");
    for (size_t i = 0; i < COUNT_OF(tracepoints); i++) {
        const struct recording_event *event =
            recording_find_tracepoint(recording, tracepoints[i].name);
        if (event && !(text_equals(tracepoints[i].name, WAKEUP) &&
                       recording_find_tracepoint(recording, WAKING)))
            TRY(describe(events, event, &tracepoints[i]));
    }
    VEC_FOREACH (event, &recording->events)
        events->target_only |= (*event)->attr.base.context_switch;
    return NULL;
}

struct error *sched_events_init(struct sched_events *events, const struct recording *recording)
{
    *events = (struct sched_events){0};
    VEC_EXTEND(&events->by_index, recording->events.count);
    return error_hint(error_context(describe_all(events, recording), "%s", recording->name),
                      "make the recording with 'sonde sched record'");
}

void sched_events_deinit(struct sched_events *events)
{
    VEC_FREE(&events->by_index);
}
