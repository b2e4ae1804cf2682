#include "base/text.h"
#include "cli/command.h"
#include "view/text/probe_text.h"

#include <unistd.h>

#define DEFAULT_VARIABLE_FILTER "!__k???tab_* & !__crc_*"

struct probe_settings {
    struct probe_request request;
    requested_probe_vec define;
    string_vec variables;
    const char *list;      /* a filter, or NULL if not asked for */
    const char *functions; /* likewise, and "" for the default */
    const char *line;
    const char *filter;
    bool bootconfig, externs, ranges;
};

static struct requested_probe asked(const struct probe_request *request, const char *text)
{
    return (struct requested_probe){
        .text = text, .exec = request->options.exec, .module = request->options.module};
}

static struct error *parse_add(void *field, const char *text)
{
    struct probe_request *request = field;
    VEC_PUSH(&request->add, asked(request, text));
    return NULL;
}

static struct error *parse_definition(void *untyped, const char *text)
{
    struct probe_settings *settings = untyped;
    VEC_PUSH(&settings->define, asked(&settings->request, text));
    return NULL;
}

static struct error *parse_exec(void *field, const char *path)
{
    struct probe_options *options = field;
    options->exec = path;
    options->module = NULL;
    return NULL;
}

static struct error *parse_module(void *field, const char *name)
{
    struct probe_options *options = field;
    options->exec = NULL;
    options->module = name;
    return NULL;
}

static void release(void *untyped)
{
    struct probe_settings *settings = untyped;
    VEC_FREE(&settings->request.add);
    VEC_FREE(&settings->define);
}

#define SETTINGS struct probe_settings

static const struct option options[] = {
    {OPTION(CUSTOM, 'a', "add", request), "PROBE",
     "add a probe; the same as giving it as an argument", .parse = parse_add},
    {OPTION(STRINGS, 'd', "del", request.remove), "[GROUP:]EVENT",
     "delete the probes that match a glob or a filter"},
    {OPTION(STRING, 'l', "list", list), "[GROUP:]EVENT",
     "list the probes, with their functions and lines", VALUE_IF_PRESENT, ""},
    {OPTION(STRING, 'L', "line", line), "RANGE", "show the source lines that can be probed"},
    {OPTION(STRINGS, 'V', "vars", variables), "POINT",
     "show the variables that can be read at a point"},
    {OPTION(FLAG, 0, "externs", externs), NULL, "with --vars, show globals too"},
    {OPTION(FLAG, 0, "range", ranges), NULL, "with --vars, show where each variable lives"},
    {OPTION(STRING, 'F', "funcs", functions), "FILTER", "show the functions that can be probed",
     VALUE_IF_PRESENT, ""},
    {OPTION_CUSTOM, 'D', "definition", 0, "PROBE",
     "print a probe's lines for tracefs, and add nothing", .parse = parse_definition},
    {OPTION(FLAG, 0, "bootconfig", bootconfig), NULL,
     "with --definition, print them as boot configuration"},
    {OPTION(STRING, 0, "filter", filter), "FILTER",
     "with --vars or --funcs, globs joined by ! & | and ( )"},
    {OPTION(FLAG, 0, "cache", request.cache), NULL,
     "also keep added probes in the cache; list or delete those there"},
    {OPTION(CUSTOM, 'x', "exec", request.options), "PATH",
     "put the probes that follow in this program or library", .parse = parse_exec},
    {OPTION(CUSTOM, 'm', "module", request.options), "NAME|PATH",
     "put them in this kernel module; by path, it need not be loaded", .parse = parse_module},
    {OPTION(STRING, 'k', "vmlinux", request.options.vmlinux), "PATH",
     "read the kernel's debug information from PATH"},
    {OPTION(STRING, 's', "source", request.options.source_root), "DIR",
     "look for source files under DIR"},
    {OPTION(STRING, 0, "symfs", request.options.symfs), "DIR", "look for debug files under DIR"},
    {OPTION(INT, 0, "target-ns", request.options.target_ns), "PID",
     "find the program in the mount namespace of PID"},
    {OPTION(FLAG, 0, "no-inlines", request.options.no_inlines), NULL,
     "leave out inlined copies of functions"},
    {OPTION(INT, 0, "max-probes", request.options.max_probes), "N",
     "allow a probe N sites (default: 128)"},
    {OPTION(FLAG, 'f', "force", request.options.force), NULL,
     "number a name that is taken, skip sites that the kernel refuses, and allow unsafe ones"},
    {OPTION(FLAG, 'n', "dry-run", request.dry_run), NULL, "add and delete nothing"},
    {OPTION(FLAG, 0, "no-demangle", request.options.no_demangle), NULL,
     "show a program's symbols as they are"},
    {OPTION(FLAG, 0, "demangle-kernel", request.options.demangle_kernel), NULL,
     "demangle the kernel's symbols"},
    {OPTION(COUNT, 'v', "verbose", request.options.verbose), NULL,
     "say where files are sought and what is written"},
    {OPTION(FLAG, 'q', "quiet", request.options.quiet), NULL, "print no notices"},
    {.release = release},
};

