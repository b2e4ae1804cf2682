/* What the file holds of the live events. The rings carry more than was asked for: fields to merge
 * by, stack dumps, and events of our own. This leaves what perf would have written. */
#pragma once

#include "capture/live.h"
#include "record/stack_chain.h"

struct stored_options {
    const struct sampling_options *sampling;
    char *const *command_line;
    bool no_time, overwrite;
};

/* What becomes of one live event. */
struct stored_event {
    const struct recording_event *in_file; /* NULL if it is left out */
    uint32_t most_frames;                  /* 0 for no limit */
    bool unwinds, overwrites;
    bool is_wall_clock, is_wall_switch;
};

struct stored {
    struct recording recording;
    VEC(struct stored_event) events; /* by the index of the live event */
    /* The file has no event for tasks and mappings, so their records pass for this one's. */
    const struct recording_event *host;
    bool any_unwinds, any_overwrites, all_overwrite;
};

MUST_USE struct error *stored_init(struct stored *stored, struct live *live,
                                   const struct stored_options *options);
void stored_deinit(struct stored *stored);

/* Appends a sample. `chain` replaces its own call chain unless it is NULL. */
void stored_put_sample(const struct stored *stored, const struct sample *sample,
                       const struct chain *chain, struct out *out);
/* Appends any other record. */
void stored_put_record(const struct stored *stored, const void *record, struct out *out);
