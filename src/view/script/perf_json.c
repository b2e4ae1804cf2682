#include "view/script/perf_json.h"

#include "base/parallel.h"
#include "profile/profile.h"
#include "tracepoint/print.h"
#include "view/cells.h"
#include "view/script/frame_json.h"
#include "view/script/script_fields.h"

struct conversion {
    const struct sample_filter *filter;
    struct trace_printer **printers; /* by event; NULL but for tracepoints */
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
    put_feature(json, "perf-version", recording, FEATURE_VERSION);
    json_array(json, "cmdline");
    json_lines(json, "\n\t\t\t");
    struct cursor words = recording_feature(recording, FEATURE_CMDLINE);
    for (uint32_t left = cursor_u32(&words); left && !words.overrun; left--)
        json_string(json, NULL, feature_string(&words));
    end_on_line(json, "\n\t\t");
    end_on_line(json, "\n\t");
}

/* They are strings beside the sample's own members. One of the same name would hide that member
 * from most readers, and so gets a prefix. */
static void put_trace_fields(struct json *json, const struct sample *sample,
                             const struct trace_printer *printer, struct out *scratch)
{
    static const char *const taken[] = {"timestamp", "pid",       "tid", "cpu",
                                        "comm",      "callchain", NULL};
    VEC_FOREACH (field, &sample->event->format->fields) {
        if (field->is_companion)
            continue;
        scratch->length = 0;
        trace_printer_put_field(printer, scratch, field, sample_raw(sample));
        field_write_json(json, field->name, taken, text_value(out_peek(scratch)));
    }
}

static void put_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct conversion *conversion = context;
    struct conversion_worker *own = &conversion->workers[worker->index];
    if (!sample_filter_passes(conversion->filter, sample, worker, own->frames.locations))
        return;
    own->samples++;
    struct json json = {.out = worker->out, .style = JSON_SPACED};
    char buffer[TASK_NAME_SIZE];
    out_string(json.out, ",\n\t\t");
    json_object(&json, NULL);
    json_lines(&json, "\n\t\t\t");
    json_unsigned(&json, "timestamp", sample->time);
    json_signed(&json, "pid", sample->pid);
    json_signed(&json, "tid", sample->tid);
    if (sample->cpu >= 0)
        json_signed(&json, "cpu", sample->cpu);
    json_string(&json, "comm", task_name(resolver_task(worker->resolver), buffer));
    frames_put_json(&own->frames, &json, "callchain", worker->resolver, SHOW_IP | SHOW_SYM,
                    event_has_stacks(sample->event));
    end_on_line(&json, "\n\t\t\t");
    const struct trace_printer *printer = conversion->printers[sample->event->index];
    if (printer && sample->raw_size)
        put_trace_fields(&json, sample, printer, &own->scratch);
    end_on_line(&json, "\n\t\t");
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
    AUTO_FREE struct trace_printer **printers =
        NEW_ARRAY(struct trace_printer *, recording->events.count);
    VEC_FOREACH (event, &recording->events)
        if ((*event)->format)
            printers[(*event)->index] = trace_printer_create((*event)->format);
    struct conversion conversion = {.filter = options->filter, .printers = printers};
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
        if (printers[i])
            trace_printer_destroy(printers[i]);
    if (error)
        return error;
    end_on_line(&json, "\n\t");
    json_finish(&json, "\n");
    return NULL;
}
