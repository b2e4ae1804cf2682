/* A pipeline over one source, with all that it needs, for those who want samples and no totals. */
#pragma once

#include "profile/pipeline.h"

struct replay {
    struct catalog *catalog;
    struct pipeline pipeline;
};

/* The source and the options must outlive the replay. */
void replay_init(struct replay *replay, struct record_source *source,
                 const struct catalog_options *names);
void replay_deinit(struct replay *replay);

/* Runs the pipeline, and appends the binaries that a sample, a stack or a branch was in. */
MUST_USE struct error *replay_find_hit_binaries(struct replay *replay, binary_vec *binaries);
