#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "stap/check/check.h"
#include "stap/probes/probes.h"
#include "stap/run/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PASS_PARSE = 1,
    PASS_CHECK = 2,
    PASS_RUN = 5
};

struct stap_settings {
    const char *script, *output, *listed, *listed_with_variables;
    string_vec more_scripts, includes, globals;
    int last_pass;
    bool unlimited_time, wants_version, ignored;
    string_vec ignored_modules;
    struct stap_platform platform;
    struct stap_options backend;
    struct stap_check_options check;
    struct stap_run_options run;
    string_vec limits;
};

static struct error *parse_timeout(void *field, const char *value)
{
    uint64_t *ns = field;
    return parse_duration(value, NS_PER_S, ns) && *ns
               ? NULL
               : error_usage("expected a time such as 10 or 500ms, not '%s'", value);
}

static struct error *parse_megabytes(void *field, const char *value)
{
    uint64_t *bytes = field;
    if (!parse_u64(value, bytes) || *bytes < 1 || *bytes > 4095)
        return error_usage("expected a number of megabytes from 1 to 4095, not '%s'", value);
    *bytes <<= 20;
    return NULL;
}

/* A second would silently take the place of the first. */
static struct error *parse_once(void *field, const char *value)
{
    const char **text = field;
    if (*text)
        return error_usage("it can be given only once");
    *text = value;
    return NULL;
}

static struct error *parse_target(void *field, const char *value)
{
    int *pid = field;
    uint64_t number;
    if (*pid)
        return error_usage("it can be given only once");
    if (!parse_u64(value, &number) || number < 1 || number > INT32_MAX)
        return error_usage("expected the id of a process, not '%s'", value);
    *pid = (int)number;
    return NULL;
}

static struct error *refuse_guru_mode(void *field, const char *value)
{
    return error_usage(
        "guru mode is not supported: a script cannot change the system that it watches");
}

#define SETTINGS struct stap_settings
static const struct option options[] = {
    {OPTION(CUSTOM, 'e', NULL, script), "SCRIPT", "run SCRIPT, instead of a file",
     .parse = parse_once},
    {OPTION(STRINGS, 'E', NULL, more_scripts), "SCRIPT", "run SCRIPT as well"},
    {OPTION(CUSTOM, 'c', NULL, backend.command), "COMMAND",
     "run COMMAND as the target, and end when it does", .parse = parse_once},
    {OPTION(CUSTOM, 'x', NULL, backend.pid), "PID",
     "take this process as the target, with its descendants", .parse = parse_target},
    {OPTION(FLAG, 0, "target-only", backend.target_only), NULL,
     "keep every probe to the target; the default without root"},
    {OPTION(STRING, 'i', "input", backend.recording), "FILE", "run the script over a recording"},
    {OPTION(CUSTOM, 'T', NULL, backend.timeout_ns), "SECONDS", "end after this time",
     .parse = parse_timeout},
    {OPTION(STRING, 'o', "output", output), "FILE", "print to FILE"},
    {OPTION(STRINGS, 'G', NULL, globals), "NAME=VALUE", "set a global of the script"},
    {OPTION(STRINGS, 'D', NULL, limits), "NAME=VALUE",
     "set a limit, such as MAXMAPENTRIES, MAXSTRINGLEN or MAXACTION"},
    {OPTION(STRINGS, 'I', NULL, includes), "DIRECTORY", "use the tapsets in DIRECTORY too"},
    {OPTION(CUSTOM, 'l', NULL, listed), "POINT", "list the probe points that match",
     .parse = parse_once},
    {OPTION(CUSTOM, 'L', NULL, listed_with_variables), "POINT", "list them with their variables",
     .parse = parse_once},
    {OPTION(INT, 'p', NULL, last_pass), "PASS",
     "stop after pass 1 and print the script, or after 2 and print its types and reads"},
    {OPTION(CUSTOM, 's', NULL, backend.buffer_bytes), "MEGABYTES",
     "the size of the buffer for hits", .parse = parse_megabytes},
    {OPTION(STRING, 0, "vmlinux", backend.vmlinux), "FILE",
     "the kernel's debug file; with -l, -L or -p2 it may be another kernel's"},
    {OPTION(FLAG, 'f', "force", backend.force), NULL,
     "place return probes that may harm the program, and skip sites that the kernel refuses"},
    {OPTION(COUNT, 'v', "verbose", backend.verbosity), NULL, "say what each pass did"},
    {OPTION(FLAG, 'w', NULL, check.quiet), NULL, "print no warnings"},
    {OPTION(FLAG, 'W', NULL, check.strict), NULL, "take warnings about the script as errors"},
    {OPTION(FLAG, 0, "skip-badvars", check.skips_bad_variables), NULL,
     "take context variables that do not exist, or cannot be read, as 0"},
    {OPTION(FLAG, 0, "suppress-handler-errors", run.suppresses_errors), NULL,
     "go on after errors and lost hits, and only count them"},
    {OPTION(FLAG, 0, "suppress-time-limits", unlimited_time), NULL,
     "let handlers loop without limit"},
    {OPTION(FLAG, 0, "no-global-var-display", run.hides_globals), NULL,
     "do not print the globals that nothing reads"},
    {OPTION(STRING, 0, "compatible", platform.version), "VERSION",
     "the value of systemtap_v in conditionals"},
    {OPTION(FLAG, 'V', "version", wants_version), NULL, "print sonde's version"},
    /* They ask for the symbols of more binaries, and those of all are always at hand. */
    {OPTION(STRINGS, 'd', NULL, ignored_modules), "BINARY",
     "accepted; stacks have the names of every binary anyway"},
    {OPTION(FLAG, 0, "ldd", ignored), NULL, "the same"},
    {OPTION(FLAG, 0, "all-modules", ignored), NULL, "the same"},
    {OPTION(CUSTOM, 'g', NULL, ignored), NULL, NULL, .parse = refuse_guru_mode},
    {0},
};

