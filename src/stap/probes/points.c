#include "stap/probes/points.h"

#include "base/clock.h"
#include "base/file.h"
#include "event/access.h"
#include "event/tracefs.h"
#include "probe/spec/pattern.h"

#include <inttypes.h>

#define SHORTEST_TIMER_NS (100 * NS_PER_US)
#define INPUT_CHECK_NS (20 * NS_PER_MS)

const char *const stap_point_forms[] = {"timer.s",
                                        "timer.ms",
                                        "timer.us",
                                        "timer.ns",
                                        "timer.hz",
                                        "timer.jiffies",
                                        "timer.ms.randomize",
                                        "timer.profile",
                                        "timer.profile.freq.hz",
                                        "perf.type.config",
                                        "perf.hw.cpu_cycles",
                                        "perf.sw.cpu_clock",
                                        "kernel.function",
                                        "kernel.function.call",
                                        "kernel.function.inline",
                                        "kernel.function.return",
                                        "kernel.function.label",
                                        "kernel.statement",
                                        "kernel.trace",
                                        "kernel.data.write",
                                        "kernel.data.rw",
                                        "module.function",
                                        "module.function.call",
                                        "module.function.inline",
                                        "module.function.return",
                                        "module.statement",
                                        "kprobe.function",
                                        "kprobe.function.return",
                                        "kprobe.module.function",
                                        "process.begin",
                                        "process.end",
                                        "process.thread.begin",
                                        "process.thread.end",
                                        "process.syscall",
                                        "process.syscall.return",
                                        "process.function",
                                        "process.function.call",
                                        "process.function.inline",
                                        "process.function.return",
                                        "process.statement",
                                        "process.mark",
                                        "process.provider.mark",
                                        "process.library.function",
                                        NULL};

static const struct stap_component *take(struct stap_point_reader *reader, const char *name,
                                         enum stap_type type)
{
    if (point_is_over(reader) || reader->next->type != type ||
        !text_equals(reader->next->name, name))
        return NULL;
    return reader->next++;
}

bool point_take(struct stap_point_reader *reader, const char *name)
{
    return take(reader, name, STAP_VOID);
}

bool point_take_string(struct stap_point_reader *reader, const char *name, const char **argument)
{
    const struct stap_component *component = take(reader, name, STAP_STRING);
    if (component)
        *argument = component->argument.string;
    return component;
}

bool point_take_number(struct stap_point_reader *reader, const char *name, int64_t *argument)
{
    const struct stap_component *component = take(reader, name, STAP_LONG);
    if (component)
        *argument = component->argument.number;
    return component;
}

struct error *point_add_site(struct stap_point_reader *reader, enum stap_origin_kind kind)
{
    reader->origin.kind = kind;
    if (point_is_over(reader))
        session_add_site(reader->session, &reader->origin, reader->sites);
    return NULL;
}

static struct error *resolve_profile(struct stap_point_reader *reader)
{
    int64_t frequency = (int64_t)(NS_PER_S / jiffy_ns());
    if (!point_take(reader, "tick") && point_take(reader, "freq") &&
        !point_take_number(reader, "hz", &frequency))
        return NULL;
    if (frequency < 1)
        return error_new("the frequency must be at least 1");
    if (reader->session->recording && point_is_over(reader))
        return recorded_samples(reader, NULL);
    reader->origin.event =
        arena_printf(&reader->session->arena, "perf.sw.cpu_clock.hz(%" PRId64 ")", frequency);
    return point_add_site(reader, ORIGIN_EVENT);
}

