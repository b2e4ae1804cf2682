#include "probe/resolver.h"

#include "base/text.h"
#include "probe/probe_cache.h"
#include "probe/resolve.h"
#include "probe/sites/placement.h"
#include "probe/spec/function_name.h"
#include "probe/target_files.h"

#include <errno.h>

struct resolve_attempt {
    struct probe_resolver *resolver;
    struct probe_spec *spec;
    bool latency;
    definition_vec *definitions;
    VEC(struct probe_image *) tried;
    VEC(struct probe_image *) served;
    struct error *absent; /* why the first file that was tried did not do */
};

static void attempt_deinit(struct resolve_attempt *attempt)
{
    VEC_FREE(&attempt->tried);
    VEC_FREE(&attempt->served);
    error_free(attempt->absent);
}

void probe_resolver_deinit(struct probe_resolver *resolver)
{
    VEC_FOREACH (image, &resolver->images) {
        image_close(*image);
    }
    VEC_FREE(&resolver->images);
    arena_deinit(&resolver->arena);
}

struct error *probe_resolver_image(struct probe_resolver *resolver, struct probe_image **image)
{
    if (!resolver->named) {
        TRY(image_open(resolver->options, &resolver->named));
        VEC_PUSH(&resolver->images, resolver->named);
    }
    *image = resolver->named;
    return NULL;
}

static struct error *open_program(struct probe_resolver *resolver, const char *path,
                                  struct probe_image **image)
{
    struct stat status;
    VEC_FOREACH (known, &resolver->images) {
        const struct stat *other = (*known)->path ? &(*known)->elf->status : NULL;
        *image = *known;
        if (other && stat(path, &status) == 0 && same_inode(&status, other))
            return NULL;
    }
    TRY(image_open_program(resolver->options, path, image));
    VEC_PUSH(&resolver->images, *image);
    return NULL;
}

/* Sets `found` if the image has what the spec names, now or from an earlier subject. */
static struct error *try_image(struct resolve_attempt *attempt, struct probe_image *image,
                               bool *found)
{
    VEC_FOREACH (served, &attempt->served) {
        *found |= *served == image;
    }
    VEC_FOREACH (tried, &attempt->tried) {
        if (*tried == image)
            return NULL;
    }
    VEC_PUSH(&attempt->tried, image);
    struct error *error = (attempt->latency ? probe_resolve_latency : probe_resolve)(
        image, attempt->spec, attempt->definitions);
    if (error && error->code == ENOENT) {
        attempt->absent = error_first(attempt->absent, error);
        return NULL;
    }
    VEC_PUSH(&attempt->served, image);
    *found = true;
    return error;
}

static bool has_function_symbol(struct probe_image *image, const struct probe_point *point)
{
    struct name_query query =
        name_query_of(point->glob ? point->glob : point->name, point->glob, &image->arena);
    VEC_FOREACH (symbol, &image->symbols) {
        if (!symbol_is_code(symbol) || !name_query_may_match(&query, symbol->name))
            continue;
        struct function_name name = function_name_of(symbol->name, &image->arena);
        if (name_query_rank(&query, &name))
            return true;
    }
    return false;
}

/* Reading a library's debug information is slow, so those with a symbol of the name go first. */
static struct error *try_libraries(struct resolve_attempt *attempt, const char *const *paths,
                                   size_t count, bool *found)
{
    for (int thorough = 0; thorough < 2; thorough++) {
        for (size_t i = 0; i < count && !*found; i++) {
            struct probe_image *image;
            AUTO_PTR(error_free)
            struct error *unusable = open_program(attempt->resolver, paths[i], &image);
            if (!unusable && (thorough || has_function_symbol(image, &attempt->spec->point)))
                TRY(try_image(attempt, image, found));
        }
    }
    return NULL;
}

static struct error *try_program(struct resolve_attempt *attempt, const char *path, bool *found)
{
    struct probe_image *image;
    TRY(open_program(attempt->resolver, path, &image));
    return try_image(attempt, image, found);
}