static struct error *read_script(const char *path, struct out *text)
{
    bool is_input = text_equals(path, "-");
    AUTO_CLOSE int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : 1;
    while (size > 0 && text->length <= STAP_LARGEST_SOURCE) {
        size = read(fd, out_reserve(text, 1 << 16), 1 << 16);
        text->length += (size_t)MAX(size, 0);
    }
    return size < 0 ? error_errno(errno, "cannot read the script %s", path) : NULL;
}

static struct error *add_script(struct stap_library *library, const char *name, const char *text,
                                size_t size)
{
    const struct stap_file *file;
    return stap_library_add(library, (struct stap_source){.name = name, .text = text, .size = size},
                            &file);
}

static const char *listed_point(const struct stap_settings *settings)
{
    return settings->listed_with_variables ? settings->listed_with_variables : settings->listed;
}

static struct error *parse_scripts(struct stap_settings *settings, char **arguments,
                                   struct stap_library *library)
{
    const char *name = "<input>", *listed = listed_point(settings);
    AUTO(out_deinit) struct out text = {0};
    if (listed) {
        out_printf(&text, "probe %s {}", listed);
    } else if (settings->script) {
        out_string(&text, settings->script);
    } else if (*arguments) {
        name = text_equals(*arguments, "-") ? name : *arguments;
        TRY(read_script(*arguments++, &text));
    } else {
        return error_usage("there is no script to run\nname a file, or give one with -e");
    }
    for (; *arguments; arguments++)
        VEC_PUSH(&library->syntax.arguments, *arguments);
    library->syntax.platform = settings->platform;
    VEC_FOREACH (directory, &settings->includes)
        TRY(stap_library_include(library, *directory));
    TRY(add_script(library, name, text.data, text.length));
    VEC_FOREACH (script, &settings->more_scripts)
        TRY(add_script(library, "<input>", *script, strlen(*script)));
    return NULL;
}

