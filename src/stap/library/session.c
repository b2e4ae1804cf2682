/* Messages, errors, commands and the end of the run. */
#include "stap/library/builtins.h"
#include "stap/run/machine.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static bool call_exit(struct stap_call *call)
{
    call->runtime->exiting = true;
    return true;
}

static bool call_abort(struct stap_call *call)
{
    call->runtime->exiting = call->runtime->aborted = call->runtime->uncatchable = true;
    return false;
}

static bool call_error(struct stap_call *call)
{
    return stap_fail(call->runtime, "%s", call->arguments[0].string);
}

static bool call_log(struct stap_call *call)
{
    out_printf(call->runtime->out, "%s\n", call->arguments[0].string);
    return true;
}

static bool call_warn(struct stap_call *call)
{
    const char *text = call->arguments[0].string;
    if (!call->runtime->options.quiet) {
        out_flush(call->runtime->out);
        notice("warning: %.*s", (int)strlen(text) - text_ends_with(text, "\n"), text);
    }
    return true;
}

static void reap_commands(struct stap_runtime *runtime)
{
    for (size_t i = runtime->commands.count; i--;)
        if (waitpid(runtime->commands.items[i], NULL, WNOHANG))
            runtime->commands.items[i] = runtime->commands.items[--runtime->commands.count];
}

static bool call_system(struct stap_call *call)
{
    struct stap_runtime *runtime = call->runtime;
    if (runtime->options.forbids_commands)
        return stap_fail(runtime, "system() is not allowed here");
    reap_commands(runtime);
    out_flush(runtime->out);
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const char *arguments[] = {"sh", "-c", call->arguments[0].string, NULL};
    pid_t pid;
    int failure =
        posix_spawn(&pid, "/bin/sh", NULL, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return stap_fail(runtime, "cannot run /bin/sh: %s", strerror(failure));
    VEC_PUSH(&runtime->commands, pid);
    return true;
}

static bool call_stp_pid(struct stap_call *call)
{
    return stap_give_number(call, getpid());
}

const struct stap_builtin stap_session_builtins[] = {
    {.name = "abort", .signature = "v:", .call = call_abort, .has_effect = true},
    {.name = "error", .signature = "v:s", .call = call_error, .has_effect = true},
    {.name = "exit", .signature = "v:", .call = call_exit, .has_effect = true},
    {.name = "log", .signature = "v:s", .call = call_log, .has_effect = true},
    {.name = "pn", .signature = "s:", .code = STAP_BUILTIN_PN},
    {.name = "pp", .signature = "s:", .code = STAP_BUILTIN_PP},
    {.name = "stp_pid", .signature = "l:", .call = call_stp_pid},
    {.name = "system", .signature = "v:s", .call = call_system, .has_effect = true},
    {.name = "warn", .signature = "v:s", .call = call_warn, .has_effect = true},
    {0},
};
