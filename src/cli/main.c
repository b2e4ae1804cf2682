#include "base/input/mapping.h"
#include "base/output/stall.h"
#include "base/text.h"
#include "capture/run_control.h"
#include "cli/global_options.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/overwriting.h"
#include "cli/unsupported.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

enum {
    STATUS_FAILURE = 1,
    STATUS_CLOSED_PIPE = 128 + SIGPIPE,
    STATUS_USAGE = 129 /* as in perf and git */
};

const struct command_row command_rows[] = {
#define COMMAND(name) {.command = &name##_command},
#define HEADING(text) {.heading = (text)},
#define BRIEF_HEADING(text) {.heading = (text), .brief = true},
#include "cli/commands.def"
#undef BRIEF_HEADING
#undef HEADING
#undef COMMAND
    {0},
};

const struct command *const all_commands[] = {
#define COMMAND(name) &name##_command,
#define HEADING(text)
#define BRIEF_HEADING(text)
#include "cli/commands.def"
#undef BRIEF_HEADING
#undef HEADING
#undef COMMAND
    NULL,
};

struct error *command_find(const char *name, const struct command **found)
{
    struct nearest_name nearest = {.wanted = name};
    for (const struct command *const *command = all_commands; *command; command++) {
        *found = *command;
        if (text_equals((*command)->name, name))
            return NULL;
        nearest_offer(&nearest, (*command)->name);
    }
    TRY(refuse_unsupported_command(name));
    return nearest_hint(&nearest,
                        error_usage("'%s' is not a sonde command; see 'sonde --help'", name));
}

static bool takes_value(const struct command *command, const char *word)
{
    AUTO_VEC option_vec options = {0};
    options_flatten(command, &options);
    VEC_FOREACH (option, &options)
        if (option->value && word[0] == '-' &&
            (word[1] == '-' ? text_equals_nullable(word + 2, option->name)
                            : word[1] && word[1] == option->letter && !word[2]))
            return true;
    return false;
}

/* Where the words name the subcommand, or NULL. perf takes 'sched -i FILE latency' too. */
static char **find_subcommand(const struct command *command, const struct command *sub,
                              char **words)
{
    const char *name = strchr(sub->name, ' ') + 1;
    if (command->arguments != ARGUMENTS_SUBCOMMAND)
        return *words && text_equals(name, *words) ? words : NULL;
    while (*words && **words == '-')
        words += words[1] && takes_value(sub, *words) ? 2 : 1;
    return *words && names_subcommand(*words, name) ? words : NULL;
}

const struct command *command_descend(const struct command *command, char ***words)
{
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++) {
        char **found = find_subcommand(command, *sub, *words);
        if (!found)
            continue;
        char *name = *found;
        memmove(*words + 1, *words, (size_t)(found - *words) * sizeof *found);
        *(*words)++ = name;
        return *sub;
    }
    return command;
}

static struct error *print_help(const struct command *command, struct invocation *invocation)
{
    invocation->pager = pager_start();
    if (command)
        help_command(&invocation->out, command);
    else
        help_overview(&invocation->out);
    return NULL;
}

static struct error *blame_config(struct error *error)
{
    return error_hint(error, "correct the file, or set PERF_CONFIG=/dev/null to do without it");
}

static struct error *start(const struct command *command, void *settings,
                           const struct config *config, struct invocation *invocation)
{
    struct global_options *globals = &invocation->globals;
    TRY(blame_config(global_options_configure(globals, config, command)));
    TRY(refuse_overwriting_inputs(command, settings, invocation));
    if (globals->paginate && command->arguments == ARGUMENTS_COMMAND && invocation->argument_count)
        return error_usage("--paginate cannot share the terminal with what sonde %s runs\n"
                           "the nearest is: a pipe into the pager",
                           command->name);
    if (globals->paginate)
        globals->pager = pager_start();
    return command->run(settings, invocation);
}

