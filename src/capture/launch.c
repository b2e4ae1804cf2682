#include "capture/launch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_NOT_EXECUTED = 127
};

/* A byte from the parent lets it go. The channel closes on exec, or carries back why that failed.
 */
static _Noreturn void run_child(int channel, char **command, const sigset_t *signal_mask,
                                bool spare_stdout)
{
    char go;
    if (read(channel, &go, 1) == 1) {
        if (spare_stdout)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        sigprocmask(SIG_SETMASK, signal_mask, NULL);
        execvp(command[0], command);
        int code = errno;
        (void)send(channel, &code, sizeof code, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_EXECUTED);
}

struct error *launch_init(struct launch *launch, char **command, const sigset_t *signal_mask,
                          bool spare_stdout)
{
    *launch = (struct launch){0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot start '%s'", command[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], command, signal_mask, spare_stdout);
    }
    int code = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_errno(code, "cannot start '%s'", command[0]);
    }
    *launch = (struct launch){.pid = pid, .program = command[0], .channel = ends[0]};
    return NULL;
}

static bool reap(struct launch *launch, int flags)
{
    if (!launch->ended)
        launch->ended = TEMP_FAILURE_RETRY(
                            wait4(launch->pid, &launch->wait_status, flags, &launch->usage)) != 0;
    return launch->ended;
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid && !launch->released) {
        close(launch->channel);
        reap(launch, 0);
    } else if (launch->pid && !launch_poll(launch)) {
        kill(launch->pid, SIGTERM);
    }
    *launch = (struct launch){0};
}

struct error *launch_release(struct launch *launch)
{
    int code = 0;
    if (send(launch->channel, "", 1, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(read(launch->channel, &code, sizeof code)) < 0)
        code = errno;
    close(launch->channel);
    launch->released = true;
    if (!code)
        return NULL;
    reap(launch, 0);
    return error_errno(code, "cannot run '%s'", launch->program);
}

bool launch_poll(struct launch *launch)
{
    return reap(launch, WNOHANG);
}

int launch_status(const struct launch *launch)
{
    return WIFSIGNALED(launch->wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(launch->wait_status)
                                            : WEXITSTATUS(launch->wait_status);
}