static struct error *settle_options(struct stap_settings *settings, char **command_line)
{
    struct stap_options *backend = &settings->backend;
    if (settings->last_pass != PASS_PARSE && settings->last_pass != PASS_CHECK &&
        settings->last_pass != PASS_RUN)
        return error_usage("-p takes 1, 2 or 5: there is no C to print, and no module to build");
    if (settings->listed && settings->listed_with_variables)
        return error_usage("-l cannot be combined with -L");
    if (backend->command && (backend->pid || backend->recording))
        return error_usage("-c cannot be combined with %s", backend->pid ? "-x" : "-i");
    if (settings->script && listed_point(settings))
        return error_usage("-l and -L take no script");
    struct stap_limits *limits = &settings->run.limits;
    *limits = stap_default_limits;
    VEC_FOREACH (setting, &settings->limits)
        TRY(error_context(stap_limits_set(limits, *setting), "-D"));
    if (settings->unlimited_time)
        limits->actions = limits->slow_actions = INT64_MAX;
    if (settings->run.suppresses_errors)
        limits->skipped = INT64_MAX;
    settings->run.skips_bad_variables = settings->check.skips_bad_variables;
    settings->run.quiet = settings->check.quiet;
    settings->check.lists = listed_point(settings);
    settings->check.only_points = settings->check.lists && !settings->listed_with_variables;
    backend->limits = *limits;
    backend->only_resolves = settings->check.lists || settings->last_pass != PASS_RUN;
    backend->command_line = command_line;
    return NULL;
}

static void tell_pass(const struct stap_settings *settings, uint64_t *start, const char *what)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (settings->backend.verbosity)
        notice("%s in %.1f ms", what, (double)(now - *start) / 1e6);
    *start = now;
}

static void backend_deinit(struct stap_backend *backend)
{
    if (backend->destroy)
        backend->destroy(backend->self);
}

static struct error *run_passes(struct stap_settings *settings, struct invocation *invocation)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    struct out *out = &invocation->out;
    AUTO(stap_program_deinit) struct stap_program program = {0};
    AUTO(stap_library_deinit) struct stap_library library;
    stap_library_init(&library, &program.arena);
    TRY(parse_scripts(settings, invocation->arguments, &library));
    tell_pass(settings, &start, "pass 1: parsed the script");
    if (settings->last_pass == PASS_PARSE) {
        TRY(out_open(out, settings->output));
        VEC_FOREACH (script, &library.scripts)
            stap_file_print(out, *script);
        return NULL;
    }
    AUTO(backend_deinit) struct stap_backend backend = {0};
    TRY(stap_backend_create(&settings->backend, &backend));
    TRY(stap_check(&library, &backend, &settings->check, &program));
    AUTO_PTR(stap_runtime_destroy) struct stap_runtime *runtime = NULL;
    if (!settings->check.lists) {
        TRY(stap_runtime_create(&program, &backend, &settings->run, out, &runtime));
        VEC_FOREACH (setting, &settings->globals)
            TRY(error_context(stap_runtime_set_global(runtime, *setting), "-G"));
    }
    tell_pass(settings, &start,
              arena_printf(&program.arena, "pass 2: checked %zu handlers and %zu globals",
                           program.instances.count, program.globals.count));
    TRY(out_open(out, settings->output));
    if (settings->check.lists) {
        stap_program_list(out, &program, &backend, !settings->check.only_points);
    } else if (settings->last_pass == PASS_CHECK) {
        stap_program_print(out, &program);
    } else {
        bool failed;
        TRY(stap_runtime_run(runtime, &failed));
        invocation->status = failed;
        tell_pass(settings, &start, "pass 5: ran");
    }
    return NULL;
}

static struct error *run(void *given, struct invocation *invocation)
{
    struct stap_settings *settings = given;
    if (settings->wants_version)
        return version_command.run(NULL, invocation);
    TRY(settle_options(settings, invocation->command_line));
    return run_passes(settings, invocation);
}

const struct command stap_command = {
    .name = "stap",
    .summary = "run a SystemTap script, without a compiler or a kernel module",
    .usage = "[OPTION...] FILE|-|-e SCRIPT [ARGUMENT...]",
    .description = "Runs a script in SystemTap's language, live or over a recording. The kernel "
                   "only copies what the "
                   "handlers read, and they run in sonde, one at a time and in the order of their "
                   "hits. The script sees "
                   "its arguments as $1 or @1, and so on. A link to sonde that is named stap runs "
                   "this command.",
    .examples = "# count the system calls of a command\n"
                "sonde stap --target-only -c 'ls /' -e 'global n probe syscall.* { n[name]++ }'\n"
                "# list the functions of a program that can be probed, with their variables\n"
                "sonde stap -L 'process(\"./app\").function(\"*\")'\n"
                "# run a script over a recording\n"
                "sonde stap -i perf.data script.stp\n",
    .options = options,
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct stap_settings),
    .defaults = &(struct stap_settings){.last_pass = PASS_RUN},
    .run = run,
};
