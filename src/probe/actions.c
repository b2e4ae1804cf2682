#include "probe/actions.h"

#include "probe/listing/listing.h"
#include "probe/probe_cache.h"

void probe_run_init(struct probe_run *run, const struct probe_request *request)
{
    *run = (struct probe_run){
        .request = request, .options = request->options, .resolver.options = &run->options};
    run->options.offline = !request->add.count;
}

void probe_run_deinit(struct probe_run *run)
{
    VEC_FREE(&run->removed);
    VEC_FREE(&run->existing);
    VEC_FREE(&run->definitions);
    registry_deinit(&run->registry);
    probe_resolver_deinit(&run->resolver);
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

static struct error *make_names_unique(struct probe_run *run)
{
    return definitions_make_names_unique(&run->definitions, &run->existing, run->options.force,
                                         &run->resolver.arena);
}

struct error *probe_run_define(struct probe_run *run, const requested_probe_vec *probes)
{
    TRY(resolve_all(run, probes));
    return make_names_unique(run);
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

struct error *probe_run_add(struct probe_run *run)
{
    if (run->request->dry_run)
        return NULL;
    TRY(registry_add(&run->registry, &run->definitions));
    return run->request->cache ? save_added(run) : NULL;
}

static struct error *delete_live(struct probe_run *run, const struct name_filter *filter)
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
                VEC_PUSH(&run->removed, arena_printf(&run->resolver.arena, "%s:%s",
                                                     definition->group, definition->event));
            error = error_first(error, stuck);
        }
    }
    return error;
}

static struct error *remove_matching(struct probe_run *run, const char *pattern)
{
    const struct probe_request *request = run->request;
    const struct name_filter *filter;
    size_t before = run->removed.count;
    TRY(name_filter_parse(pattern, &run->resolver.arena, &filter));
    TRY(request->cache
            ? probe_cache_remove(filter, request->dry_run, &run->resolver.arena, &run->removed)
            : delete_live(run, filter));
    /* Replacing a probe works whether or not it is there. */
    if (run->removed.count > before || request->add.count)
        return NULL;
    if (request->cache)
        return error_new("no probe in sonde's cache matches '%s'\n--cache --list shows them; "
                         "perf's cache is only read",
                         pattern);
    return error_new("no probe matches '%s'\n--list shows them", pattern);
}

struct error *probe_run_prepare_change(struct probe_run *run)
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
    struct error *error = NULL;
    VEC_FOREACH (pattern, &request->remove)
        error = error_first(error, remove_matching(run, *pattern));
    TRY(error);
    VEC_FOREACH (definition, &run->definitions) {
        /* A tracepoint that is built into the kernel must not be hidden. */
        if (run->registry.tracefs && !(request->dry_run && request->remove.count) &&
            registry_has_event(&run->registry, definition))
            VEC_PUSH(&run->existing, *definition);
    }
    return make_names_unique(run);
}

static int compare_by_name(const void *a, const void *b)
{
    const struct probe_definition *x = a, *y = b;
    int order = strcmp(x->group, y->group);
    order = order ? order : strcmp(x->event, y->event);
    return order ? order : COMPARE(x->offset, y->offset);
}

struct error *probe_run_list(struct probe_run *run, const struct name_filter *filter)
{
    TRY(read_existing(run));
    VEC_FOREACH (definition, &run->existing) {
        if (event_filter_passes(filter, definition->group, definition->event))
            VEC_PUSH(&run->definitions, *definition);
    }
    VEC_SORT(&run->definitions, compare_by_name);
    describe_probes(&run->options, &run->definitions, &run->resolver.arena);
    return NULL;
}
