/* The blocks that have been read but not yet delivered.
 *
 * A sample can be resolved once every mapping record older than it has been applied, and such a
 * record may come up to two rounds later in the stream. The window holds blocks back until then. */
#pragma once

#include "base/sort.h"
#include "perfdata/cpu_time.h"
#include "perfdata/loss_counts.h"
#include "perfdata/record_source.h"
#include "profile/processes/running_threads.h"
#include "profile/system/history.h"

struct window_block {
    struct record_block block;
    uint64_t position;  /* of its first byte in the stream */
    uint64_t last_time; /* of the records whose times were looked at */
    size_t held_bytes;  /* 0 if it is read in place */
};

typedef VEC(struct window_block) window_block_vec;

/* What a source has given since the last window_advance(). It is filled while workers read the
 * window, so it is kept apart. */
struct window_intake {
    window_block_vec blocks;
    timed_vec changes, turns, records;
    uint64_t position, last_time;
    uint64_t held_bytes; /* also by the window's own blocks */
    uint64_t samples, lost_records, lost_samples, throttles;
    struct loss_counts loss_counts;
    struct cpu_time cpu_time;
    bool awaits_more; /* the last record of CPU time was not the recorder's last */
    bool saw_kernel_sample, saw_deferred_chain, ended;
    struct error *error;
};

struct reorder_window {
    struct record_source *source;
    struct system_history *history;
    struct running_threads *running;        /* kept up to date like the history; may be NULL */
    bool by_time;                           /* deliver `records`, not whole blocks */
    bool wants_others;                      /* `records` includes those that are not samples */
    const struct recording_event *unwanted; /* whose samples `records` leaves out; may be NULL */

    window_block_vec blocks;
    /* These have times, and positions in the stream. */
    timed_vec changes, turns;           /* not yet applied to `history` and to `running` */
    timed_vec records;                  /* sorted */
    size_t ready_blocks, ready_records; /* the leading ones, which can be delivered now */
    struct window_intake intake;
};

void window_deinit(struct reorder_window *window);

/* Does ahead what window_read() would have to do for each sample. Calls may run side by side. */
void window_time_samples(const struct reorder_window *window, struct record_block *block);
/* Reads about `bytes` more into the intake. It may run while the ready part is being delivered. */
void window_read(struct reorder_window *window, size_t bytes);
/* Drops what was ready, takes in what was read, updates the history and says what is ready now. */
void window_advance(struct reorder_window *window);

const struct window_block *window_block_at(const struct reorder_window *window, uint64_t position);