/* A file's path may stand for -x or -m. A source file's is followed by :LINE or ;PATTERN.
 */
static bool take_bare_path(struct probe_options *target, const char *word)
{
    if (target->exec || target->module || !word ||
        !(*word == '/' || text_after(word, "./") || text_after(word, "../")) ||
        (strpbrk(word, ":;") && access(word, F_OK) != 0))
        return false;
    *(text_ends_with(word, ".ko") || strstr(word, ".ko.") ? &target->module : &target->exec) = word;
    return true;
}

static struct error *check(const struct probe_settings *settings)
{
    const struct probe_request *request = &settings->request;
    bool changes = request->add.count || request->remove.count;
    int actions = changes + !!settings->define.count + !!settings->variables.count +
                  !!settings->list + !!settings->functions + !!settings->line;
    if (actions != 1)
        return error_usage("%s: give probes to add, or one of --del, --list, --line, --vars, "
                           "--funcs and --definition",
                           actions ? "too many actions" : "nothing to do");
    if (request->options.quiet && request->options.verbose)
        return error_usage("-v and -q cannot be used together");
    if (request->options.target_ns && !request->options.exec && !settings->list &&
        !request->remove.count)
        return error_usage("--target-ns needs the path of a program, after -x");
    if ((settings->externs || settings->ranges) && !settings->variables.count)
        return error_usage("--externs and --range are only for --vars");
    if (settings->bootconfig && !settings->define.count)
        return error_usage("--bootconfig is only for --definition");
    if (settings->filter && !settings->functions && !settings->variables.count)
        return error_usage("--filter is only for --vars and --funcs");
    if (request->cache && !changes && !settings->list)
        return error_usage("--cache is only for --add, --list and --del");
    return NULL;
}

static struct error *parse_filter(struct probe_run *run, const char *text,
                                  const struct name_filter **filter)
{
    *filter = NULL;
    return text && *text ? name_filter_parse(text, &run->resolver.arena, filter) : NULL;
}

static struct error *change(struct probe_run *run, struct out *messages)
{
    struct error *error = probe_run_prepare_change(run);
    probe_write_removed(messages, run);
    if (error || !run->request->add.count)
        return error;
    if (run->options.verbose) {
        probe_write_definitions(messages, &run->definitions, "Writing event: ");
        out_flush(messages);
    }
    TRY(probe_run_add(run));
    probe_write_added(messages, run);
    return NULL;
}

static struct error *define(const struct probe_settings *settings, struct probe_run *run,
                            struct out *out)
{
    TRY(probe_run_define(run, &settings->define));
    if (!settings->bootconfig) {
        probe_write_definitions(out, &run->definitions, "");
        return NULL;
    }
    VEC_FOREACH (definition, &run->definitions) {
        if (definition->path)
            return error_usage("--bootconfig is for kernel probes, since the kernel sets up no "
                               "others while it boots");
    }
    definitions_write_bootconfig(&run->definitions, out);
    return NULL;
}

static struct error *list(const struct probe_settings *settings, struct probe_run *run,
                          struct out *out)
{
    const struct name_filter *filter;
    TRY(parse_filter(run, settings->list, &filter));
    if (settings->request.cache) {
        AUTO_VEC cached_spec_vec specs = {0};
        probe_cache_list(filter, &run->resolver.arena, &specs);
        probe_write_cached(out, &specs);
        return NULL;
    }
    TRY(probe_run_list(run, filter));
    probe_write_list(out, &run->definitions);
    return NULL;
}

static struct error *inspect(const struct probe_settings *settings, struct probe_run *run,
                             struct out *out)
{
    const char *filter =
        settings->functions && *settings->functions ? settings->functions : settings->filter;
    struct variables_request variables = {.externs = settings->externs, .ranges = settings->ranges};
    TRY(parse_filter(run, filter || settings->functions ? filter : DEFAULT_VARIABLE_FILTER,
                     &variables.filter));
    struct probe_image *image;
    TRY(probe_resolver_image(&run->resolver, &image));
    if (settings->functions) {
        AUTO_VEC string_vec names = {0};
        list_functions(image, variables.filter, &names);
        probe_write_functions(out, &names);
    }
    if (settings->line) {
        AUTO_VEC listed_region_vec regions = {0};
        TRY(list_lines(image, settings->line, &regions));
        probe_write_lines(out, &regions);
    }
    VEC_FOREACH (spec, &settings->variables) {
        struct listed_point point;
        TRY(list_variables(image, *spec, &variables, &point));
        probe_write_variables(out, &point, settings->ranges);
    }
    return NULL;
}

