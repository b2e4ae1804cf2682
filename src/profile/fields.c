#include "profile/fields.h"

#include "base/input/lacked_name.h"
#include "profile/sort_key.h"
#include "tracepoint/print.h"

/* Where one of the wanted fields is in one event. */
struct field_source {
    const struct tracepoint_field *field;
    struct trace_printer *printer; /* for the whole text */
    bool raw;
};

struct field_reader {
    size_t field_count, event_count;
    struct field_source sources[]; /* by event, then by field */
};

void field_names(const struct recording *recording, string_vec *names)
{
    VEC_FOREACH (event, &recording->events)
        for (size_t i = 0; (*event)->format && i < (*event)->format->fields.count; i++)
            if (!(*event)->format->fields.items[i].is_companion)
                VEC_PUSH(names, (*event)->format->fields.items[i].name);
}

static bool event_matches(const struct recording_event *event, const char *wanted)
{
    uint64_t number;
    if (*wanted == '%')
        return parse_u64(wanted + 1, &number) && number == event->index + 1;
    return strstr(event->name, wanted) || (event->tracepoint && strstr(event->tracepoint, wanted));
}

static const struct lacked_name lacking_keys[] = {
    {"socket", "cpu"},
    {"comm_nodigit", "comm"},
    {"addr", "symoff"},
    {"addr_from addr_to", "srcline_from and srcline_to"},
    {"dso_size", "dso or symbol_size"},
    {"transaction", "in_tx and abort"},
    {"simd", "sonde annotate"},
    {"type typeoff typecln", "symbol_daddr, or sonde c2c report"},
    {"weight1 weight2 weight3", "weight, ins_lat and retire_lat"},
    {"op cache dtlb", "mem and tlb"},
    {"ipc_lbr ipc_null", "cycles"},
    {"callchain_branch_predicted callchain_branch_abort callchain_branch_cycles",
     "mispredict, abort and cycles"},
    {"overhead_guest_sys overhead_guest_us", "overhead_sys and overhead_us"},
    {0},
};

static struct error *no_such_key(const struct recording *recording, const char *name)
{
    TRY(refuse_lacked_name(lacking_keys, "sort key", name));
    AUTO_VEC string_vec fields = {0};
    field_names(recording, &fields);
    struct nearest_name nearest = {.wanted = name};
    sort_keys_suggest(&nearest);
    VEC_FOREACH (field, &fields)
        nearest_offer(&nearest, *field);
    return nearest_hint(&nearest,
                        error_usage("'%s' is not a sort key that sonde supports, nor a field of a "
                                    "tracepoint in %s; see 'sonde report --help'",
                                    name, recording->name));
}

static struct error *find_sources(struct field_reader *reader, const struct recording *recording,
                                  const char *name, size_t index)
{
    AUTO_FREE char *copy = xstrdup(name);
    bool raw = text_ends_with(copy, "/raw"), found = false;
    copy[strlen(copy) - (raw ? strlen("/raw") : 0)] = '\0';
    char *dot = strrchr(copy, '.');
    if (dot)
        *dot = '\0';
    VEC_FOREACH (event, &recording->events) {
        const struct tracepoint_format *format = (*event)->format;
        if (!format || (dot && !event_matches(*event, copy)))
            continue;
        struct field_source *source =
            &reader->sources[(*event)->index * reader->field_count + index];
        if (text_equals(name, WHOLE_TRACE_FIELD))
            source->printer = trace_printer_create(format);
        else
            *source = (struct field_source){
                .field = tracepoint_field_find(format, dot ? dot + 1 : copy), .raw = raw};
        found |= source->field || source->printer;
    }
    return found ? NULL : no_such_key(recording, name);
}

struct error *field_reader_create(const struct recording *recording, const string_vec *names,
                                  struct field_reader **result)
{
    size_t count = names->count * recording->events.count;
    struct field_reader *reader = xcalloc(1, sizeof *reader + count * sizeof *reader->sources);
    *reader =
        (struct field_reader){.field_count = names->count, .event_count = recording->events.count};
    for (size_t i = 0; i < names->count; i++) {
        struct error *error = find_sources(reader, recording, names->items[i], i);
        if (error) {
            field_reader_destroy(reader);
            return error;
        }
    }
    *result = reader;
    return NULL;
}

void field_reader_destroy(struct field_reader *reader)
{
    for (size_t i = 0; i < reader->field_count * reader->event_count; i++)
        if (reader->sources[i].printer)
            trace_printer_destroy(reader->sources[i].printer);
    free(reader);
}

void field_reader_append(struct field_reader *reader, const struct sample *sample, struct out *out)
{
    const struct field_source *source =
        &reader->sources[sample->event->index * reader->field_count];
    for (size_t i = 0; i < reader->field_count; i++, source++) {
        out_char(out, source->field || source->printer ? 1 : 0);
        if (source->printer) {
            trace_printer_put(source->printer, out, sample_raw(sample), NULL);
        } else if (source->field && source->raw && !source->field->is_array &&
                   !source->field->is_dynamic) {
            out_string(out, "0x");
            out_hex(out, tracepoint_field_number(source->field, sample_raw(sample)), 0);
        } else if (source->field) {
            tracepoint_field_put(out, source->field, sample_raw(sample));
        }
        out_char(out, '\0');
    }
}
