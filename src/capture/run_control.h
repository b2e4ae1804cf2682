/* The course of a measurement: it starts the command, switches the events on and off as -D and
 * --control say, and tells when to end.
 *
 *     run_control_create(&options, &watch);
 *     target_init(&target, selection, has_command);
 *     workload_init(&launch, command, run_control_command_mask(watch), false);
 *     target_set_command(&target, launch.pid);
 *     counters_select(...); counters_open(&counters);
 *     run_control_begin(watch, &launch, &counters);
 *     while (run_control_wait(watch, -1, deadline) != RUN_ENDED) ...
 *     status = run_control_finish(watch);
 */
#pragma once

#include "capture/counters.h"
#include "capture/workload.h"

struct run_control_options {
    const char *delay;    /* -D: milliseconds, ranges of them, or -1; may be NULL */
    const char *control;  /* --control; may be NULL */
    uint64_t duration_ns; /* end this long after the start; 0 for never */
                          /* With `control`, answers its evlist. */
    void (*list_events)(const struct counters *counters, bool attrs);
    bool takes_sigusr2;
    bool quiet;
};

enum run_control_event {
    RUN_DEADLINE,
    RUN_READABLE,
    RUN_SWITCHED, /* events were switched on or off; see run_control_is_enabled() */
    RUN_SNAPSHOT, /* SIGUSR2, or the control command */
    RUN_ENDED,    /* by the command, the target, the duration, a signal or the control command */
};

struct run_control;

/* Blocks the signals that it handles, so call it before starting threads that do not. */
MUST_USE struct error *run_control_create(const struct run_control_options *options,
                                          struct run_control **run);
void run_control_destroy(struct run_control *run);
DEFINE_AUTO(struct run_control, run_control_destroy)

/* The signal mask to give the command. */
const sigset_t *run_control_command_mask(const struct run_control *run);
bool run_control_starts_disabled(const struct run_control *run);
bool run_control_is_enabled(const struct run_control *run);

/* Starts the counters and lets the command go, if there is one. Can be called again for another
 * run, after run_control_finish(). */
MUST_USE struct error *run_control_begin(struct run_control *run, struct workload *workload,
                                         struct counters *counters);
/* Waits for an event, for `fd` unless that is negative, or until CLOCK_MONOTONIC reaches
 * `deadline_ns`; UINT64_MAX is never. Any one thread may call it. */
enum run_control_event run_control_wait(struct run_control *run, int fd, uint64_t deadline_ns);
/* The signal that ended the run, or 0. */
int run_control_signal(const struct run_control *run);

/* Ends the command if it still runs, and waits for it. Returns our exit status: the command's,
 * unless we ended it for a reason other than a signal. */
int run_control_finish(struct run_control *run);
/* If `status` stands for SIGINT or SIGTERM, dies of that signal, as perf does and as shells and
 * the tools that drive it expect. Call it when all output is complete. */
void exit_if_interrupted(int status);
