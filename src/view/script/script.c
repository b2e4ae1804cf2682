#include "view/script/script.h"

#include "base/parallel.h"
#include "base/text.h"
#include "profile/profile.h"
#include "tracepoint/print.h"
#include "view/cells.h"
#include "view/script/script_extras.h"
#include "view/script/script_json.h"

enum {
    COMM_WIDTH = 16,
    ID_WIDTH = 7,
    DATA_FIELDS = SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_INS_LAT | SHOW_RETIRE_LAT,
    LAST_FIELDS = SHOW_IREGS | SHOW_UREGS | SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF |
                  SHOW_PHYS_ADDR | SHOW_DATA_PAGE_SIZE | SHOW_CODE_PAGE_SIZE,
};

struct event_layout {
    uint32_t fields;
    bool with_stack;
    struct out name; /* padded */
    struct trace_printer *trace;
};

/* What comes before the time changes only with these. */
struct lead_key {
    const char *comm;
    const struct event_layout *layout;
    int32_t pid, tid, cpu, named_tid;
};

struct script_worker {
    struct frame_printer frames;
    struct lead_key lead_key;
    struct out lead, scratch;
} __attribute__((aligned(64)));

struct script {
    const struct script_options *options;
    const struct recording *recording;
    const struct recorded_system *system;
    struct out *out;
    struct event_layout *layouts;
    /* Only a serial run uses these. */
    uint64_t time_base;
    const struct recording_event *switch_on, *switch_off;
    bool switched_off;
    struct script_worker workers[MOST_WORKERS];
};

static void render_lead(struct out *out, const struct lead_key *key, const struct task *task)
{
    uint32_t fields = key->layout->fields;
    if (fields & SHOW_COMM) {
        char buffer[TASK_NAME_SIZE];
        out_text_padded(out, task_name(task, buffer), key->layout->with_stack ? 0 : COMM_WIDTH);
        out_char(out, ' ');
    }
    if (fields & (SHOW_PID | SHOW_TID))
        out_signed(out, fields & SHOW_PID ? key->pid : key->tid, ID_WIDTH);
    if (fields & SHOW_PID && fields & SHOW_TID) {
        out_char(out, '/');
        out_signed(out, key->tid, -ID_WIDTH);
    }
    out_string(out, fields & (SHOW_PID | SHOW_TID) ? " " : "");
    if (fields & SHOW_CPU && key->cpu >= 0) {
        out_char(out, '[');
        out_zero_padded(out, (uint64_t)key->cpu, 3);
        out_string(out, "] ");
    } else if (fields & SHOW_CPU) {
        out_printf(out, "[%03d] ", key->cpu);
    }
}

static uint64_t time_shown(struct script *script, uint64_t time)
{
    const struct script_options *options = script->options;
    if (time && (options->since_start || options->since_previous)) {
        uint64_t base = script->time_base ? script->time_base : time;
        script->time_base = options->since_previous ? time : base;
        time -= MIN(base, time);
    }
    return time;
}

static void put_time(struct script *script, struct out *out, uint64_t time)
{
    time = time_shown(script, time);
    if (script->options->nanoseconds)
        time_write(out, time, NS_PER_S, 9, 5);
    else
        time_write(out, time, NS_PER_S, 6, 5);
    out_string(out, ": ");
}

/* From the comm to the time. */
static void put_start(struct script *script, struct pipeline_worker *worker, struct lead_key key,
                      const void *record, uint64_t time)
{
    struct script_worker *own = &script->workers[worker->index];
    const struct task *task = resolver_task(worker->resolver);
    key.comm = task->comm;
    key.named_tid = task->tid;
    if (memcmp(&key, &own->lead_key, sizeof key) != 0) {
        own->lead_key = key;
        own->lead.length = 0;
        render_lead(&own->lead, &key, task);
    }
    out_bytes(worker->out, own->lead.data, own->lead.length);
    uint32_t fields = key.layout->fields;
    if (fields & SHOW_MISC)
        script_put_misc(worker->out, record_header(record).type, record_header(record).misc);
    if (fields & SHOW_TOD)
        script_put_time_of_day(worker->out, script->recording, time, script->options->nanoseconds);
    if (fields & SHOW_TIME)
        put_time(script, worker->out, time);
}

