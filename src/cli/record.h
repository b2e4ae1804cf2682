/* What `record` shares with the commands that record a particular kind of thing. */
#pragma once

#include "cli/command.h"
#include "push/options.h"
#include "record/recorder.h"

struct record_settings {
    struct capture_selection selection;
    struct recorder_options recorder;
    struct push_options push;
    struct {
        bool data, physical, data_page_size, code_page_size, cpu, identifier, period, raw, weight,
            transaction, memory, cgroup;
        bool latencies; /* the weight comes in three parts */
    } fields;
    bool no_buffering, dry_run;
    /* Runs once the recording is finished, also after Ctrl-C. May be NULL. */
    struct error *(*afterwards)(struct record_settings *settings, struct invocation *invocation);
};

/* A group for a struct record_settings: all but the options that choose the events. */
extern const struct option recording_options[];

/* perf's options that those lack, and `more`. */
#define RECORDING_LACKS(more)                                                                      \
    "--affinity --aux-sample --clang-opt --clang-path --debuginfod --group "                       \
    "--kcore " more " --mmap-flush --num-thread-synthesize "                                       \
    "--off-cpu-thresh --pfm-events --proc-map-timeout --setup-filter "                             \
    "-S,--snapshot --switch-output-event --vmlinux"

/* The `run` of `record`, for a struct record_settings. */
struct error *record_run(void *settings, struct invocation *invocation);

/* Completes `recorder` from the other settings and the command line. */
void record_settings_apply(struct record_settings *settings, const struct invocation *invocation);
