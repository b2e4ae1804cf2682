#include "event/access.h"
#include "probe/spec/pattern.h"
#include "stap/probes/points.h"

#include <ctype.h>

#define RETURN_SUFFIX "__return"

enum {
    EVENTS_SHOWN = 12
};

/* `remedy` is what to record. */
static struct error *not_recorded(const struct stap_point_reader *reader, const char *remedy)
{
    const struct recording *recording = reader->session->recording;
    AUTO(out_deinit) struct out list = {0};
    for (size_t i = 0; i < MIN(recording->events.count, EVENTS_SHOWN + 1); i++)
        out_printf(&list, "%s%s", i ? ", " : "",
                   i < EVENTS_SHOWN ? recording->events.items[i]->name : "...");
    return error_new("%s has no such event: it has %s\nrecord it with '%s'", recording->name,
                     out_peek(&list), remedy);
}

/* After the system. A run's own probes have a group of no meaning, which the name leaves out. */
static const char *event_name(const struct recording_event *event)
{
    const char *colon = event->format ? strchr(event->format->name, ':') : NULL;
    return colon ? colon + 1 : NULL;
}

static bool is_in_system(const struct recording_event *event, const char *system)
{
    AUTO_FREE char *pattern = xasprintf("%s:*", system);
    return event_name(event) &&
           (glob_matches(pattern, event->format->name) || glob_matches(pattern, event->name));
}

static void add(struct stap_point_reader *reader, enum stap_origin_kind kind,
                const struct recording_event *event)
{
    reader->origin.kind = kind;
    reader->origin.recorded = event;
    reader->origin.event = event->format ? event->format->name : event->name;
    session_add_site(reader->session, &reader->origin, reader->sites);
}

struct error *recorded_tracepoints(struct stap_point_reader *reader, const char *system,
                                   const char *name)
{
    struct arena *arena = &reader->session->arena;
    size_t before = reader->sites->count;
    VEC_FOREACH (event, &reader->session->recording->events) {
        if (!is_in_system(*event, system) || !glob_matches(name, event_name(*event)))
            continue;
        reader->origin.name = arena_printf(arena, "kernel.trace(\"%s\")", (*event)->format->name);
        add(reader, ORIGIN_TRACEPOINT, *event);
    }
    return reader->sites->count > before
               ? NULL
               : not_recorded(reader, arena_printf(arena, "sonde record -e %s:%s", system, name));
}

bool recorded_is_syscall(const struct recording_event *event, bool exits)
{
    const char *name = event->format ? event->format->name : "";
    return (text_equals(name, exits ? "raw_syscalls:sys_exit" : "raw_syscalls:sys_enter") ||
            text_after(name, exits ? "syscalls:sys_exit_" : "syscalls:sys_enter_")) &&
           event->format->fields.count;
}

/* Some events have the name of the kernel's function, which is not that of the call. */
static bool holds_call(const struct recording_event *event, const char *call)
{
    const char *name = text_after(event->format->name, "syscalls:sys_");
    if (!name || !call)
        return true;
    name = strchr(name, '_') + 1;
    return text_equals(name, call) || text_equals_nullable(text_after(name, "new"), call) ||
           (text_equals(name, "sendfile64") && text_equals(call, "sendfile")) ||
           (text_equals(name, "umount") && text_equals(call, "umount2"));
}

struct error *recorded_syscalls(struct stap_point_reader *reader, const char *name)
{
    const struct recording *recording = reader->session->recording;
    if (recording->origin.arch != ARCH_HOST && recording->origin.arch != ARCH_OTHER &&
        reader->origin.syscall != ANY_SYSCALL)
        return error_new("%s is from another architecture, whose system calls have other numbers",
                         recording->name);
    VEC_FOREACH (event, &recording->events) {
        if (recorded_is_syscall(*event, reader->origin.is_return) && holds_call(*event, name)) {
            reader->origin.recorded_syscall = *event;
            session_add_site(reader->session, &reader->origin, reader->sites);
            return NULL;
        }
    }
    return not_recorded(reader, "sonde trace record");
}

static bool measures(const struct perf_event_attr *recorded, const struct perf_event_attr *wanted)
{
    bool is_generic = recorded->type == PERF_TYPE_HARDWARE || recorded->type == PERF_TYPE_HW_CACHE;
    uint64_t config = is_generic ? (uint32_t)recorded->config : recorded->config;
    if (!wanted)
        return attr_is_clock(recorded) ||
               (recorded->type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_CPU_CYCLES);
    return recorded->type == wanted->type &&
           config == (is_generic ? (uint32_t)wanted->config : wanted->config) &&
           (wanted->type != PERF_TYPE_BREAKPOINT || recorded->bp_addr == wanted->bp_addr);
}

struct error *recorded_samples(struct stap_point_reader *reader, const struct perf_event_attr *attr)
{
    if (reader->origin.counter)
        return error_new("@perf reads live counters, and a recording has none");
    /* A hybrid CPU has one event for each kind of core. */
    const struct perf_event_attr *first = attr;
    size_t before = reader->sites->count;
    VEC_FOREACH (event, &reader->session->recording->events) {
        if (!measures(&(*event)->attr.base, first))
            continue;
        first = &(*event)->attr.base;
        add(reader, ORIGIN_EVENT, *event);
    }
    return reader->sites->count > before
               ? NULL
               : not_recorded(reader, arena_printf(&reader->session->arena, "sonde record -e %s",
                                                   attr ? reader->origin.name : "cpu-clock"));
}

static const struct recording_event *entry_of(const struct recording *recording, const char *name)
{
    VEC_FOREACH (event, &recording->events)
        if (event_name(*event) && text_equals(event_name(*event), name))
            return *event;
    return NULL;
}

/* The group of a program's probes begins as its file's name does. */
static const char *group_pattern(struct arena *arena, const char *path)
{
    const char *name = path_basename(path);
    int size = 0;
    while (isalnum((unsigned char)name[size]))
        size++;
    return arena_printf(arena, "probe_%.*s*", size, name);
}

struct error *recorded_probes(struct stap_point_reader *reader, const char *prefix,
                              const char *path, const char *provider, const char *name)
{
    struct stap_site_origin *origin = &reader->origin;
    struct arena *arena = &reader->session->arena;
    const struct recording *recording = reader->session->recording;
    const char *system = origin->of_process ? group_pattern(arena, path ? path : "") : "probe";
    const char *ending = origin->is_return ? ".return" : "";
    if (provider)
        system = arena_printf(arena, "sdt_%s", provider);
    size_t before = reader->sites->count;
    VEC_FOREACH (event, &recording->events) {
        const char *own = event_name(*event);
        if (!is_in_system(*event, system) ||
            text_ends_with(own, RETURN_SUFFIX) != origin->is_return)
            continue;
        own = arena_copy(arena, own, strlen(own) - (origin->is_return ? strlen(RETURN_SUFFIX) : 0));
        if (!glob_matches(name, own))
            continue;
        origin->function = own;
        origin->recorded_entry = origin->is_return ? entry_of(recording, own) : NULL;
        origin->name = arena_printf(arena, "%s.%s(\"%s\")%s", prefix,
                                    provider ? "mark" : "function", own, ending);
        add(reader, ORIGIN_TRACEPOINT, *event);
    }
    return reader->sites->count > before
               ? NULL
               : not_recorded(reader,
                              arena_printf(arena, "sonde record --probe %s%s%s",
                                           provider ? "%" : "", name, *ending ? "%return" : ""));
}