static struct script_object object_of(struct script *script, struct pipeline_worker *worker,
                                      const struct event_layout *layout, uint64_t time)
{
    struct script_worker *own = &script->workers[worker->index];
    return (struct script_object){.json = {.out = worker->out},
                                  .recording = script->recording,
                                  .resolver = worker->resolver,
                                  .frames = &own->frames,
                                  .scratch = &own->scratch,
                                  .fields = layout->fields,
                                  .with_stack = layout->with_stack,
                                  .time = time_shown(script, time)};
}

static const char *find_symbol(void *resolver, uint64_t address, uint64_t *offset)
{
    return resolver_symbol(resolver, address, offset);
}

static bool is_switched_off(struct script *script, const struct recording_event *event)
{
    if (event != (script->switched_off ? script->switch_on : script->switch_off))
        return script->switched_off;
    script->switched_off = !script->switched_off;
    return !script->options->show_switching;
}

static void put_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct script *script = context;
    const struct event_layout *layout = &script->layouts[sample->event->index];
    struct frame_printer *frames = &script->workers[worker->index].frames;
    struct sample_resolver *resolver = worker->resolver;
    struct out *out = worker->out;
    uint32_t fields = layout->fields;
    if (!sample_filter_passes(script->options->filter, sample, worker, frames->locations) ||
        is_switched_off(script, sample->event) || !fields)
        return;
    const char *cgroup =
        fields & SHOW_CGROUP ? history_cgroup(script->system->history, sample->cgroup) : NULL;
    if (script->options->json) {
        struct script_object object = object_of(script, worker, layout, sample->time);
        object.cgroup = cgroup;
        script_put_sample_json(&object, sample);
        return;
    }
    put_start(script, worker,
              (struct lead_key){.comm = NULL,
                                .layout = layout,
                                .pid = sample->pid,
                                .tid = sample->tid,
                                .cpu = sample->cpu},
              sample->record, sample->time);
    if (fields & SHOW_PERIOD) {
        out_unsigned(out, sample->period, 10);
        out_char(out, ' ');
    }
    out_bytes(out, layout->name.data, layout->name.length);
    if (layout->trace && sample->raw_size)
        trace_printer_put(layout->trace, out, sample_raw(sample),
                          &(struct trace_symbols){find_symbol, resolver});
    if (fields & DATA_FIELDS)
        script_put_data_fields(frames, out, resolver, sample, fields);
    if (fields & SHOW_CGROUP) {
        out_char(out, ' ');
        out_text(out, cgroup ? cgroup : "unknown");
    }
    if (layout->with_stack) {
        out_char(out, '\n');
        frame_put_stack(frames, out, resolver, fields);
    } else if (fields & SHOW_IP) {
        frame_put_leaf(frames, out, resolver, fields);
    }
    if (fields & LAST_FIELDS)
        script_put_last_fields(frames, out, resolver, sample, fields,
                               script->recording->origin.arch);
    out_char(out, '\n');
}

static void put_recorded(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    dump_sample(((struct script *)context)->options->dump, worker, sample);
}

static void put_record(void *context, struct pipeline_worker *worker, const struct sideband *record)
{
    struct script *script = context;
    if (script->options->dump)
        dump_other(script->options->dump, worker, record);
    if (!shows_record(&script->options->records, record->type) ||
        !record_passes(script->options->filter, worker, record))
        return;
    if (script->options->json) {
        const struct event_layout *layout =
            &script->layouts[record->event ? record->event->index : 0];
        struct script_object object = object_of(script, worker, layout, record->time);
        script_put_record_json(&object, record);
        return;
    }
    if (record->type != RECORD_FINISHED_ROUND) {
        struct lead_key key = {
            .comm = NULL, .layout = &script->layouts[0], .pid = record->pid, .tid = record->tid};
        if (record->event)
            key = (struct lead_key){.comm = NULL,
                                    .layout = &script->layouts[record->event->index],
                                    .pid = record->writer_pid,
                                    .tid = record->writer_tid,
                                    .cpu = record->cpu};
        put_start(script, worker, key, record->record, record->time);
    }
    script_put_record(worker->out, record);
}

