#include "base/out.h"
#include "base/text.h"
#include "cli/command.h"
#include "probe/actions.h"

#include <unistd.h>

static struct requested_probe asked(const struct probe_request *request, const char *text)
{
    return (struct requested_probe){
        .text = text, .exec = request->options.exec, .module = request->options.module};
}

static struct error *parse_add(void *settings, const char *text)
{
    struct probe_request *request = settings;
    VEC_PUSH(&request->add, asked(request, text));
    return NULL;
}

static struct error *parse_definition(void *settings, const char *text)
{
    struct probe_request *request = settings;
    VEC_PUSH(&request->define, asked(request, text));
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

static void deinit(void *settings)
{
    struct probe_request *request = settings;
    VEC_FREE(&request->add);
    VEC_FREE(&request->define);
}

#define SETTINGS struct probe_request

static const struct option options[] = {
    {OPTION_CUSTOM, 'a', "add", 0, "PROBE", "add a probe; the same as giving it as an argument",
     .parse = parse_add},
    {OPTION(STRINGS, 'd', "del", remove), "[GROUP:]EVENT",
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
    {OPTION(FLAG, 0, "cache", cache), NULL,
     "also keep added probes in the cache; list or delete those there"},
    {OPTION(CUSTOM, 'x', "exec", options), "PATH",
     "put the probes that follow in this program or library", .parse = parse_exec},
    {OPTION(CUSTOM, 'm', "module", options), "NAME|PATH",
     "put them in this kernel module; by path, it need not be loaded", .parse = parse_module},
    {OPTION(STRING, 'k', "vmlinux", options.vmlinux), "PATH",
     "read the kernel's debug information from PATH"},
    {OPTION(STRING, 's', "source", options.source_root), "DIR", "look for source files under DIR"},
    {OPTION(STRING, 0, "symfs", options.symfs), "DIR", "look for debug files under DIR"},
    {OPTION(INT, 0, "target-ns", options.target_ns), "PID",
     "find the program in the mount namespace of PID"},
    {OPTION(FLAG, 0, "no-inlines", options.no_inlines), NULL,
     "leave out inlined copies of functions"},
    {OPTION(INT, 0, "max-probes", options.max_probes), "N", "allow a probe N sites (default: 128)"},
    {OPTION(FLAG, 'f', "force", options.force), NULL,
     "number a name that is taken, skip sites that the kernel refuses, and allow unsafe ones"},
    {OPTION(FLAG, 'n', "dry-run", dry_run), NULL, "add and delete nothing"},
    {OPTION(FLAG, 0, "no-demangle", options.no_demangle), NULL,
     "show a program's symbols as they are"},
    {OPTION(FLAG, 0, "demangle-kernel", options.demangle_kernel), NULL,
     "demangle the kernel's symbols"},
    {OPTION(COUNT, 'v', "verbose", options.verbose), NULL,
     "say where files are sought and what is written"},
    {OPTION(FLAG, 'q', "quiet", options.quiet), NULL, "print no notices"},
    {0},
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

static struct error *run(void *settings, struct invocation *invocation)
{
    struct probe_request *request = settings;
    if (request->options.max_probes <= 0)
        return error_usage("--max-probes must be at least 1");
    if (take_bare_path(&request->options, request->functions))
        request->functions = "";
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
    return probe_request_run(request);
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
    .settings_size = sizeof(struct probe_request),
    .defaults = &(const struct probe_request){.options.max_probes = DEFAULT_MAX_PROBES},
    .deinit = deinit,
    .run = run,
};
