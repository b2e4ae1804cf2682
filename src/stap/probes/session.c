#include "stap/probes/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "binary/kernel/running_kernel.h"
#include "capture/bpf/ebpf_object.h"
#include "event/tracefs.h"

#include <unistd.h>
#include <wordexp.h>

#define BTF_FOLDER "/sys/kernel/btf"

/* A plain command is run as it is, so that it is the target. Anything more is for the shell. */
static struct error *split_command(struct stap_session *session, const char *text)
{
    struct arena *arena = &session->arena;
    AUTO_VEC string_vec words = {0};
    wordexp_t expanded;
    if (wordexp(text, &expanded, WRDE_NOCMD) == 0) {
        for (size_t i = 0; i < expanded.we_wordc; i++)
            VEC_PUSH(&words, arena_strdup(arena, expanded.we_wordv[i]));
        wordfree(&expanded);
        if (!words.count)
            return error_usage("-c needs a command");
    }
    session->needs_shell =
        !words.count || strchr(words.items[0], '=') || !file_find_program(words.items[0], arena);
    if (session->needs_shell) {
        words.count = 0;
        VEC_PUSH(&words, "/bin/sh");
        VEC_PUSH(&words, "-c");
        VEC_PUSH(&words, text);
    }
    VEC_PUSH(&words, NULL);
    session->command = arena_copy(arena, (void *)words.items, words.count * sizeof *words.items);
    return NULL;
}

static struct error *open_recording(struct stap_session *session)
{
    TRY(reader_open(session->options->recording, &session->reader));
    const struct recording *recording = reader_source(session->reader)->recording;
    session->recording = recording;
    const struct recording_feature *described = &recording->features[FEATURE_SONDE_SYSCALLS];
    if (described->size)
        session->syscalls.recorded = arena_copy(&session->arena, described->data, described->size);
    struct cursor clocks = recording_feature(recording, FEATURE_CLOCK_DATA);
    (void)cursor_u64(&clocks); /* the version and the clock */
    uint64_t wall = cursor_u64(&clocks);
    session->scene.wall_offset = wall - cursor_u64(&clocks);
    session->scene.lacks_date = !wall;
    return NULL;
}

struct error *session_init(struct stap_session *session, const struct stap_options *options)
{
    *session = (struct stap_session){.options = options,
                                     .target_only = options->target_only || geteuid() != 0,
                                     .moment = {.kind = ORIGIN_MOMENT, .name = "begin or end"},
                                     .machine = {.long_size = sizeof(long)}};
    scene_init(&session->scene, !options->recording);
    session->scene.string_size = (size_t)options->limits.string_size;
    session->scene.most_frames = (size_t)options->limits.backtrace;
    if (options->recording && options->command)
        return error_usage("-i reads a recording, so there is no command for -c to run");
    if (options->command && options->pid)
        return error_usage("-c and -x each name the target; give one of them");
    if (options->recording && options->buffer_bytes)
        return error_usage("-s sizes the buffers of a live run, and -i reads a recording");
    if (options->command)
        TRY(split_command(session, options->command));
    return options->recording ? open_recording(session) : NULL;
}

void session_deinit(struct stap_session *session)
{
    scene_deinit(&session->scene);
    stap_input_deinit(&session->input);
    if (session->reader)
        reader_close(session->reader);
    VEC_FOREACH (image, &session->images)
        image_close(*image);
    VEC_FREE(&session->images);
    VEC_FREE(&session->counters);
    terms_deinit(&session->terms);
    map_deinit(&session->by_name);
    syscall_table_deinit(&session->syscalls);
    free(session->tracefs);
    error_free(session->no_ebpf);
    arena_deinit(&session->arena);
}

struct stap_site_origin *session_add_site(struct stap_session *session,
                                          const struct stap_site_origin *origin,
                                          stap_site_vec *sites)
{
    struct stap_site *site = ARENA_NEW(&session->arena, struct stap_site);
    *site = (struct stap_site){.kind = STAP_SITE_EVENT,
                               .name = origin->name,
                               .data = arena_copy(&session->arena, origin, sizeof *origin)};
    VEC_PUSH(sites, site);
    return site->data;
}

const struct error *session_lacks_ebpf(struct stap_session *session)
{
    if (!session->tried_ebpf && !session->options->only_resolves)
        session->no_ebpf = ebpf_check_permission();
    session->tried_ebpf = true;
    return session->no_ebpf;
}

