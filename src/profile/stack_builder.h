/* Turns one worker's samples into stacks of a store. */
#pragma once

#include "profile/index.h"
#include "profile/stacks/branch_history.h"

enum {
    REMEMBERED_THREADS = 256
};

/* What the options' patterns find in a stack. */
struct stack_match {
    const struct code_function *parent;
    const struct code_location *leaf; /* where the stack ends since its callees are ignored */
};

struct stack_builder {
    struct profile *profile;
    struct profile_store *store;
    VEC(struct frame_span) spans; /* by location id */
    u32_vec frame_ids;
    struct last_stack *last[REMEMBERED_THREADS];

    struct name_matcher *parents, *ignorers;
    VEC(struct stack_match) location_matches; /* by location id, if there is a pattern */
    struct stack_match match;                 /* of the stack that was added last */

    struct branch_history history;
    struct interner ends;
    u32_vec end_frames; /* by the id in `ends` */
};

void stack_builder_init(struct stack_builder *builder, struct profile *profile,
                        struct profile_store *store);
void stack_builder_deinit(struct stack_builder *builder);

/* The selected sample's stack. */
uint32_t stack_builder_add(struct stack_builder *builder, struct sample_resolver *resolver);
/* The same with the sample's branches, as in stacks/branch_history.h. */
uint32_t stack_builder_add_history(struct stack_builder *builder, struct sample_resolver *resolver,
                                   const struct sample *sample);
/* The stack of `location`'s frames, called from `caller`. */
uint32_t stack_builder_push(struct stack_builder *builder, uint32_t caller,
                            const struct code_location *location);