static struct error *resolve_timer(struct stap_point_reader *reader)
{
    if (point_take(reader, "profile"))
        return resolve_profile(reader);
    const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"s", NS_PER_S},     {"sec", NS_PER_S}, {"ms", NS_PER_MS}, {"msec", NS_PER_MS},
                 {"us", NS_PER_US},   {"ns", 1},         {"nsec", 1},       {"jiffies", jiffy_ns()},
                 {"usec", NS_PER_US}, {"hz", 0}};
    int64_t count = 0, jitter = 0;
    size_t unit = 0;
    while (unit < COUNT_OF(units) && !point_take_number(reader, units[unit].name, &count))
        unit++;
    if (unit == COUNT_OF(units))
        return NULL;
    uint64_t ns = units[unit].ns;
    if (ns)
        point_take_number(reader, "randomize", &jitter);
    if (count < 1 || (uint64_t)count > INT64_MAX / 4 / MAX(ns, 1))
        return error_new("the timer's interval is out of range");
    if (jitter < 0 || jitter >= count)
        return error_new("the argument of randomize must be less than the interval");
    reader->origin.period_ns = ns ? ns * (uint64_t)count : NS_PER_S / (uint64_t)count;
    reader->origin.period_ns = MAX(reader->origin.period_ns, SHORTEST_TIMER_NS);
    reader->origin.jitter_ns = ns * (uint64_t)jitter;
    return point_add_site(reader, ORIGIN_TIMER);
}

static struct error *add_event(struct stap_point_reader *reader, const struct event *event)
{
    struct stap_session *session = reader->session;
    if (session->recording)
        return recorded_samples(reader, &event->attr);
    struct event trial = *event;
    trial.attr.sample_period = reader->origin.counter ? 0 : INT32_MAX;
    int code = session->options->only_resolves ? 0 : event_try(&trial);
    if (open_failure_is_unsupported(code))
        return open_failure_explain(event->name, &event->attr, 0, code);
    reader->origin.event = arena_strdup(&session->arena, event->logical_name);
    reader->origin.kind = ORIGIN_EVENT;
    const struct stap_site_origin *origin =
        session_add_site(session, &reader->origin, reader->sites);
    if (origin->counter)
        VEC_PUSH(&session->counters, origin);
    return NULL;
}

/* The event parser knows these points, but for the parts that say whose hits are meant. */
static struct error *resolve_perf(struct stap_point_reader *reader)
{
    struct stap_site_origin *origin = &reader->origin;
    AUTO(out_deinit) struct out text = {0};
    out_string(&text, "perf");
    while (!point_is_over(reader)) {
        const char *program = NULL;
        if (point_take(reader, "process") || point_take_string(reader, "process", &program)) {
            origin->of_process = true;
            TRY(program ? process_find_program(reader->session, program, &origin->program) : NULL);
        } else if (!point_take_string(reader, "counter", &origin->counter)) {
            out_char(&text, '.');
            stap_point_print(&text, &(struct stap_point){reader->next++, 1});
        }
    }
    if (origin->counter)
        origin->counter = arena_strdup(&reader->session->arena, origin->counter);
    AUTO(event_list_deinit) struct event_list list = {0};
    TRY(event_list_parse(&list, out_peek(&text)));
    bool is_wildcard = strchr(out_peek(&text), '*');
    VEC_FOREACH (event, &list.events) {
        if (event->logical != event - list.events.items)
            continue;
        if (is_wildcard)
            origin->name = arena_strdup(&reader->session->arena, event->logical_name);
        struct error *error = add_event(reader, event);
        if (!is_wildcard)
            return error;
        error_free(error);
    }
    return NULL;
}

static struct error *no_tracepoint(struct stap_session *session, const char *pattern,
                                   const char *name)
{
    AUTO_VEC string_vec all = {0};
    error_free(tracepoints_match(session->tracefs, "*", "*", &session->arena, &all));
    struct nearest_name nearest = {.wanted = name};
    VEC_FOREACH (other, &all)
        nearest_offer(&nearest, strchr(*other, ':') + 1);
    return nearest_hint(&nearest, error_new("this kernel has no tracepoint '%s'", pattern));
}

