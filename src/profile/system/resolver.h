/* Turns one worker's samples into tasks, stacks and locations. Select a sample, then ask for as
 * much as is needed; answers last until the next sample. */
#pragma once

#include "profile/system/system.h"
#include "unwind/unwind.h"

enum {
    STACK_CAPACITY = 8192 /* frames; more than a record can hold */
};

struct stack_frame {
    uint64_t address; /* as a call chain holds it */
    enum code_level level;
    bool returns; /* a return address: the instruction is the one before it */
};

/* Innermost first. It has at least the sampled address. */
struct sample_stack {
    struct stack_frame *frames;
    size_t count;
    enum unwind_end end;
    bool unwound;  /* its user part came from a stack dump just now */
    bool verified; /* `end` is known; a frame-pointer chain may stop anywhere */
};

/* For the recording that the system is reading. It follows the system through its generations. */
ALLOCATOR struct sample_resolver *resolver_create(const struct recorded_system *system);
void resolver_destroy(struct sample_resolver *resolver);
DEFINE_AUTO(struct sample_resolver, resolver_destroy)

/* The sample must stay valid while it is selected. `position` is as for history_apply(). */
void resolver_select(struct sample_resolver *resolver, const struct sample *sample,
                     uint64_t position);
/* Selects a thread at a moment, for records that are not samples. */
void resolver_select_task(struct sample_resolver *resolver, int32_t pid, int32_t tid,
                          struct record_moment moment);

const struct task *resolver_task(const struct sample_resolver *resolver);
const struct task_view *resolver_view(const struct sample_resolver *resolver);
/* Where the sample was taken. */
struct stack_frame sampled_frame(const struct sample *sample);
const struct code_location *resolver_machine_leaf(struct sample_resolver *resolver);
/* Whether the sample may have frames of a runtime. */
bool resolver_has_runtimes(const struct sample_resolver *resolver);
/* Where it counts as taken, which the system's choice of frames decides. */
const struct code_location *resolver_leaf(struct sample_resolver *resolver);
/* The frame that is at resolver_leaf(). */
struct stack_frame resolver_leaf_frame(struct sample_resolver *resolver);
/* From the call chain, the stack dump or the branch-record call stack. A mark of a cut is not
 * among the frames: see `end` and resolver_cut(). */
const struct sample_stack *resolver_stack(struct sample_resolver *resolver);
const struct code_location *resolver_frame(struct sample_resolver *resolver,
                                           struct stack_frame frame);
/* Prepares for a sample at this address that is soon to come, if it is of the same process. */
void resolver_expect(struct sample_resolver *resolver, uint64_t address);
/* Any address of the selected process or the kernel, such as a branch's. */
const struct code_location *resolver_address(struct sample_resolver *resolver, uint64_t address);
/* The name of the function or the variable at such an address, and the offset in it; or NULL.
 * It lasts until the next call. */
const char *resolver_symbol(struct sample_resolver *resolver, uint64_t address, uint64_t *offset);
/* The label to show as the root of a stack that is not whole. */
const struct code_location *resolver_cut(struct sample_resolver *resolver, enum unwind_end end);
/* The mapping of the last location returned, or NULL. */
const struct mapping *resolver_last_mapping(const struct sample_resolver *resolver);
/* Whether that location depended on the sample's time as well as on the space's version. */
bool resolver_last_was_timed(const struct sample_resolver *resolver);
/* While this and the view's space stay the same, so does the meaning of every address. */
uint64_t resolver_version(const struct sample_resolver *resolver);
