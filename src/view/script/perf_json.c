#include "view/script/perf_json.h"

#include "base/parallel.h"
#include "profile/profile.h"
#include "tracepoint/print.h"
#include "view/cells.h"
#include "view/script/frame_json.h"
#include "view/script/script_fields.h"

#define MEMBER(key) "\n\t\t\t\"" key "\": "

struct converted_trace {
    struct trace_printer *printer;
    VEC(struct out) leads; /* what goes before each field's value */
};

struct conversion {
    const struct sample_filter *filter;
    struct converted_trace *traces; /* by event */
    struct conversion_worker {
        struct frame_printer frames;
        struct out scratch;
        uint64_t samples;
    } __attribute__((aligned(CACHE_LINE))) workers[MOST_WORKERS];
};

static void end_on_line(struct json *json, const char *line_break)
{
    out_string(json->out, line_break);
    json_end(json);
}

static void put_feature(struct json *json, const char *key, const struct recording *recording,
                        enum feature_id id)
{
    const char *text = recording_feature_string(recording, id);
    if (text || id != FEATURE_CPUDESC) /* the one that perf leaves out */
        json_string(json, key, text ? text : "");
}

static void put_headers(struct json *json, struct perfdata_reader *reader)
{
    const struct recording *recording = reader_source(reader)->recording;
    struct file_section data = reader_layout(reader)->header.data;
    struct tm parts = {0};
    gmtime_r(&(time_t){recording->origin.finished ? recording->origin.finished : time(NULL)},
             &parts);
    char date[64] = "";
    (void)strftime(date, sizeof date, "%FT%TZ", &parts);
    json_object(json, "headers");
    json_lines(json, "\n\t\t");
    json_unsigned(json, "header-version", 1);
    json_string(json, "captured-on", date);
    json_unsigned(json, "data-offset", data.offset);
    json_unsigned(json, "data-size", data.size);
    json_unsigned(json, "feat-offset", data.offset + data.size);
    put_feature(json, "hostname", recording, FEATURE_HOSTNAME);
    put_feature(json, "os-release", recording, FEATURE_OSRELEASE);
    put_feature(json, "arch", recording, FEATURE_ARCH);
    put_feature(json, "cpu-desc", recording, FEATURE_CPUDESC);
    put_feature(json, "cpuid", recording, FEATURE_CPUID);
    struct cursor cpus = recording_feature(recording, FEATURE_NRCPUS);
    uint32_t available = cursor_u32(&cpus);
    json_unsigned(json, "nrcpus-online", cursor_u32(&cpus));
    json_unsigned(json, "nrcpus-avail", available);
    struct cursor clock = recording_feature(recording, FEATURE_CLOCK_DATA);
    if (cursor_left(&clock)) {
        cursor_u32(&clock); /* the version */
        json_unsigned(json, "clockid", cursor_u32(&clock));
        uint64_t real_time = cursor_u64(&clock);
        json_unsigned(json, "clock-time", cursor_u64(&clock));
        json_unsigned(json, "real-time", real_time);
    }
    put_feature(json, "perf-version", recording, FEATURE_VERSION);
    json_array(json, "cmdline");
    json_lines(json, "\n\t\t\t");
    struct cursor words = recording_feature(recording, FEATURE_CMDLINE);
    for (uint32_t left = cursor_u32(&words); left && !words.overrun; left--)
        json_string(json, NULL, feature_string(&words));
    end_on_line(json, "\n\t\t");
    end_on_line(json, "\n\t");
}

/* The fields are strings beside the sample's own members. One of the same name would hide that
 * member from most readers, and so gets a prefix. */
static void trace_init(struct converted_trace *trace, const struct tracepoint_format *format)
{
    static const char *const taken[] = {"timestamp", "pid",       "tid", "cpu",
                                        "comm",      "callchain", NULL};
    trace->printer = trace_printer_create(format);
    VEC_FOREACH (field, &format->fields) {
        struct out lead = {0};
        out_string(&lead, ",\n\t\t\t");
        field_start_json(&(struct json){.out = &lead, .style = JSON_SPACED}, field->name, taken);
        VEC_PUSH(&trace->leads, lead);
    }
}

