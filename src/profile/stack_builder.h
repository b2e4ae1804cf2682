/* Turns one worker's samples into stacks of a store. */
#pragma once

#include "profile/index.h"

enum {
    REMEMBERED_THREADS = 256
};

struct stack_builder {
    struct profile *profile;
    struct profile_store *store;
    VEC(struct frame_span) spans; /* by location id */
    u32_vec frame_ids;
    struct last_stack *last[REMEMBERED_THREADS];
};

void stack_builder_deinit(struct stack_builder *builder);

/* The selected sample's stack. */
uint32_t stack_builder_add(struct stack_builder *builder, struct sample_resolver *resolver);
/* The stack of `location`'s frames, called from `caller`. */
uint32_t stack_builder_push(struct stack_builder *builder, uint32_t caller,
                            const struct code_location *location);
