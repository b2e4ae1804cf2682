#include "probe/actions.h"

#include "base/terminal.h"
#include "base/text.h"
#include "probe/probe_cache.h"
#include "probe/resolver.h"
#include "probe/show.h"
#include "probe/tracefs/registry.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_VARIABLE_FILTER "!__k???tab_* & !__crc_*"

struct probe_run {
    const struct probe_request *request;
    struct probe_options options; /* for the probe at hand */
    struct probe_resolver resolver;
    struct probe_registry registry;
    definition_vec existing, definitions;
    struct out results, messages;
};

static void run_deinit(struct probe_run *run)
{
    out_deinit(&run->results);
    out_deinit(&run->messages);
    VEC_FREE(&run->existing);
    VEC_FREE(&run->definitions);
    registry_deinit(&run->registry);
    probe_resolver_deinit(&run->resolver);
}

static struct error *parse_filter(struct probe_run *run, const char *text,
                                  const struct name_filter **filter)
{
    *filter = NULL;
    return text && *text ? name_filter_parse(text, &run->resolver.arena, filter) : NULL;
}

static struct error *read_existing(struct probe_run *run)
{
    TRY(registry_init(&run->registry, run->options.quiet));
    return registry_read(&run->registry, &run->resolver.arena, &run->existing);
}

/* If no probe follows the last -x or -m, that is also for those that came before any. */
static struct error *resolve_all(struct probe_run *run, const requested_probe_vec *probes)
{
    const struct probe_options *last = &run->request->options;
    struct probe_options *now = &run->options;
    VEC_FOREACH (probe, probes) {
        bool takes_last = !VEC_LAST(probes).exec && !VEC_LAST(probes).module;
        const char *exec = takes_last ? last->exec : probe->exec,
                   *module = takes_last ? last->module : probe->module;
        if (exec != now->exec || module != now->module)
            run->resolver.named = NULL;
        now->exec = exec;
        now->module = module;
        TRY(probe_resolver_add(&run->resolver, probe->text, false, &run->definitions));
    }
    return NULL;
}

static void write_definitions(const definition_vec *definitions, const char *before,
                              struct out *out)
{
    VEC_FOREACH (definition, definitions) {
        AUTO(out_deinit) struct out line = {0};
        definition_write(definition, NULL, &line);
        out_string(out, before);
        out_text(out, out_peek(&line));
        out_char(out, '\n');
    }
}

static struct error *define(struct probe_run *run)
{
    TRY(resolve_all(run, &run->request->define));
    TRY(definitions_make_names_unique(&run->definitions, &run->existing,
                                      run->request->options.force, &run->resolver.arena));
    if (!run->request->bootconfig) {
        write_definitions(&run->definitions, "", &run->results);
        return NULL;
    }
    VEC_FOREACH (definition, &run->definitions) {
        if (definition->path)
            return error_usage("--bootconfig is for kernel probes, since the kernel sets up no "
                               "others while it boots");
    }
    definitions_write_bootconfig(&run->definitions, &run->results);
    return NULL;
}

static void report_added(struct probe_run *run)
{
    const definition_vec *definitions = &run->definitions;
    AUTO(out_deinit) struct out lines = {0};
    AUTO(out_deinit) struct out events = {0};
    size_t count = 0;
    VEC_FOREACH (definition, definitions) {
        if (!definition_starts_event(definitions, definition))
            continue;
        size_t sites = 0;
        VEC_FOREACH (other, definitions) {
            sites += definitions_share_event(definition, other);
        }
        show_event_line(definition, definition->description, &lines);
        if (sites > 1) {
            lines.length--;
            out_printf(&lines, " at %zu sites\n", sites);
        }
        out_printf(&events, "%s%s:%s", count++ ? "," : "", definition->group, definition->event);
    }
    out_printf(&run->messages, "%s new event%s:\n%s", run->request->dry_run ? "Would add" : "Added",
               count == 1 ? "" : "s", out_peek(&lines));
    if (!run->request->dry_run)
        out_printf(&run->messages,
                   "\nYou can now use %s in sonde and in perf, such as:\n\n\tsonde record -e %s -- "
                   "COMMAND\n\n",
                   count == 1 ? "it" : "them", out_peek(&events));
}

