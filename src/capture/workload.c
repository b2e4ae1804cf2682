#include "capture/workload.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_NOT_EXECUTED = 127
};

/* A byte from the parent lets it go. The channel closes on exec, or carries back why that failed.
 */
static _Noreturn void run_child(int channel, char **command, const char *const *environment,
                                const sigset_t *signal_mask, bool stdout_to_stderr)
{
    char go;
    if (read(channel, &go, 1) == 1) {
        if (stdout_to_stderr)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        sigprocmask(SIG_SETMASK, signal_mask, NULL);
        for (; environment && *environment; environment++)
            putenv((char *)*environment);
        execvp(command[0], command);
        int code = errno;
        (void)send(channel, &code, sizeof code, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_EXECUTED);
}

struct error *workload_init(struct workload *workload, char **command,
                            const char *const *environment, const sigset_t *signal_mask,
                            bool stdout_to_stderr)
{
    *workload = (struct workload){0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot start '%s'", command[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], command, environment, signal_mask, stdout_to_stderr);
    }
    int code = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_errno(code, "cannot start '%s'", command[0]);
    }
    *workload = (struct workload){.pid = pid, .program = command[0], .channel = ends[0]};
    return NULL;
}

static bool reap(struct workload *workload, int flags)
{
    if (!workload->ended)
        workload->ended = TEMP_FAILURE_RETRY(wait4(workload->pid, &workload->wait_status, flags,
                                                   &workload->usage)) != 0;
    return workload->ended;
}

void workload_deinit(struct workload *workload)
{
    if (workload->pid && !workload->released) {
        close(workload->channel);
        reap(workload, 0);
    } else {
        workload_terminate(workload);
    }
    *workload = (struct workload){0};
}

struct error *workload_start(struct workload *workload)
{
    int code = 0;
    if (send(workload->channel, "", 1, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(read(workload->channel, &code, sizeof code)) < 0)
        code = errno;
    close(workload->channel);
    workload->released = true;
    if (!code)
        return NULL;
    reap(workload, 0);
    const char *program = workload->program;
    struct error *error = error_errno(code, "cannot run '%s'", program);
    if (code == ENOENT && !strchr(program, '/') && access(program, F_OK) == 0)
        return error_hint(error, "it is not in PATH; for the one in this folder, write ./%s",
                          program);
    return error;
}

void workload_terminate(struct workload *workload)
{
    if (workload->released && !workload->terminated && !workload_poll(workload))
        workload->terminated = kill(workload->pid, SIGTERM) == 0;
}

struct error *workload_abort(struct workload *workload, struct error *error)
{
    if (error)
        workload_terminate(workload);
    if (!workload->terminated)
        return error;
    return error_hint(error, "'%s' did not run to its end: sonde sent it SIGTERM",
                      workload->program);
}

bool workload_poll(struct workload *workload)
{
    return reap(workload, WNOHANG);
}

int workload_status(const struct workload *workload)
{
    return WIFSIGNALED(workload->wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(workload->wait_status)
                                              : WEXITSTATUS(workload->wait_status);
}