static struct error *resolve_trace(struct stap_point_reader *reader, const char *pattern)
{
    struct stap_session *session = reader->session;
    const char *colon = strchr(pattern, ':'), *name = colon ? colon + 1 : pattern;
    const char *system =
        colon ? arena_copy(&session->arena, pattern, (size_t)(colon - pattern)) : "*";
    if (session->recording)
        return recorded_tracepoints(reader, system, name);
    TRY(session_tracefs(session));
    AUTO_VEC string_vec names = {0};
    TRY(tracepoints_match(session->tracefs, system, name, &session->arena, &names));
    size_t before = reader->sites->count;
    reader->origin.dispensable = glob_has_wildcard(pattern);
    VEC_FOREACH (found, &names) {
        /* These are tracefs's own events, and not tracepoints of the kernel's source. */
        bool is_made_up = text_after(*found, "syscalls:") || text_after(*found, "ftrace:") ||
                          text_after(*found, "sonde_");
        if (is_made_up && !colon && reader->origin.dispensable)
            continue;
        reader->origin.event = *found;
        reader->origin.name = arena_printf(&session->arena, "kernel.trace(\"%s\")", *found);
        TRY(point_add_site(reader, ORIGIN_TRACEPOINT));
    }
    return reader->sites->count > before ? NULL : no_tracepoint(session, pattern, name);
}

static struct error *resolve_data(struct stap_point_reader *reader, const char *symbol,
                                  int64_t address)
{
    int64_t length = 1;
    point_take_number(reader, "length", &length);
    bool only_writes = point_take(reader, "write");
    if ((!only_writes && !point_take(reader, "rw")) || !point_is_over(reader))
        return NULL;
    if (symbol && !(address = (int64_t)session_symbol(reader->session, symbol)))
        return error_new("the kernel has no symbol '%s', or hides its address", symbol);
    reader->origin.event = arena_printf(&reader->session->arena, "mem:0x%" PRIx64 "/%" PRId64 ":%s",
                                        address, length, only_writes ? "w" : "rw");
    AUTO(event_list_deinit) struct event_list list = {0};
    TRY(event_list_parse(&list, reader->origin.event));
    return reader->session->recording ? recorded_samples(reader, &list.events.items->attr)
                                      : point_add_site(reader, ORIGIN_EVENT);
}

static struct error *resolve_kernel(struct stap_point_reader *reader)
{
    const char *text = NULL;
    int64_t address = 0;
    if (point_take_string(reader, "trace", &text))
        return point_is_over(reader) ? resolve_trace(reader, text) : NULL;
    if (point_take_string(reader, "data", &text) || point_take_number(reader, "data", &address))
        return resolve_data(reader, text, address);
    return code_points_resolve(*reader, "kernel", NULL, NULL);
}

struct error *point_resolve_in_each(struct stap_point_reader *reader, const string_vec *files,
                                    const char *prefix, bool are_modules)
{
    AUTO_PTR(error_free) struct error *error = NULL;
    size_t before = reader->sites->count;
    VEC_FOREACH (file, files) {
        const char *whole = arena_printf(&reader->session->arena, "%s(\"%s\")", prefix, *file);
        error = error_first(error, code_points_resolve(*reader, whole, are_modules ? NULL : *file,
                                                       are_modules ? *file : NULL));
    }
    return reader->sites->count > before ? NULL : STEAL(error);
}

static struct error *resolve_module(struct stap_point_reader *reader, const char *prefix,
                                    const char *pattern)
{
    struct arena *arena = &reader->session->arena;
    AUTO_VEC string_vec modules = {0};
    AUTO_VEC string_vec lines = {0};
    if (glob_has_wildcard(pattern) && !reader->session->recording) {
        AUTO_FREE char *loaded = file_read_trimmed("/proc/modules");
        text_split(loaded ? loaded : "", "\n", arena, &lines);
    } else {
        VEC_PUSH(&modules, pattern);
    }
    VEC_FOREACH (line, &lines) {
        const char *name = arena_copy(arena, *line, strcspn(*line, " "));
        if (glob_matches(pattern, name))
            VEC_PUSH(&modules, name);
    }
    if (!modules.count)
        return error_new("no loaded module matches '%s'", pattern);
    return point_resolve_in_each(reader, &modules, prefix, true);
}

