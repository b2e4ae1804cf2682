#include "cli/input.h"

#include "base/file.h"
#include "base/input/heap.h"
#include "base/text.h"
#include "perfdata/core_kinds.h"
#include "perfdata/count_note.h"
#include "perfdata/reader.h"
#include "profile/health.h"
#include "profile/sampled_binaries.h"
#include "query/sample_predicate.h"
#include "view/script/dump.h"

#include <limits.h>
#include <strings.h>
#include <unistd.h>

enum {
    LARGEST_ID = 1 << 22 /* the kernel's limit on pids */
};

#define FILTER_OF(field, member)                                                                   \
    ((struct sample_filter *)(void *)((char *)(field)-offsetof(struct sample_filter, member)))

/* A comma between a template's or a function's brackets is part of the name. */
static size_t name_length(const char *text)
{
    size_t size = 0;
    for (int depth = 0; text[size] && (text[size] != ',' || depth > 0); size++)
        depth +=
            (text[size] == '<' || text[size] == '(') - (text[size] == '>' || text[size] == ')');
    return size;
}

static struct error *add_names(struct sample_filter *filter, string_vec *names, const char *text)
{
    for (size_t size; *text; text += size + (text[size] == ',')) {
        size = name_length(text);
        const char *name = text_trim(arena_copy(&filter->arena, text, size));
        const char *path = text_after(name, "file://");
        if (path) {
            AUTO_FREE char *lines = NULL;
            TRY(file_read(path, &lines, NULL));
            const char *unmarked = text_after(lines, "\xef\xbb\xbf");
            text_split(unmarked ? unmarked : lines, "\r\n", &filter->arena, names);
        } else if (*name) {
            VEC_PUSH(names, name);
        }
    }
    return names->count ? NULL : error_usage("expected names, or a file of them");
}

struct error *comms_parse(void *field, const char *text)
{
    return add_names(FILTER_OF(field, comms), field, text);
}

static struct error *parse_dsos(void *field, const char *text)
{
    return add_names(FILTER_OF(field, dsos), field, text);
}

static struct error *parse_symbols(void *field, const char *text)
{
    return add_names(FILTER_OF(field, symbols), field, text);
}

static struct error *parse_filter(void *filter, const char *text)
{
    return sample_predicate_add(filter, text);
}

struct error *id_list_option(void *field, const char *text)
{
    return parse_number_list(text, LARGEST_ID, field)
               ? NULL
               : error_usage("expected numbers up to %d, such as 1,4-6, not '%s'", LARGEST_ID,
                             text);
}

struct error *stack_depth_option(void *field, const char *text)
{
    uint64_t depth;
    if (!parse_u64(text, &depth) || depth == 0)
        return error_usage("expected a number of frames above 0, not '%s'", text);
    *(int *)field = (int)MIN(depth, INT_MAX);
    return NULL;
}

struct error *frames_parse(void *field, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    const char *word = text_trim(copy);
    for (enum frame_choice choice = 0; choice < FRAME_CHOICE_COUNT; choice++) {
        if (strcasecmp(word, frame_choice_name(choice)) == 0) {
            *(enum frame_choice *)field = choice;
            return NULL;
        }
    }
    return error_usage("expected source, native or all, not '%s'", text);
}

static void release_input(void *settings)
{
    struct input_settings *input = settings;
    sample_filter_deinit(&input->filter);
    VEC_FREE(&input->paths);
}

#define SETTINGS struct input_settings

static const struct option path_option[] = {
    {OPTION(STRINGS, 'i', "input", paths), "FILE",
     "the recording: perf.data by default, - for standard input"},
    {0},
};

static const struct option force_option[] = {
    {OPTION(FLAG, 'f', "force", force), NULL, "believe JIT maps that another user owns"},
    {0},
};

const struct option file_options[] = {
    {OPTION_GROUP, .group = path_option},
    {OPTION_GROUP, .group = force_option},
    {0},
};