struct error *run_command(const struct command *command, char **arguments,
                          struct invocation *invocation)
{
    /* A damaged file stands in the way of neither these nor --help. */
    bool is_configured = command != &config_command && command != &complete_command &&
                         command != &manual_command && command != &version_command;
    AUTO(config_deinit) struct config config = {0};
    AUTO_PTR(error_free)
    struct error *damage = is_configured ? config_read(&config, CONFIG_ALL) : NULL;
    struct option_context context = {damage ? NULL : &config, invocation->globals.verbosity};
    AUTO_FREE void *settings = options_default_settings(command);
    bool wants_help = false;
    struct error *error =
        options_parse(command, arguments, &context, settings, invocation, &wants_help);
    AUTO_FREE char **parsed = invocation->arguments;
    if (error && error->usage)
        error = error_hint(error, "see 'sonde %s --help'", command->name);
    else if (!error && wants_help)
        error = print_help(command, invocation);
    else if (error || damage)
        error = blame_config(error ? error : STEAL(damage));
    else
        error = start(command, settings, &config, invocation);
    options_release(command, settings);
    return error;
}

static struct error *dispatch(char **arguments, struct invocation *invocation)
{
    struct global_options *globals = &invocation->globals;
    TRY(global_options_parse(globals, &arguments));
    if (global_options_list(globals, &invocation->out))
        return NULL;
    const char *name = *arguments;
    const struct command *command = NULL;
    if (!name || text_equals(name, "help") || text_equals(name, "--help") ||
        text_equals(name, "-h")) {
        if (name && arguments[1]) {
            TRY(command_find(arguments[1], &command));
            arguments += 2;
            command = command_descend(command, &arguments);
        }
        invocation->status = name ? 0 : STATUS_USAGE;
        return print_help(command, invocation);
    }
    if (text_equals(name, "--version") || text_equals(name, "-v"))
        name = "version";
    TRY(command_find(arguments == invocation->command_line ? path_basename(name) : name, &command));
    arguments++;
    command = command_descend(command, &arguments);
    if (command->as_perf && text_equals(path_basename(*invocation->command_line), "perf"))
        command = command->as_perf;
    return run_command(command, arguments, invocation);
}

/* An output must not get the number of a closed stream, and with it our messages. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_PATH | O_CLOEXEC) < 0)
            return;
}

static int report_failure(struct error *error)
{
    /* The reader has left. Where SIGPIPE is ignored, end as quietly as it would have ended us. */
    if (error->code == EPIPE)
        return STATUS_CLOSED_PIPE;
    if (error->code == ECANCELED && stall_watch_signal()) {
        notice("%s\nits reader had stalled when SIG%s came, so the output is incomplete",
               error->message, sigabbrev_np(stall_watch_signal()));
        exit_if_interrupted(STATUS_SIGNAL_BASE + stall_watch_signal());
        return STATUS_SIGNAL_BASE + stall_watch_signal();
    }
    notice("%s", error->message);
    return error->usage ? STATUS_USAGE : STATUS_FAILURE;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    signal_only_interrupts(SIGXFSZ); /* so the write fails, and is reported */
    /* Names are UTF-8 and numbers have a decimal point, whatever the user's locale. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    /* A link that is named after SystemTap's command is that command. */
    int skipped = argc > 0 && !text_equals(path_basename(argv[0]), stap_command.name);
    struct invocation invocation = {.command_line = argv, .out = out_to_fd(STDOUT_FILENO)};
    AUTO_PTR(error_free) struct error *error = dispatch(argv + skipped, &invocation);
    error = error_first(mappings_check(), error); /* which may well have caused the other */
    if (!error)
        error = out_finish(&invocation.out);
    out_deinit(&invocation.out);
    pager_deinit(&invocation.pager);
    pager_deinit(&invocation.globals.pager);
    return error ? report_failure(error) : invocation.status;
}