static struct error *save_added(struct probe_run *run)
{
    struct error *error = NULL;
    VEC_FOREACH (image, &run->resolver.images) {
        bool used = false;
        VEC_FOREACH (definition, &run->definitions) {
            used |= definition->path == (*image)->path;
        }
        if (used)
            error = error_first(error, probe_cache_add(*image, &run->definitions));
    }
    VEC_FOREACH (definition, &run->definitions) {
        if (error && definition_starts_event(&run->definitions, definition))
            error = error_first(error, registry_remove(&run->registry, definition));
    }
    return error;
}

static struct error *add(struct probe_run *run)
{
    const struct probe_request *request = run->request;
    VEC_FOREACH (definition, &run->definitions) {
        /* A tracepoint that is built into the kernel must not be hidden. */
        if (run->registry.tracefs && !(request->dry_run && request->remove.count) &&
            registry_has_event(&run->registry, definition))
            VEC_PUSH(&run->existing, *definition);
    }
    TRY(definitions_make_names_unique(&run->definitions, &run->existing, request->options.force,
                                      &run->resolver.arena));
    if (request->options.verbose) {
        write_definitions(&run->definitions, "Writing event: ", &run->messages);
        out_flush(&run->messages);
    }
    if (!request->dry_run)
        TRY(registry_add(&run->registry, &run->definitions));
    if (request->cache && !request->dry_run)
        TRY(save_added(run));
    report_added(run);
    return NULL;
}

static struct error *delete_saved(struct probe_run *run, const struct name_filter *filter,
                                  size_t *count)
{
    AUTO_VEC string_vec removed = {0};
    struct error *error =
        probe_cache_remove(filter, run->request->dry_run, &run->resolver.arena, &removed);
    VEC_FOREACH (spec, &removed) {
        out_printf(&run->messages,
                   "%s cached event: ", run->request->dry_run ? "Would remove" : "Removed");
        out_text(&run->messages, *spec);
        out_char(&run->messages, '\n');
    }
    *count = removed.count;
    return error;
}

static struct error *delete_live(struct probe_run *run, const struct name_filter *filter,
                                 size_t *count)
{
    struct error *error = NULL;
    AUTO_VEC definition_vec all = run->existing;
    run->existing = (definition_vec){0};
    VEC_FOREACH (definition, &all) {
        if (!event_filter_passes(filter, definition->group, definition->event)) {
            VEC_PUSH(&run->existing, *definition);
        } else if (definition_starts_event(&all, definition)) {
            struct error *stuck =
                run->request->dry_run ? NULL : registry_remove(&run->registry, definition);
            if (!stuck)
                out_printf(&run->messages, "%s event: %s:%s\n",
                           run->request->dry_run ? "Would remove" : "Removed", definition->group,
                           definition->event);
            error = error_first(error, stuck);
            ++*count;
        }
    }
    return error;
}

static struct error *remove_matching(struct probe_run *run)
{
    const struct probe_request *request = run->request;
    struct error *error = NULL;
    VEC_FOREACH (pattern, &request->remove) {
        const struct name_filter *filter;
        size_t count = 0;
        struct error *failure = name_filter_parse(*pattern, &run->resolver.arena, &filter);
        failure =
            failure ? failure : (request->cache ? delete_saved : delete_live)(run, filter, &count);
        /* Replacing a probe works whether or not it is there. */
        if (!failure && !count && !request->add.count)
            failure =
                error_new("no %s matches '%s'\n%s",
                          request->cache ? "probe in sonde's cache" : "probe", *pattern,
                          request->cache ? "--cache --list shows them; perf's cache is only read"
                                         : "--list shows them");
        error = error_first(error, failure);
    }
    return error;
}

