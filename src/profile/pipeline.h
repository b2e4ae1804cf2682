/* The one path from records to samples, for files, pipes and live rings. */
#pragma once

#include "base/out.h"
#include "perfdata/cpu_time.h"
#include "perfdata/loss_counts.h"
#include "perfdata/record_source.h"
#include "profile/system/resolver.h"

struct pipeline_worker {
    unsigned index;                   /* below MOST_WORKERS, for the sink's own state per worker */
    struct sample_resolver *resolver; /* has the current sample, or the record's thread, selected */
    struct out *out;   /* what is put here reaches the sink's `out` in the sink's order */
    uint64_t position; /* of the current sample, for resolver_select() */
    const struct record_block *block; /* that holds the current record */
};

enum pipeline_order {
    ORDER_STREAM, /* as the source gave them */
    ORDER_TIME,
};

struct pipeline_sink {
    enum pipeline_order order;
    /* One worker sees everything, in order. Otherwise workers take stretches side by side. */
    bool serial;
    /* A sample that carries a group's counts comes once per member that advanced, with that
     * member's event and the increase as its period. Such recordings are always serial and in time
     * order. With `as_recorded`, it comes once, unchanged. */
    bool as_recorded;
    /* It calls resolver_select() itself, for the few that it resolves. Nor is a switch record's
     * thread selected for it. */
    bool selects_samples;
    bool wants_kernel_symbols;              /* load them on the side, ahead of need */
    bool ignores_switches;                  /* so they need not be delivered */
    bool ignores_stacks;                    /* so they need not be fetched from memory */
    const struct recording_event *unwanted; /* its samples need not be delivered; may be NULL */
    struct running_threads *running;        /* kept up to date like the history; may be NULL */
    struct out *out;                        /* may be NULL */
    size_t separator_size; /* of what starts each sample's text, which the first one loses */
    void *context;

    void (*sample)(void *context, struct pipeline_worker *worker, const struct sample *sample);
    /* Sees each sample once, as it was recorded, before `sample` does. May be NULL. */
    void (*recorded)(void *context, struct pipeline_worker *worker, const struct sample *sample);
    /* The other records. May be NULL. */
    void (*record)(void *context, struct pipeline_worker *worker, const struct sideband *record);
    /* Between batches and after the last, on the caller's thread while no worker runs. Setting
     * `stop` ends the run. This is where the system can forget. May be NULL. */
    struct error *(*pause)(void *context, bool *stop);
};

struct pipeline_totals {
    uint64_t samples;
    uint64_t lost_records; /* dropped by full rings */
    uint64_t lost_samples; /* reported by the events, which count the same drops among others */
    uint64_t throttles;
    uint64_t bytes;
    struct loss_counts loss_counts;
    struct cpu_time cpu_time;
    bool awaits_more; /* the last record of CPU time was not the recorder's last */
};

struct pipeline {
    struct record_source *source;
    struct recorded_system *system;
    struct pipeline_totals totals; /* so far */
};

/* Begins the source's recording in the system, and runs until it ends. If it fails, what came
 * before has still been delivered. */
MUST_USE struct error *pipeline_run(struct pipeline *pipeline, const struct pipeline_sink *sink);

static inline uint64_t pipeline_lost(const struct pipeline_totals *totals)
{
    return MAX(totals->lost_records, totals->lost_samples);
}