/* They choose among the programs and libraries that perf needs and we do not. */
static const struct option helper_options[] = {
    {OPTION(STRING, 0, "objdump", helper), "PROGRAM"},
    {OPTION(STRING, 0, "addr2line", helper), "PROGRAM"},
    {OPTION(STRING, 0, "addr2line-style", helper), "STYLE"},
    {OPTION(STRING, 0, "unwind-style", helper), "STYLE"},
    {0},
};

const struct option name_options[] = {
    /* First, for live_input_options to leave out. */
    {OPTION_GROUP, .group = force_option},
    {OPTION(FLAG, 'q', "quiet", quiet), NULL, "print no warnings or comments"},
    {OPTION(COUNT, 'v', "verbose", profile.names.verbose), NULL,
     "say where binaries and debug files were sought"},
    {OPTION(STRING, 0, "symfs", profile.names.symfs), "DIR", "look for binaries under DIR"},
    {OPTION(STRING, 0, "kallsyms", profile.names.kallsyms), "FILE",
     "take the kernel's symbols from FILE"},
    {OPTION(STRING, 'k', "vmlinux", profile.names.vmlinux), "FILE", "the kernel's image"},
    {OPTION(FLAG, 0, "no-demangle", profile.names.no_demangle), NULL,
     "show C++ and Rust names as the linker sees them"},
    {OPTION(FLAG, 0, "debuginfod", profile.names.debuginfod), NULL,
     "fetch missing debug files from the servers in DEBUGINFOD_URLS"},
    {OPTION_GROUP, .group = helper_options},
    {0},
};

const struct option input_options[] = {
    {OPTION_GROUP, .group = path_option},
    {OPTION_GROUP, .group = name_options},
    {0},
};

const struct option dump_option[] = {
    {OPTION(FLAG, 'D', "dump-raw-trace", dump), NULL, "print every record, as bytes and as fields"},
    {0},
};

const struct option frames_option[] = {
    {OPTION(CUSTOM, 0, "frames", profile.names.frames), "KIND", FRAMES_HELP, .parse = frames_parse},
    {0},
};

const struct option stack_options[] = {
    {OPTION(CUSTOM, 0, "max-stack", profile.max_stack), "N",
     "keep only the innermost N frames of a stack", .parse = stack_depth_option},
    {OPTION_GROUP, .group = frames_option},
    {OPTION(FLAG, 0, "no-inline", profile.no_inline), NULL,
     "leave inlined functions out of stacks"},
    {OPTION(FLAG, 0, "full-source-path", profile.full_paths), NULL,
     "show source files with their folders"},
    {0},
};

static const struct option core_kind_option[] = {
    {OPTION(FLAG, 0, "no-merge", profile.split_cores), NULL,
     "on a hybrid CPU, show an event for each kind of core"},
    {0},
};

const struct option filter_options[] = {
    {OPTION(CUSTOM, 'c', "comms", filter.comms), "NAMES",
     "only these commands; file://PATH lists one per line", .parse = comms_parse},
    {OPTION(CUSTOM, 'd', "dsos", filter.dsos), "NAMES", "only these programs and libraries",
     .parse = parse_dsos},
    {OPTION(CUSTOM, 'S', "symbols", filter.symbols), "NAMES", "only these functions",
     .parse = parse_symbols},
    {OPTION(CUSTOM, 0, "pid", filter.pids), "PIDS", "only these processes",
     .parse = id_list_option},
    {OPTION(CUSTOM, 0, "tid", filter.tids), "TIDS", "only these threads", .parse = id_list_option},
    {OPTION(CUSTOM, 'C', "cpu", filter.cpus), "CPUS", "only these CPUs", .parse = id_list_option},
    {OPTION(STRING, 0, "time", filter.time), "RANGES",
     "only these times: START,END in seconds, or shares such as 10%/2 and 0%-10%"},
    {OPTION(CUSTOM, 0, "filter", filter), "EXPR",
     "only the samples that pass, by their fields and keys as in 'sonde trace'",
     .parse = parse_filter},
    {OPTION_GROUP, .group = core_kind_option},
    {.release = release_input},
};