static struct error *change(struct probe_run *run)
{
    const struct probe_request *request = run->request;
    VEC_FOREACH (pattern, &request->remove) {
        const struct name_filter *filter;
        TRY(name_filter_parse(*pattern, &run->resolver.arena, &filter));
    }
    /* Nothing is deleted for the sake of a probe that cannot be made. */
    TRY(resolve_all(run, &request->add));
    struct error *closed = request->add.count || !request->cache ? read_existing(run) : NULL;
    if (closed && request->dry_run && !request->remove.count)
        error_free(closed);
    else
        TRY(closed);
    TRY(remove_matching(run));
    return request->add.count ? add(run) : NULL;
}

static int compare_by_name(const void *a, const void *b)
{
    const struct probe_definition *x = a, *y = b;
    int order = strcmp(x->group, y->group);
    order = order ? order : strcmp(x->event, y->event);
    return order ? order : COMPARE(x->offset, y->offset);
}

static struct error *list(struct probe_run *run)
{
    const struct name_filter *filter;
    TRY(parse_filter(run, run->request->list, &filter));
    if (run->request->cache) {
        probe_cache_list(filter, &run->results);
        return NULL;
    }
    TRY(read_existing(run));
    VEC_FOREACH (definition, &run->existing) {
        if (event_filter_passes(filter, definition->group, definition->event))
            VEC_PUSH(&run->definitions, *definition);
    }
    VEC_SORT(&run->definitions, compare_by_name);
    show_probes(&run->request->options, &run->definitions, &run->results);
    return NULL;
}

static struct error *inspect(struct probe_run *run)
{
    const struct probe_request *request = run->request;
    const char *filter =
        request->functions && *request->functions ? request->functions : request->filter;
    struct variables_request variables = {.externs = request->externs, .ranges = request->ranges};
    TRY(parse_filter(run, filter || request->functions ? filter : DEFAULT_VARIABLE_FILTER,
                     &variables.filter));
    struct probe_image *image;
    TRY(probe_resolver_image(&run->resolver, &image));
    if (request->functions)
        show_functions(image, variables.filter, &run->results);
    if (request->line)
        TRY(show_lines(image, request->line, &run->results));
    VEC_FOREACH (point, &request->variables) {
        TRY(show_variables(image, *point, &variables, &run->results));
    }
    return NULL;
}

static struct error *check(const struct probe_request *request)
{
    const struct probe_options *options = &request->options;
    bool changes = request->add.count || request->remove.count;
    int actions = changes + !!request->define.count + !!request->variables.count + !!request->list +
                  !!request->functions + !!request->line;
    if (actions != 1)
        return error_usage("%s: give probes to add, or one of --del, --list, --line, --vars, "
                           "--funcs and --definition",
                           actions ? "too many actions" : "nothing to do");
    if (options->quiet && options->verbose)
        return error_usage("-v and -q cannot be used together");

    if (options->target_ns && !options->exec && !request->list && !request->remove.count)
        return error_usage("--target-ns needs the path of a program, after -x");
    if ((request->externs || request->ranges) && !request->variables.count)
        return error_usage("--externs and --range are only for --vars");
    if (request->bootconfig && !request->define.count)
        return error_usage("--bootconfig is only for --definition");
    if (request->filter && !request->functions && !request->variables.count)
        return error_usage("--filter is only for --vars and --funcs");
    if (request->cache && !changes && !request->list)
        return error_usage("--cache is only for --add, --list and --del");
    return NULL;
}

struct error *probe_request_run(struct probe_request *request)
{
    TRY(check(request));
    request->options.offline = !request->add.count;
    AUTO(run_deinit) struct probe_run run = {.request = request, .options = request->options};
    run.resolver.options = &run.options;
    if (!request->options.quiet)
        run.messages = out_to_fd(STDERR_FILENO);
    struct error *error = request->add.count || request->remove.count ? change(&run)
                          : request->define.count                     ? define(&run)
                          : request->list                             ? list(&run)
                                                                      : inspect(&run);
    if (!request->options.quiet)
        out_flush(&run.messages);
    AUTO(pager_deinit) struct pager pager = {0};
    if (!error && run.results.length && !request->define.count)
        pager = pager_start();
    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    out_move(&out, &run.results);
    return error_first(error, out_finish(&out));
}
