#include "cli/probing.h"

#include "base/out.h"
#include "base/text.h"

#include <limits.h>

static struct error *parse_events(void *field, const char *text)
{
    struct capture_selection *selection = field;
    if (!selection->waiting.count && !strstr(text, "sdt_"))
        return event_list_parse(&selection->events, text);
    /* The event syntax would take the slashes of sdt_PROVIDER:NAME@PATH for parameters. */
    bool names_file = text_after(text, "sdt_") && strchr(text, '@');
    VEC_PUSH(&selection->waiting,
             (struct deferred_option){names_file ? DEFERRED_PROBE : DEFERRED_EVENTS, text});
    return NULL;
}

static struct error *parse_filter(void *field, const char *text)
{
    struct capture_selection *selection = field;
    if (!selection->waiting.count)
        return event_list_filter(&selection->events, text);
    VEC_PUSH(&selection->waiting, (struct deferred_option){DEFERRED_FILTER, text});
    return NULL;
}

static struct error *parse_probe(void *field, const char *text)
{
    struct capture_selection *selection = field;
    VEC_PUSH(&selection->waiting, (struct deferred_option){DEFERRED_PROBE, text});
    return NULL;
}

#define SETTINGS struct capture_selection
const struct option probing_options[] = {
    {OPTION_CUSTOM, 'e', "event", 0, "EVENTS", "the events to measure; see 'sonde list'",
     .parse = parse_events},
    {OPTION_CUSTOM, 0, "probe", 0, "PROBE",
     "measure a probe that lasts for this run; see 'sonde probe'", .parse = parse_probe},
    {OPTION_CUSTOM, 0, "filter", 0, "FILTER",
     "a filter for the tracepoints of the last -e or --probe", .parse = parse_filter},
    {OPTION(STRING, 0, "exec", probed_program), "PATH",
     "find probes and markers in this file, not in the target and its libraries"},
    {OPTION(STRING, 0, "module", probed_module), "NAME", "find probes in this kernel module"},
    {OPTION(INT, 0, "max-probes", max_probes), "N", "allow a probe N sites (default: 128)"},
    {0},
};

/* A list that is not well formed is reported when the target is made. */
static void add_tasks(const string_vec *lists, int_vec *tasks)
{
    VEC_FOREACH (list, lists) {
        AUTO(arena_deinit) struct arena arena = {0};
        AUTO_VEC string_vec words = {0};
        text_split(*list, ",", &arena, &words);
        uint64_t task;
        VEC_FOREACH (word, &words) {
            if (parse_u64(*word, &task) && task <= INT_MAX)
                VEC_PUSH(tasks, (int)task);
        }
    }
}

static struct error *add_probe(struct event_list *list, struct temporary_probes *probes,
                               const char *spec)
{
    AUTO_VEC temporary_event_vec events = {0};
    TRY(temporary_probes_add(probes, spec, &events));
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (event, &events) {
        out_printf(&text, "%s%s", text.length ? "," : "", event->tracepoint);
    }
    return event_list_parse(list, out_peek(&text));
}

static struct error *apply(struct capture_selection *selection, struct temporary_probes *probes,
                           const struct deferred_option *option)
{
    switch (option->kind) {
    case DEFERRED_EVENTS:
        return event_list_parse(&selection->events, option->text);
    case DEFERRED_FILTER:
        return event_list_filter(&selection->events, option->text);
    case DEFERRED_CGROUPS:
        return selection_add_cgroups(selection, option->text);
    default:
        return add_probe(&selection->events, probes, option->text);
    }
}

struct error *probing_start(struct capture_selection *selection, const char *command, bool quiet,
                            bool only_counts, struct temporary_probes **probes)
{
    struct event_list *list = &selection->events;
    struct probe_options options = {.exec = selection->probed_program,
                                    .module = selection->probed_module,
                                    .max_probes = MAX(selection->max_probes, 0),
                                    .quiet = quiet,
                                    .addresses_unused = only_counts};
    AUTO_VEC int_vec tasks = {0};
    add_tasks(&selection->pids, &tasks);
    if (selection->descendants)
        processes_add_descendants(&tasks);
    add_tasks(&selection->tids, &tasks);
    int *kept =
        tasks.count ? arena_copy(&list->arena, tasks.items, tasks.count * sizeof(int)) : NULL;
    *probes = temporary_probes_create(
        &options,
        &(struct probe_targets){.command = command, .pids = kept, .pid_count = tasks.count});
    if ((options.exec || options.module) && !selection->waiting.count)
        return error_usage("a program or a module to probe is given, and no --probe or marker");

    list->resolve_marker = temporary_probes_resolve_marker;
    list->marker_context = *probes;
    VEC_FOREACH (option, &selection->waiting) {
        TRY(apply(selection, *probes, option));
    }
    temporary_probes_name_events(*probes, list);
    return NULL;
}
