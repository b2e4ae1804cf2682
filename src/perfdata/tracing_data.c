#include "perfdata/tracing_data.h"

#include "base/file.h"
#include "base/text.h"
#include "event/tracefs.h"
#include "perfdata/record_builder.h"

#include <inttypes.h>
#include <unistd.h>

static const char tracing_magic[] = "\x17\x08\x44tracing";

static struct cursor take_sized(struct cursor *data)
{
    return cursor_take(data, cursor_u64(data));
}

static void parse_formats(struct recording *recording, struct cursor *data, const char *system,
                          struct map *by_id)
{
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
        struct cursor stored = take_sized(data);
        AUTO_FREE char *text = xstrndup((const char *)stored.at, cursor_left(&stored));
        struct tracepoint_format *format =
            tracepoint_format_parse(system, text, recording->traced_machine, &recording->arena);
        if (format)
            map_set_pointer(by_id, format->id, format);
    }
}

/* Lines of `0xADDRESS : "TEXT"`, for fields that point at the kernel's constant strings. */
static void parse_kernel_strings(struct recording *recording, struct cursor list)
{
    AUTO_FREE char *text = xstrndup((const char *)list.at, cursor_left(&list));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *after;
        uint64_t address = strtoull(line, &after, 16);
        const char *quoted = text_after(after, " : \"");
        if (quoted && *quoted)
            map_set_pointer(&recording->traced_machine->strings, address,
                            arena_copy(&recording->arena, quoted, strlen(quoted) - 1));
    }
}

static struct error *parse_tracing_data(struct recording *recording, struct cursor data)
{
    const void *magic = cursor_bytes(&data, sizeof tracing_magic - 1);
    if (!magic || memcmp(magic, tracing_magic, sizeof tracing_magic - 1) != 0)
        return cursor_error(&data, "the tracepoint formats are damaged: their mark is missing");
    cursor_string(&data);
    data.swap = recording->traced_machine->big_endian = cursor_u8(&data);
    recording->traced_machine->long_size = cursor_u8(&data) == 4 ? 4 : 8;
    cursor_u32(&data);
    for (int header = 0; header < 2; header++) {
        cursor_string(&data);
        take_sized(&data);
    }
    AUTO(map_deinit) struct map by_id = {0};
    parse_formats(recording, &data, "ftrace", &by_id);
    for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--)
        parse_formats(recording, &data, cursor_string(&data), &by_id);
    cursor_take(&data, cursor_u32(&data));
    parse_kernel_strings(recording, cursor_take(&data, cursor_u32(&data)));
    VEC_FOREACH (slot, &recording->events) {
        struct recording_event *event = *slot;
        if (event->attr.base.type == PERF_TYPE_TRACEPOINT)
            event->format = map_get_pointer(&by_id, event->attr.base.config);
        if (event->format)
            event->tracepoint = event->format->name;
    }
    return cursor_check(&data, "the tracepoint formats");
}

struct error *recording_parse_formats(struct recording *recording)
{
    if (!recording->features[FEATURE_TRACING_DATA].data)
        return NULL;
    recording->traced_machine = ARENA_NEW(&recording->arena, struct tracepoint_machine);
    return parse_tracing_data(recording, recording_feature(recording, FEATURE_TRACING_DATA));
}

static struct error *put_file(struct out *out, size_t size_bytes, const char *tracefs,
                              const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", tracefs, name);
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct error *error = file_read(path, &text, &size);
    uint64_t stated = error ? 0 : size;
    out_bytes(out, &stated, size_bytes);
    out_bytes(out, text, stated);
    return error;
}

static bool names_tracepoint(const char *tracefs, const char *name, uint64_t id)
{
    uint64_t found = 0;
    AUTO_PTR(error_free)
    struct error *error = name && strchr(name, ':') ? tracepoint_id(tracefs, name, &found) : NULL;
    return !error && found && found == id;
}

/* Each tracepoint is a system of its own, which readers accept. */
static struct error *put_format(struct out *out, struct recording *recording, const char *tracefs,
                                const struct recording_event *event)
{
    uint64_t id = event->attr.base.config;
    const char *name = event->tracepoint ? event->tracepoint : event->name;
    if (!names_tracepoint(tracefs, name, id))
        name = tracepoint_with_id(tracefs, id, &recording->arena);
    if (!name)
        return error_new("this kernel has no tracepoint with the id %" PRIu64, id);
    int system = (int)strcspn(name, ":");
    out_printf(out, "%.*s%c", system, name, 0);
    put_u32(out, 1);
    AUTO_FREE char *path = xasprintf("events/%.*s/%s/format", system, name, name + system + 1);
    size_t start = out->length;
    TRY(put_file(out, sizeof(uint64_t), tracefs, path));
    if (event->notes) {
        out->length -= out->data[out->length - 1] == '\n';
        out_printf(out, "%s\n", event->notes);
        uint64_t size = out->length - start - sizeof size;
        memcpy(out->data + start, &size, sizeof size);
    }
    return NULL;
}

struct error *recording_load_formats(struct recording *recording)
{
    AUTO_VEC VEC(const struct recording_event *) distinct = {0};
    AUTO(map_deinit) struct map seen = {0};
    VEC_FOREACH (event, &recording->events)
        if ((*event)->attr.base.type == PERF_TYPE_TRACEPOINT &&
            !(*map_at(&seen, (*event)->attr.base.config))++)
            VEC_PUSH(&distinct, *event);
    if (!distinct.count || recording->traced_machine)
        return NULL;
    AUTO_FREE char *tracefs = NULL;
    TRY(tracefs_locate(&tracefs));

    AUTO(out_deinit) struct out out = {0};
    out_printf(&out, "%s0.6%c%c%c", tracing_magic, 0, 0, (int)sizeof(long));
    put_u32(&out, (uint32_t)getpagesize());
    out_bytes(&out, "header_page", sizeof "header_page");
    TRY(put_file(&out, sizeof(uint64_t), tracefs, "events/header_page"));
    out_bytes(&out, "header_event", sizeof "header_event");
    TRY(put_file(&out, sizeof(uint64_t), tracefs, "events/header_event"));
    put_u32(&out, 0); /* ftrace's own formats */
    put_u32(&out, (uint32_t)distinct.count);
    VEC_FOREACH (event, &distinct)
        TRY(put_format(&out, recording, tracefs, *event));
    put_u32(&out, 0); /* kernel symbols */
    error_free(put_file(&out, sizeof(uint32_t), tracefs, "printk_formats"));
    out_repeat(&out, 0, sizeof(uint64_t)); /* the names of other people's tasks */
    recording_set_feature(recording, FEATURE_TRACING_DATA, out.data, out.length);
    return recording_parse_formats(recording);
}