struct error *point_resolve_syscall(struct stap_point_reader *reader, const char *name)
{
    struct stap_site_origin *origin = &reader->origin;
    int64_t unused;
    origin->is_return = point_take(reader, "return");
    point_take_number(reader, "maxactive", &unused);
    origin->kind = ORIGIN_SYSCALL;
    origin->syscall = name ? 0 : ANY_SYSCALL;
    while (origin->syscall < SYSCALL_LIMIT &&
           !text_equals_nullable(name, syscall_name(origin->syscall)))
        origin->syscall++;
    if (!point_is_over(reader))
        return NULL;
    if (name && origin->syscall == ANY_SYSCALL)
        return error_new("this architecture has no system call '%s'", name);
    if (name && origin->is_return && text_after(name, "exit"))
        return error_new("%s never returns", name);
    if (name)
        origin->function = arena_printf(&reader->session->arena, "sys_%s", name);
    return reader->session->recording ? recorded_syscalls(reader, name)
                                      : point_add_site(reader, ORIGIN_SYSCALL);
}

static struct error *refuse_family(const char *name)
{
    static const char *const reasons[][2] = {
        {"procfs", "it needs a kernel module to make the file"},
        {"netfilter", "a hook needs a kernel module, and only netfilter.ip.* do without one"},
        {"nfs", "there is no tapset for them; probe kernel.trace(\"nfs:*\") instead"},
        {"nfsd", "there is no tapset for them; probe kernel.trace(\"nfsd:*\") instead"},
        {"sunrpc", "there is no tapset for them; probe kernel.trace(\"sunrpc:*\") instead"},
        {"scsi", "there is no tapset for them; probe kernel.trace(\"scsi:*\") instead"},
        {"ioscheduler", "there is no tapset for them; probe kernel.trace(\"block:*\") instead"},
        {"tcpmib", "there is no tapset for them; probe tcp.* or kernel.trace(\"tcp:*\") instead"},
        {"stap", "they are in SystemTap's own translator"},
        {"java", "it injects code into the JVM"},
        {"python2", "it injects code into the interpreter"},
        {"python3", "it injects code into the interpreter"}};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_equals(name, reasons[i][0]))
            return error_new("%s probes are not supported: %s", name, reasons[i][1]);
    return NULL;
}

struct error *points_resolve(struct stap_session *session, const struct stap_point *point,
                             stap_site_vec *sites)
{
    AUTO(out_deinit) struct out spelled = {0};
    stap_point_print(&spelled, point);
    struct stap_point_reader reader = {
        .session = session,
        .next = point->components,
        .end = point->components + point->count,
        .origin = {.name = arena_strdup(&session->arena, out_peek(&spelled))},
        .sites = sites};
    const char *text = NULL;
    int64_t pid = 0;
    if (point_take(&reader, "timer"))
        return resolve_timer(&reader);
    if (point_take(&reader, "__input")) {
        reader.origin.is_input = true;
        reader.origin.period_ns = INPUT_CHECK_NS;
        return point_add_site(&reader, ORIGIN_TIMER);
    }
    if (point_take(&reader, "perf"))
        return resolve_perf(&reader);
    if (point_take(&reader, "kernel"))
        return resolve_kernel(&reader);
    if (point_take(&reader, "__syscall") || point_take_string(&reader, "__syscall", &text))
        return point_resolve_syscall(&reader, text);
    if (point_take_string(&reader, "module", &text))
        return resolve_module(&reader, "module", text);
    if (point_take(&reader, "kprobe"))
        return point_take_string(&reader, "module", &text)
                   ? resolve_module(&reader, "kprobe.module", text)
                   : code_points_resolve(reader, "kprobe", NULL, NULL);
    if (point_take_number(&reader, "process", &pid)) {
        reader.origin.pid = (int32_t)pid;
        return pid > 0 && pid <= INT32_MAX ? process_points_resolve(&reader, NULL)
                                           : error_new("%" PRId64 " is no process id", pid);
    }
    if (point_take(&reader, "process") || point_take_string(&reader, "process", &text))
        return process_points_resolve(&reader, text);
    return refuse_family(point->components->name);
}