/* Whoever watches a live recording should not wait for a buffer to fill. */
static struct error *flush(void *context, bool *stop)
{
    out_flush(((struct script *)context)->out);
    return NULL;
}

static struct error *find_event(const struct recording *recording, const char *name,
                                const struct recording_event **found)
{
    struct nearest_name nearest = {.wanted = name};
    if (!name)
        return NULL;
    VEC_FOREACH (event, &recording->events) {
        *found = *event;
        if (text_equals((*event)->name, name))
            return NULL;
        nearest_offer(&nearest, (*event)->name);
    }
    return nearest_hint(&nearest, error_new("%s has no event named '%s'", recording->name, name));
}

/* Returns the fields that any event shows. */
static uint32_t lay_out_events(struct script *script)
{
    const struct recording *recording = script->recording;
    size_t name_width = 0;
    uint32_t all_fields = 0;
    VEC_FOREACH (event, &recording->events)
        name_width = MAX(name_width, text_width((*event)->name));
    script->layouts = NEW_ARRAY(struct event_layout, recording->events.count);
    VEC_FOREACH (slot, &recording->events) {
        const struct recording_event *event = *slot;
        struct event_layout *layout = &script->layouts[event->index];
        bool has_stack = event_has_stacks(event) && !script->options->hide_stacks;
        layout->fields = script_fields_of(&script->options->fields, recording, event, has_stack,
                                          script->options->json ? SHOW_PID : 0);
        uint32_t code_fields = script->options->json ? JSON_STACK_FIELDS : SHOW_IP;
        layout->with_stack = has_stack && layout->fields & code_fields;
        if (layout->fields & SHOW_EVENT) {
            out_text_padded(&layout->name, event->name, (int)MIN(name_width, UINT8_MAX));
            out_string(&layout->name, ": ");
        }
        if (layout->fields & SHOW_TRACE && event->format && !script->options->json)
            layout->trace = trace_printer_create(event->format);
        all_fields |= layout->fields & (layout->fields & code_fields ? ~0U : ~(uint32_t)SHOW_SYM);
    }
    return all_fields;
}

static void script_deinit(struct script *script)
{
    for (size_t i = 0; script->layouts && i < script->recording->events.count; i++) {
        out_deinit(&script->layouts[i].name);
        if (script->layouts[i].trace)
            trace_printer_destroy(script->layouts[i].trace);
    }
    free(script->layouts);
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        frame_printer_deinit(&script->workers[i].frames);
        out_deinit(&script->workers[i].lead);
        out_deinit(&script->workers[i].scratch);
    }
}

struct error *script_write(struct out *out, struct pipeline *pipeline,
                           const struct script_options *options)
{
    const struct recording *recording = pipeline->source->recording;
    AUTO(script_deinit)
    struct script script = {
        .options = options, .recording = recording, .system = pipeline->system, .out = out};
    TRY(find_event(recording, options->switch_on, &script.switch_on));
    TRY(find_event(recording, options->switch_off, &script.switch_off));
    script.switched_off = script.switch_on;
    struct frame_style style = options->frames;
    style.syntax = options->json ? FRAMES_AS_JSON : FRAMES_AS_TEXT;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        script.workers[i].frames =
            (struct frame_printer){.locations = pipeline->system->locations, .style = &style};
    uint32_t fields = lay_out_events(&script);
    bool has_records = options->dump || shows_any_record(&options->records);
    return pipeline_run(pipeline, &(struct pipeline_sink){
                                      .order = options->as_stored ? ORDER_STREAM : ORDER_TIME,
                                      .serial = options->since_start || options->since_previous ||
                                                script.switch_on || script.switch_off,
                                      .wants_kernel_symbols = fields & SHOW_SYM,
                                      .out = out,
                                      .context = &script,
                                      .sample = put_sample,
                                      .recorded = options->dump ? put_recorded : NULL,
                                      .record = has_records ? put_record : NULL,
                                      .pause = flush,
                                  });
}
