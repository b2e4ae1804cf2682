#include "record/record_encoder.h"

#include "base/text.h"
#include "capture/bpf/wait_notes.h"
#include "capture/live_recording.h"
#include "capture/ring/ring_record.h"
#include "perfdata/host_features.h"
#include "perfdata/tracing_data.h"
#include "perfdata/wait_mark.h"
#include "record/run_queue.h"

enum {
    WORD = sizeof(uint64_t)
};

static struct encoded_event plan_event(const struct counter_set *set,
                                       const struct recording_event *live_event,
                                       const struct record_encoder_options *options)
{
    const struct sampling_options *sampling = options->sampling;
    enum tristate overwrite = set->event->params.overwrite;
    return (struct encoded_event){
        .most_frames = sampling_call_graph(sampling, set->event).max_stack,
        .unwinds =
            live_event->attr.base.sample_type & PERF_SAMPLE_STACK_USER && !sampling->keep_stacks,
        .overwrites = overwrite ? overwrite == CHOICE_YES : options->overwrite,
        .is_wall_clock = sampling->wall && text_equals(set->event->name, WALL_CLOCK_NAME),
        .is_wall_switch = sampling->wall && text_equals(set->event->name, WALL_SWITCH_NAME),
        .is_wall_note = sampling->wall && (text_equals(set->event->name, WALL_NOTES_NAME) ||
                                           text_equals(set->event->name, WALL_WAKERS_NAME)),
    };
}

static uint64_t unasked_fields(const struct counter_set *set,
                               const struct record_encoder_options *options,
                               const struct target *target, size_t event_count)
{
    enum tristate time = set->event->params.time;
    bool keeps_cpu = target->kind == TARGET_CPUS || target->cpus_given || options->sampling->wall ||
                     set->attr.type == PERF_TYPE_TRACEPOINT;
    uint64_t fields = (keeps_cpu ? 0 : PERF_SAMPLE_CPU) |
                      (event_count > 1 ? 0 : PERF_SAMPLE_IDENTIFIER) |
                      (time == CHOICE_NO || (!time && options->no_time) ? PERF_SAMPLE_TIME : 0);
    return fields & ~options->sampling->sample_type;
}

static void describe_stacks(struct perf_event_attr *attr, const struct encoded_event *event,
                            const struct sampling_options *sampling)
{
    if (!event->unwinds)
        return;
    /* sample_stack_user stays, to tell readers that a chain without a cut mark is whole. */
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
    if (!sampling->user_registers) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = 0;
    }
    if (event->most_frames) {
        attr->sample_max_stack = (uint16_t)MIN(event->most_frames, UINT16_MAX);
        attr->sample_stack_user = 0;
    }
}

static void appoint_host(struct record_encoder *encoder, const struct perf_event_attr *tracking)
{
    struct recording_event *host = encoder->recording.events.items[0];
    VEC_FOREACH (event, &encoder->recording.events)
        if ((*event)->attr.base.sample_type & ~host->attr.base.sample_type & PERF_SAMPLE_TIME)
            host = *event;
    struct perf_event_attr *attr = &host->attr.base;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->mmap_data = tracking->mmap_data;
    attr->build_id = tracking->build_id;
    attr->namespaces = tracking->namespaces;
    attr->ksymbol = tracking->ksymbol;
    attr->cgroup = (attr->sample_type & PERF_SAMPLE_CGROUP) != 0;
    encoder->host = host;
}

struct error *record_encoder_init(struct record_encoder *encoder, struct live_capture *live,
                                  const struct record_encoder_options *options)
{
    const struct recording *from = live_source(live)->recording;
    *encoder = (struct record_encoder){.live = from, .all_overwrite = true};
    size_t kept = 0, count = from->events.count - 1; /* the last one tracks */
    bool has_notes = false;
    for (uint32_t i = 0; i < count; i++) {
        VEC_PUSH(&encoder->events,
                 plan_event(live_counter_set(live, i), from->events.items[i], options));
        const struct encoded_event *event = &VEC_LAST(&encoder->events);
        kept += !event->is_wall_switch && !event->is_wall_note;
        has_notes |= event->is_wall_note;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct encoded_event *event = &encoder->events.items[i];
        encoder->any_unwinds |= event->unwinds;
        if (event->is_wall_switch || event->is_wall_note)
            continue;
        const struct recording_event *original = from->events.items[i];
        struct recording_event *copy = live_recording_copy(&encoder->recording, original);
        struct perf_event_attr *attr = &copy->attr.base;
        attr->sample_type &=
            ~unasked_fields(live_counter_set(live, i), options, live_target(live), kept);
        attr->context_switch &= options->sampling->switch_events;
        attr->write_backward = event->overwrites;
        if (event->is_wall_clock && run_queue_is_counted())
            attr->config1 = WALL_SPLITS_WAKEUPS;
        if (event->is_wall_clock && has_notes)
            attr->config1 = WALL_SPLITS_WAKEUPS | WALL_HAS_CAUSES;
        describe_stacks(attr, event, options->sampling);
        event->in_file = copy;
        encoder->any_overwrites |= event->overwrites;
        encoder->all_overwrite &= event->overwrites;
    }
    VEC_ADD(&encoder->events);
    appoint_host(encoder, &VEC_LAST(&from->events)->attr.base);
    recording_describe_machine(&encoder->recording, options->command_line);
    const struct recording_feature *method = &from->features[FEATURE_SONDE_STACKS];
    if (method->data)
        recording_set_feature(&encoder->recording, FEATURE_SONDE_STACKS, method->data,
                              method->size);
    return recording_load_formats(&encoder->recording);
}

