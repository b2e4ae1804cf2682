/* The course of a measurement: it starts the command, switches the events on and off as -D and
 * --control say, and tells when to end.
 *
 *     watch_create(&options, &watch);
 *     target_init(&target, selection, has_command);
 *     launch_init(&launch, command, watch_command_mask(watch), false);
 *     target_set_command(&target, launch.pid);
 *     counters_select(...); counters_open(&counters);
 *     watch_begin(watch, &launch, &counters);
 *     while (watch_wait(watch, -1, deadline) != WATCH_ENDED) ...
 *     status = watch_finish(watch);
 */
#pragma once

#include "capture/counters.h"
#include "capture/launch.h"

struct watch_options {
    const char *delay;    /* -D: milliseconds, ranges of them, or -1; may be NULL */
    const char *control;  /* --control; may be NULL */
    uint64_t duration_ns; /* end this long after the start; 0 for never */
    bool takes_sigusr2;
    bool quiet;
};

enum watch_event {
    WATCH_DEADLINE,
    WATCH_READABLE,
    WATCH_SWITCHED, /* events were switched on or off; see watch_is_on() */
    WATCH_SNAPSHOT, /* SIGUSR2, or the control command */
    WATCH_ENDED,    /* by the command, the target, the duration, a signal or the control command */
};

struct watch;

/* Blocks the signals that it handles, so call it before starting threads that do not. */
MUST_USE struct error *watch_create(const struct watch_options *options, struct watch **watch);
void watch_destroy(struct watch *watch);
DEFINE_AUTO(struct watch, watch_destroy)

/* The signal mask to give the command. */
const sigset_t *watch_command_mask(const struct watch *watch);
bool watch_starts_off(const struct watch *watch);
bool watch_is_on(const struct watch *watch);

/* Starts the counters and lets the command go, if there is one. Can be called again for another
 * run, after watch_finish(). */
MUST_USE struct error *watch_begin(struct watch *watch, struct launch *launch,
                                   struct counters *counters);
/* Waits for an event, for `fd` unless that is negative, or until CLOCK_MONOTONIC reaches
 * `deadline_ns`; UINT64_MAX is never. Any one thread may call it. */
enum watch_event watch_wait(struct watch *watch, int fd, uint64_t deadline_ns);
/* The signal that ended the run, or 0. */
int watch_signal(const struct watch *watch);

/* Ends the command if it still runs, and waits for it. Returns our exit status: the command's,
 * unless we ended it for a reason other than a signal. */
int watch_finish(struct watch *watch);
/* If `status` stands for SIGINT or SIGTERM, dies of that signal, as perf does and as shells and
 * the tools that drive it expect. Call it when all output is complete. */
void exit_if_interrupted(int status);