struct error *session_tracefs(struct stap_session *session)
{
    return session->tracefs ? NULL : tracefs_locate(&session->tracefs);
}

static uint64_t name_key(char kind, const char *name)
{
    return hash_text(name ? name : "") + hash_u64((uint64_t)kind);
}

struct error *session_image(struct stap_session *session, const char *path, const char *module,
                            struct probe_image **image)
{
    uint64_t key = path ? name_key('p', path) : name_key('m', module);
    if ((*image = map_get_pointer(&session->by_name, key)))
        return NULL;
    struct probe_options *options = ARENA_NEW(&session->arena, struct probe_options);
    *options = (struct probe_options){
        .exec = path ? arena_strdup(&session->arena, path) : NULL,
        .module = module ? arena_strdup(&session->arena, module) : NULL,
        .vmlinux = session->options->vmlinux,
        .offline = !path && session->options->vmlinux && session->options->only_resolves,
        .force = session->options->force,
        .no_caveats = session->options->only_resolves && !session->options->verbosity};
    TRY(image_open(options, image));
    VEC_PUSH(&session->images, *image);
    map_set_pointer(&session->by_name, key, *image);
    return NULL;
}

struct probe_image *session_btf(struct stap_session *session, const char *module)
{
    static const struct probe_options options = {.quiet = true};
    struct probe_image *image = map_get_pointer(&session->by_name, name_key('b', module));
    if (image)
        return image;
    image = NEW(struct probe_image);
    *image = (struct probe_image){.options = &options,
                                  .kind = module ? IMAGE_MODULE : IMAGE_KERNEL,
                                  .arch = ARCH_HOST,
                                  .name = "the kernel",
                                  .module = module ? arena_strdup(&session->arena, module) : NULL,
                                  .running = true,
                                  .libdw_tried = true};
    VEC_PUSH(&session->images, image);
    map_set_pointer(&session->by_name, name_key('b', module), image);
    return image;
}

uint64_t session_symbol(struct stap_session *session, const char *name)
{
    uint64_t address = map_get(&session->by_name, name_key('s', name));
    if (!address && (address = kernel_symbol_address(name)))
        *map_at(&session->by_name, name_key('s', name)) = address;
    return address;
}

const struct tracepoint_format *origin_format(struct stap_session *session,
                                              struct stap_site_origin *origin)
{
    if (origin->recorded)
        return origin->recorded->format;
    if (origin->format || origin->kind != ORIGIN_TRACEPOINT)
        return origin->format;
    const char *colon = strchr(origin->event, ':');
    const char *system =
        arena_copy(&session->arena, origin->event, (size_t)(colon - origin->event));
    AUTO_FREE char *text =
        file_read_trimmed("%s/events/%s/%s/format", session->tracefs, system, colon + 1);
    if (text)
        origin->format = tracepoint_format_parse(system, text, &session->machine, &session->arena);
    return origin->format;
}

/* Each tracepoint has functions that take a pointer of the tracer's, and then its arguments. */
static bool find_arguments(struct probe_image *image, const char *name, ctype_member_vec *arguments)
{
    static const char *const prefixes[] = {"__traceiter_", "__probestub_", "__bpf_trace_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        struct function_prototype prototype = {0};
        AUTO_FREE char *function = xasprintf("%s%s", prefixes[i], name);
        bool found = btf_named_prototype(image, function, &prototype);
        for (size_t j = 1; j < prototype.parameters.count; j++)
            VEC_PUSH(arguments, prototype.parameters.items[j]);
        VEC_FREE(&prototype.parameters);
        if (found)
            return true;
    }
    return false;
}

struct probe_image *origin_arguments(struct stap_session *session,
                                     const struct stap_site_origin *origin,
                                     ctype_member_vec *arguments)
{
    if (origin->recorded || text_after(origin->event, "syscalls:"))
        return NULL;
    const char *name = strchr(origin->event, ':') + 1;
    if (find_arguments(session_btf(session, NULL), name, arguments))
        return session_btf(session, NULL);
    /* A module's tracepoints are in a system whose name begins like its own. */
    AUTO_VEC string_vec modules = {0};
    error_free(file_list(BTF_FOLDER, &session->arena, &modules));
    VEC_FOREACH (module, &modules)
        if (strncmp(*module, origin->event, 3) == 0 &&
            find_arguments(session_btf(session, *module), name, arguments))
            return session_btf(session, *module);
    return NULL;
}

uint64_t jiffy_ns(void)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return MAX(timespec_ns(resolution), NS_PER_MS);
}