const struct option live_input_options[] = {
    {OPTION(CUSTOM, 0, "comms", filter.comms), "NAMES", "only these commands",
     .parse = comms_parse},
    {OPTION(CUSTOM, 0, "dsos", filter.dsos), "NAMES", "only these programs and libraries",
     .parse = parse_dsos},
    {OPTION(CUSTOM, 0, "symbols", filter.symbols), "NAMES", "only these functions",
     .parse = parse_symbols},
    {OPTION_GROUP, .group = core_kind_option},
    {OPTION_GROUP, .group = name_options + 1},
    {.release = release_input},
};

const string_vec *input_paths(struct input_settings *input)
{
    struct stat status;
    if (!input->paths.count)
        VEC_PUSH(&input->paths,
                 fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data");
    return &input->paths;
}

struct error *input_path(struct input_settings *input, const char **path)
{
    if (input_paths(input)->count > 1)
        return error_usage("this reads one recording; give -i once");
    *path = input->paths.items[0];
    input->profile.names.force = input->force;
    return catalog_check_options(&input->profile.names);
}

struct error *input_open(struct input_settings *input, struct perfdata_reader **reader)
{
    const char *path = NULL;
    TRY(input_path(input, &path));
    return reader_open(path, reader);
}

void input_warn_of_caveat(const struct input_settings *input, const struct perfdata_reader *reader)
{
    if (reader_caveat(reader) && !input->quiet)
        notice("%s", reader_caveat(reader));
}

void input_warn_of_losses(struct perfdata_reader *reader, const struct pipeline_totals *totals)
{
    if (recording_has_counts(reader_source(reader)->recording)) {
        if (reader_caveat(reader))
            notice("%s", reader_caveat(reader));
        return;
    }
    /* No shares are shown, so no event is judged. */
    AUTO(health_deinit) struct profile_health health = {.all.sampled.samples = totals->samples};
    health_add_input(&health, &(struct profile_input){.recording = reader_source(reader)->recording,
                                                      .reader = reader,
                                                      .totals = *totals});
    health_warn(&health);
}

void input_prefetch(const struct input_settings *input, struct catalog *catalog)
{
    const struct catalog_options *names = &input->profile.names;
    struct catalog_options local = {.symfs = names->symfs, .kallsyms = names->kallsyms};
    for (size_t i = 0; names->debuginfod && i < input->paths.count; i++) {
        struct stat status;
        if (stat(input->paths.items[i], &status) != 0 || S_ISFIFO(status.st_mode))
            continue; /* it can be read only once */
        AUTO(sampled_binaries_deinit) struct sampled_binaries sampled = {0};
        error_free(
            sampled_binaries_read(&sampled, input->paths.items[i], &local, LOOK_UP_FUNCTIONS));
        VEC_FOREACH (each, &sampled.list)
            binary_debug_elf(catalog_get(catalog, binary_key(each->binary)));
    }
}

struct error *input_pass_begin(struct input_pass *pass, struct input_settings *input,
                               struct perfdata_reader *reader)
{
    heap_prepare_for_reading();
    pass->reader = reader;
    system_init(&pass->system, &input->profile.names, SAME_SYMBOL);
    pass->pipeline = (struct pipeline){.source = reader_source(reader), .system = &pass->system};
    TRY(sample_filter_prepare(&input->filter, pass->pipeline.source->recording));
    input_prefetch(input, pass->system.catalog);
    return NULL;
}

struct error *input_pass_end(struct input_pass *pass, const struct input_settings *input,
                             struct out *out, struct error *error)
{
    TRY(error_first(error, out_finish(out)));
    if (!input->quiet)
        input_warn_of_losses(pass->reader, &pass->pipeline.totals);
    return NULL;
}

void input_pass_deinit(struct input_pass *pass)
{
    if (!pass->reader)
        return;
    system_deinit(&pass->system);
    reader_close(pass->reader);
}

struct error *input_dump(struct input_settings *input, struct perfdata_reader *first,
                         struct invocation *invocation)
{
    AUTO_PTR(reader_close) struct perfdata_reader *held = first;
    input->profile.names.force = input->force;
    TRY(catalog_check_options(&input->profile.names));
    VEC_FOREACH (path, input_paths(input)) {
        struct perfdata_reader *reader = STEAL(held);
        if (!reader)
            TRY(reader_open(*path, &reader));
        AUTO(input_pass_deinit) struct input_pass pass = {0};
        TRY(input_pass_begin(&pass, input, reader));
        if (!invocation->pager.pid && !pass.pipeline.source->live)
            invocation->pager = pager_start();
        AUTO(dump_deinit) struct record_dump dump;
        dump_init(&dump, reader, &pass.pipeline, &input->filter);
        TRY(input_pass_end(&pass, input, &invocation->out, dump_write(&invocation->out, &dump)));
    }
    return NULL;
}

void input_expect_events(struct input_settings *input, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        input->profile.split_cores |= names[i] && event_name_has_core_kind(names[i]);
}

void input_collect_for_page(struct input_settings *input)
{
    input->profile.stacks = STACKS_BY_LINE;
    input->profile.functions_only = false;
    input->profile.waits = input->profile.timeline = input->profile.filter_early = true;
}

struct error *input_load_profile(struct input_settings *input, struct perfdata_reader *first,
                                 struct profile **profile)
{
    AUTO_PTR(reader_close) struct perfdata_reader *held = first;
    const string_vec *paths = input_paths(input);
    input->profile.filter = &input->filter;
    if (paths->count > 1 && input->profile.identity == SAME_SYMBOL)
        input->profile.identity = SAME_NAMES;
    input->profile.names.force = input->force;
    heap_prepare_for_reading();
    TRY(catalog_check_options(&input->profile.names));
    *profile = profile_create(&input->profile);
    input_prefetch(input, (*profile)->system.catalog);
    if (held)
        TRY(profile_add_reader(*profile, STEAL(held)));
    for (size_t i = first != NULL; i < paths->count; i++)
        TRY(profile_read(*profile, paths->items[i]));
    return NULL;
}

struct error *input_reload_profile(void *settings, enum frame_choice frames,
                                   struct profile **profile)
{
    struct input_settings *input = settings;
    VEC_FOREACH (path, &input->paths) {
        struct stat status;
        if (text_equals(*path, "-") || stat(*path, &status) != 0 || S_ISFIFO(status.st_mode))
            return error_new("the recording cannot be read again; give --frames %s",
                             frame_choice_name(frames));
    }
    enum frame_choice asked = input->profile.names.frames;
    input->profile.names.frames = frames;
    struct error *error = input_load_profile(input, NULL, profile);
    input->profile.names.frames = asked;
    if (error)
        profile_destroy(STEAL(*profile));
    return error;
}

void input_warn_of_health(const struct input_settings *input, const struct profile *profile,
                          struct health_scope scope)
{
    if (input->quiet)
        return;
    AUTO(health_deinit) struct profile_health health;
    health_init(&health, profile, scope);
    if (health.selection && !input->names_selection)
        notice("%s", health.selection);
    health_warn(&health);
}

struct error *input_choose_event(const struct input_settings *input, const struct profile *profile,
                                 const char *name, uint32_t *event)
{
    TRY(profile_choose_event(profile, name, event));
    input_warn_of_health(input, profile, (struct health_scope){.one_event = true, .event = *event});
    return NULL;
}

struct error *input_read_profile(struct input_settings *input, struct profile **profile)
{
    struct error *error = input_load_profile(input, NULL, profile);
    if (error) {
        profile_destroy(STEAL(*profile));
        return error;
    }
    input_warn_of_health(input, *profile, (struct health_scope){0});
    return NULL;
}
