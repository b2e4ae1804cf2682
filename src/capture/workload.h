/* The launched command: forked first, so that events can be opened on it, and let go later. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

#include <signal.h>
#include <sys/resource.h>

enum {
    STATUS_SIGNAL_BASE = 128
};

/* A zeroed launch has no command. */
struct workload {
    pid_t pid;
    const char *program;
    int channel; /* to the child, until it is let go */
    bool released, terminated, ended;
    int wait_status;     /* once it has ended */
    struct rusage usage; /* likewise */
};

static inline uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

/* Forks a child that waits, and will run `command` with `signal_mask`. With `stdout_to_stderr` its
 * output goes to standard error, because ours carries data. `environment` is NULL, or has
 * NAME=VALUE for what it gets beyond ours, and then NULL. */
MUST_USE struct error *workload_init(struct workload *workload, char **command,
                                     const char *const *environment, const sigset_t *signal_mask,
                                     bool stdout_to_stderr);
/* Ends a command that was never let go, and sends SIGTERM to one that still runs. */
void workload_deinit(struct workload *workload);

/* Lets it go. Fails if it cannot be executed. */
MUST_USE struct error *workload_start(struct workload *workload);
/* Sends SIGTERM, once, if it still runs. */
void workload_terminate(struct workload *workload);
/* If `error` stopped the run, terminates the command and adds that to it. NULL stays NULL. */
MUST_USE struct error *workload_abort(struct workload *workload, struct error *error);
/* Whether it has ended. Never waits. */
bool workload_poll(struct workload *workload);
/* As a shell gives it: the exit status, or 128 plus the signal. */
int workload_status(const struct workload *workload);