void record_encoder_deinit(struct record_encoder *encoder)
{
    recording_deinit(&encoder->recording);
    VEC_FREE(&encoder->events);
}

void record_encoder_put_sample(const struct record_encoder *encoder, const struct sample *sample,
                               const struct callchain *chain, struct out *out)
{
    uint64_t type = encoder->events.items[sample->event->index].in_file->attr.base.sample_type;
    const char *record = sample->record;
    struct record_view view = record_view_of(record);
    struct sample_layout at = sample_layout(&sample->event->attr.base, view);
    size_t start = out->length, time = offsetof(struct sample_head, time);
    size_t ip = offsetof(struct sample_head, ip), size = record_view_header(view).size;

    out_bytes(out, record, type & PERF_SAMPLE_IDENTIFIER ? ip : sizeof(struct perf_event_header));
    out_bytes(out, record + ip, time - ip + (type & PERF_SAMPLE_TIME ? WORD : 0));
    out_bytes(out, record + time + WORD, at.cpu - time - (type & PERF_SAMPLE_CPU ? 0 : WORD));
    size_t after_period = at.cpu + WORD;
    if (sample->event->attr.base.sample_type & PERF_SAMPLE_PERIOD) {
        put_u64(out, sample->period);
        after_period += WORD;
    }
    out_bytes(out, record + after_period, (chain ? at.chain : at.raw) - after_period);
    if (chain && type & PERF_SAMPLE_CALLCHAIN) {
        put_u64(out, chain->count);
        out_bytes(out, chain->words, chain->count * WORD);
    }
    out_bytes(out, record + at.raw,
              (type & PERF_SAMPLE_REGS_USER ? at.stack : at.registers) - at.raw);
    size_t rest = type & PERF_SAMPLE_STACK_USER ? at.stack : at.rest;
    out_bytes(out, record + rest, size - rest);
    record_set_size(out, start);
}

/* Losses and throttling name an event in their body too, which the file may not have. */
static void rename_event(const struct record_encoder *encoder, uint32_t type, char *body)
{
    size_t count = type == PERF_RECORD_LOST ? 1 : 2;
    if (type != PERF_RECORD_LOST)
        body += WORD;
    uint64_t id;
    memcpy(&id, body, sizeof id);
    for (size_t i = 0; i < count && !recording_event_by_id(&encoder->recording, id); i++)
        memcpy(body + i * WORD, encoder->host->ids.items, WORD);
}

void record_encoder_put_record(const struct record_encoder *encoder, const void *record,
                               struct out *out)
{
    struct perf_event_header header = record_header(record);
    struct record_trailer trailer;
    size_t start = out->length, body_end = header.size - sizeof trailer;
    memcpy(&trailer, (const char *)record + body_end, sizeof trailer);
    const struct recording_event *event = recording_event_by_id(&encoder->recording, trailer.id);
    if (!event || (header.type != PERF_RECORD_LOST_SAMPLES && header.type != PERF_RECORD_READ)) {
        event = encoder->host;
        trailer.id = event->ids.items[0];
    }
    out_bytes(out, record, body_end);
    if (header.type == PERF_RECORD_LOST || header.type == PERF_RECORD_THROTTLE ||
        header.type == PERF_RECORD_UNTHROTTLE)
        rename_event(encoder, header.type, out->data + start + sizeof header);

    uint64_t type = event->attr.base.sample_type;
    out_bytes(out, &trailer, offsetof(struct record_trailer, time));
    if (type & PERF_SAMPLE_TIME)
        put_u64(out, trailer.time);
    if (type & PERF_SAMPLE_CPU)
        put_u64(out, trailer.cpu);
    if (type & PERF_SAMPLE_IDENTIFIER)
        put_u64(out, trailer.id);
    record_set_size(out, start);
}