static struct error *try_targets(struct resolve_attempt *attempt)
{
    const struct probe_targets *subjects = &attempt->resolver->subjects;
    struct arena *arena = &attempt->resolver->arena;
    for (size_t i = 0; i < subjects->pid_count; i++) {
        AUTO_VEC string_vec paths = {0};
        bool found = false;
        TRY(process_files(subjects->pids[i], arena, &paths));
        if (paths.count) {
            TRY(try_program(attempt, paths.items[0], &found));
            TRY(try_libraries(attempt, paths.items + 1, paths.count - 1, &found));
        }
    }
    if (subjects->pid_count || !subjects->command)
        return NULL;

    const char *program = command_program(subjects->command, arena);
    if (!program)
        return error_new("cannot find the command '%s' in PATH", subjects->command);
    AUTO_VEC string_vec libraries = {0};
    bool found = false;
    TRY(try_program(attempt, program, &found));
    if (!found)
        program_libraries(program, arena, &libraries);
    return try_libraries(attempt, libraries.items, libraries.count, &found);
}

/* A marker may name its file after an @, by path or by the start of its build-id. */
static struct error *try_cached_programs(struct resolve_attempt *attempt)
{
    const char *wanted = attempt->spec->point.source;
    bool found = false;
    if (wanted && strchr(wanted, '/'))
        return try_program(attempt, wanted, &found);
    AUTO_VEC string_vec paths = {0};
    probe_cache_programs(&attempt->spec->point, &attempt->resolver->arena, &paths);
    VEC_FOREACH (path, &paths) {
        struct probe_image *image;
        TRY(open_program(attempt->resolver, *path, &image));
        if (!wanted || text_after(build_id_text(&image->build_id).text, wanted))
            TRY(try_image(attempt, image, &found));
    }
    return NULL;
}

static struct error *search(struct resolve_attempt *attempt)
{
    struct probe_resolver *resolver = attempt->resolver;
    const struct probe_options *options = resolver->options;
    bool named = options->exec || options->module || options->vmlinux;
    bool has_subjects = !named && (resolver->subjects.command || resolver->subjects.pid_count);
    bool is_marker = attempt->spec->point.kind == POINT_NAMED;
    if (has_subjects && !(is_marker && attempt->spec->point.source))
        TRY(try_targets(attempt));
    size_t libraries = attempt->tried.count ? attempt->tried.count - 1 : 0;
    if (!attempt->served.count && is_marker && !named && !resolver->targets_only)
        TRY(try_cached_programs(attempt));

    bool kernel_too = has_subjects && resolver->may_try_kernel && !is_marker, found = false;
    if (!attempt->served.count && (!attempt->absent || kernel_too)) {
        struct probe_image *image;
        TRY(probe_resolver_image(resolver, &image));
        TRY(try_image(attempt, image, &found));
    }
    if (attempt->served.count)
        return NULL;
    if (!has_subjects)
        return STEAL(attempt->absent);
    const char *verb = libraries == 1 ? " was" : " were";
    return error_hint(
        STEAL(attempt->absent),
        "%zu librar%s%s searched too; for a library that is loaded later, give -x PATH", libraries,
        libraries == 1 ? "y" : "ies", kernel_too ? " and the kernel were" : verb);
}

struct error *probe_resolver_add(struct probe_resolver *resolver, const char *text, bool latency,
                                 definition_vec *definitions)
{
    AUTO(attempt_deinit)
    struct resolve_attempt attempt = {.resolver = resolver,
                                      .spec = ARENA_NEW(&resolver->arena, struct probe_spec),
                                      .latency = latency,
                                      .definitions = definitions};
    TRY((latency ? probe_spec_parse_call : probe_spec_parse)(text, &resolver->arena, attempt.spec));
    TRY(search(&attempt));
    uprobes_keep_order(definitions);
    return NULL;
}
