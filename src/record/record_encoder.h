/* What the file holds of the live events. The rings carry more than was asked for: fields to merge
 * by, stack dumps, and events of our own. This leaves what perf would have written. */
#pragma once

#include "capture/live.h"
#include "record/callchains.h"

struct record_encoder_options {
    const struct sampling_options *sampling;
    char *const *command_line;
    bool no_time, overwrite;
};

/* What becomes of one live event. */
struct encoded_event {
    const struct recording_event *in_file; /* NULL if it is left out */
    uint32_t most_frames;                  /* 0 for no limit */
    bool unwinds, overwrites;
    bool is_wall_clock, is_wall_switch, is_wall_note;
};

struct record_encoder {
    const struct recording *live;
    struct recording recording;
    VEC(struct encoded_event) events; /* by the index of the live event */
    /* The file has no event for tasks and mappings, so their records pass for this one's. */
    const struct recording_event *host;
    bool any_unwinds, any_overwrites, all_overwrite;
};

MUST_USE struct error *record_encoder_init(struct record_encoder *encoder,
                                           struct live_capture *live,
                                           const struct record_encoder_options *options);
void record_encoder_deinit(struct record_encoder *encoder);

/* Appends a sample. `chain` replaces its own call chain unless it is NULL. */
void record_encoder_put_sample(const struct record_encoder *encoder, const struct sample *sample,
                               const struct callchain *chain, struct out *out);
/* Appends any other record. */
void record_encoder_put_record(const struct record_encoder *encoder, const void *record,
                               struct out *out);