static struct error *carry_out(const struct probe_settings *settings, struct invocation *invocation)
{
    const struct probe_request *request = &settings->request;
    AUTO(probe_run_deinit) struct probe_run run;
    probe_run_init(&run, request);
    if (request->add.count || request->remove.count) {
        AUTO(out_deinit)
        struct out messages = request->options.quiet ? (struct out){0} : out_to_fd(STDERR_FILENO);
        struct error *error = change(&run, &messages);
        out_flush(&messages);
        return error;
    }
    AUTO(out_deinit) struct out results = {0};
    struct error *error;
    if (settings->define.count)
        error = define(settings, &run, &results);
    else if (settings->list)
        error = list(settings, &run, &results);
    else
        error = inspect(settings, &run, &results);
    if (!error && results.length && !settings->define.count)
        invocation->pager = pager_start();
    out_move(&invocation->out, &results);
    return error_first(error, out_finish(&invocation->out));
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct probe_settings *settings = untyped;
    struct probe_request *request = &settings->request;
    if (request->options.max_probes <= 0)
        return error_usage("--max-probes must be at least 1");
    if (take_bare_path(&request->options, settings->functions))
        settings->functions = "";
    char **words =
        invocation->arguments + take_bare_path(&request->options, invocation->arguments[0]);

    /* As in perf, the words that are left make one probe. */
    AUTO(out_deinit) struct out spec = {0};
    for (; *words; words++)
        out_printf(&spec, "%s%s", spec.length ? " " : "", *words);
    if (spec.length)
        VEC_PUSH(&request->add, asked(request, out_peek(&spec)));

    /* Both of perf's layouts are always searched. */
    const char *symfs = request->options.symfs;
    bool has_layout =
        symfs && (text_ends_with(symfs, ",flat") || text_ends_with(symfs, ",hierarchy"));
    AUTO_FREE char *directory =
        has_layout ? xstrndup(symfs, (size_t)(strrchr(symfs, ',') - symfs)) : NULL;
    request->options.symfs = directory ? directory : symfs;
    TRY(check(settings));
    return carry_out(settings, invocation);
}

const struct command probe_command = {
    .name = "probe",
    .summary = "define tracepoints in the kernel, a module or a program",
    .usage = "[OPTION...] [PATH] [PROBE]",
    .description = "Adds, lists and deletes probes, and shows the functions, lines and variables "
                   "that can be probed. A probe is "
                   "an ordinary tracepoint, which stays until it is deleted. For one that lasts a "
                   "single run, see --probe of "
                   "trace, record and stat.\n\n"
                   "A PROBE is [[GROUP:]EVENT=]POINT [ARGUMENT...]. A POINT is FUNC[@SRC], alone "
                   "or with :LINE, +OFFSET, %return "
                   "or ;PATTERN; or SRC:LINE; or SRC;PATTERN; or %[PROVIDER:]MARKER. FUNC may have "
                   "wildcards, and may be a C++ or "
                   "Rust name as --funcs prints it.\n\n"
                   "An ARGUMENT is [NAME=]VALUE[:TYPE][@user]. A VALUE is a variable with any "
                   "->MEMBER, .MEMBER and [INDEX], or "
                   "$vars, $params, $retval, %REGISTER or @SYMBOL. A TYPE is u, s or x with an "
                   "optional 8, 16, 32 or 64, string, "
                   "ustring or bWIDTH@OFFSET/SIZE.\n\n"
                   "A RANGE is FUNC[@SRC] or SRC, with an optional :LINE, :LINE+COUNT or "
                   ":LINE-LINE. Lines of a function count "
                   "from its name.",
    .examples = "# the lines of a function that can be probed, and the variables at one\n"
                "sonde probe -x ./app -L handle\n"
                "sonde probe -x ./app -V handle:3\n"
                "# add a probe with two fields, record it and delete it\n"
                "sonde probe -x ./app 'handle:3 order->id order->name:string'\n"
                "sonde record -e probe_app:handle_L3 -- ./app\n"
                "sonde probe -d 'probe_app:*'\n"
                "# a kernel function's parameters need no debug package\n"
                "sonde probe 'vfs_read file->f_inode->i_ino'",
    .options = options,
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct probe_settings),
    .defaults = &(const struct probe_settings){.request.options.max_probes = DEFAULT_MAX_PROBES},
    .run = run,
};