static void trace_deinit(struct converted_trace *trace)
{
    if (trace->printer)
        trace_printer_destroy(trace->printer);
    VEC_FOREACH (lead, &trace->leads)
        out_deinit(lead);
    VEC_FREE(&trace->leads);
}

static void put_trace_fields(struct out *out, const struct sample *sample,
                             const struct converted_trace *trace, struct out *scratch)
{
    for (size_t i = 0; i < trace->leads.count; i++) {
        const struct tracepoint_field *field = &sample->event->format->fields.items[i];
        if (field->is_companion)
            continue;
        scratch->length = 0;
        trace_printer_put_field(trace->printer, scratch, field, sample_raw(sample));
        out_bytes(out, trace->leads.items[i].data, trace->leads.items[i].length);
        out_json_string(out, out_peek(scratch));
    }
}

static void put_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct conversion *conversion = context;
    struct conversion_worker *own = &conversion->workers[worker->index];
    if (!sample_filter_passes(conversion->filter, sample, worker, own->frames.locations))
        return;
    own->samples++;
    /* The fixed keys are written as they are, since escaping them took a fifth of the time. */
    struct out *out = worker->out;
    char buffer[TASK_NAME_SIZE];
    out_string(out, ",\n\t\t{" MEMBER("timestamp"));
    out_unsigned(out, sample->time, 0);
    out_string(out, "," MEMBER("pid"));
    out_signed(out, sample->pid, 0);
    out_string(out, "," MEMBER("tid"));
    out_signed(out, sample->tid, 0);
    if (sample->cpu >= 0) {
        out_string(out, "," MEMBER("cpu"));
        out_signed(out, sample->cpu, 0);
    }
    out_string(out, "," MEMBER("comm"));
    out_json_string(out, task_name(resolver_task(worker->resolver), buffer));
    out_string(out, "," MEMBER("callchain"));
    frames_put_json(&own->frames, &(struct json){.out = out}, NULL, worker->resolver,
                    SHOW_IP | SHOW_SYM, event_has_stacks(sample->event));
    out_string(out, "\n\t\t\t]");
    if (sample->event->format && sample->raw_size)
        put_trace_fields(out, sample, &conversion->traces[sample->event->index], &own->scratch);
    out_string(out, "\n\t\t}");
}

struct error *perf_json_write(struct out *out, struct pipeline *pipeline,
                              const struct perf_json_options *options, uint64_t *samples)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_object(&json, NULL);
    json_lines(&json, "\n\t");
    json_unsigned(&json, "linux-perf-json-version", 1);
    put_headers(&json, options->reader);
    json_array(&json, "samples");

    struct frame_style style = {.syntax = FRAMES_AS_PERF_JSON,
                                .no_inline = true,
                                .max_stack = options->max_stack,
                                .stop = &(string_vec){0}};
    const struct recording *recording = pipeline->source->recording;
    AUTO_FREE struct converted_trace *traces =
        NEW_ARRAY(struct converted_trace, recording->events.count);
    VEC_FOREACH (event, &recording->events)
        if ((*event)->format)
            trace_init(&traces[(*event)->index], (*event)->format);
    struct conversion conversion = {.filter = options->filter, .traces = traces};
    for (size_t i = 0; i < MOST_WORKERS; i++)
        conversion.workers[i].frames =
            (struct frame_printer){.locations = pipeline->system->locations, .style = &style};
    struct error *error =
        pipeline_run(pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                       .wants_kernel_symbols = true,
                                                       .out = out,
                                                       .separator_size = 1,
                                                       .context = &conversion,
                                                       .sample = put_sample});
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        *samples += conversion.workers[i].samples;
        frame_printer_deinit(&conversion.workers[i].frames);
        out_deinit(&conversion.workers[i].scratch);
    }
    for (size_t i = 0; i < recording->events.count; i++)
        trace_deinit(&traces[i]);
    if (error)
        return error;
    end_on_line(&json, "\n\t");
    json_finish(&json, "\n");
    return NULL;
}
