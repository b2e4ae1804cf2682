/* Records a target to a file: all of `sonde record` but its options. */
#pragma once

#include "record/output.h"

/* Zeros are the defaults. */
struct recorder_options {
    struct live_options live; /* with `selection`, `command` and `command_line` */
    struct output_options output;
    const struct trace_plan *trace_plan; /* for `trace record`; else NULL */
    bool overwrite; /* keep only the latest samples, unless an event says otherwise */
    bool no_time;
    bool no_cache;       /* copy no binaries to the cache */
    bool no_names;       /* nor store the sampled functions' names */
    bool names_jit_code; /* see `may_write_maps` in runtime/launch.h */
    bool no_verdict;     /* the caller will judge the recording */
    bool is_scratch;     /* the file will not be kept, so its name is not told */
    bool no_summary;     /* nor tell what was written */
};

struct recorder_result {
    int status; /* see run_control_finish() and exit_if_interrupted() */
    struct output_totals totals;
    bool by_signal; /* the status stands for a signal, and is not one that the command chose */
};

/* Returns when the command or the target has ended, or on SIGINT or SIGTERM, with the file
 * finished. Unless `live.watch.quiet`, it says on stderr what it wrote and what would mislead. */
MUST_USE struct error *recorder_run(const struct recorder_options *options,
                                    struct recorder_result *result);
