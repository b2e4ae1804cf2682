/* Finds, in the stack of a thread that waits or wakes another, the place that its programmer would
 * point to. */
#pragma once

#include "base/out.h"
#include "profile/system/locations.h"

/* Innermost first, without the label of the wait. */
struct wait_stack {
    size_t count;
    const struct code_location *locations[];
};

typedef VEC(struct code_frame) code_frame_vec;

/* Appends its frames innermost first, with the inlined ones and those that left by a tail call. */
void wait_stack_frames(const struct wait_stack *stack, struct location_set *locations,
                       code_frame_vec *frames);

/* What the names in a stack say that it waits for. */
enum wait_purpose {
    PURPOSE_UNKNOWN,
    PURPOSE_LOCK,
    PURPOSE_PROGRESS, /* room in a queue, or the others at a barrier */
    PURPOSE_JOIN,
    PURPOSE_WORK,
};

struct wait_place {
    /* The innermost frame that is the program's own: not the kernel's, a system library's, a
     * language's runtime's or inlined from a header. If that begins a run of functions that are
     * named like steps of waiting or waking, the outermost of them. Failing all that, the best
     * there is. Its function is NULL if the stack is empty. */
    struct code_frame frame;
    const struct code_function *caller;    /* of such a run, even of one; else NULL */
    const struct code_function *callee;    /* the C library's function under it, or NULL */
    const struct code_function *in_kernel; /* where the kernel went to sleep, or NULL */
    const struct code_function *label;     /* a runtime's, as "[waiting for the GIL]", or NULL */
    enum wait_purpose purpose;
    bool is_named_for_a_worker; /* as its loop is, or the function that gets its next job */
    bool is_own; /* the stack has code of the program's, so the thread is not just a runtime's */
};

struct wait_place wait_place_find(const struct wait_stack *stack, struct location_set *locations);

/* Appends "lookup (cache.c:12)" or "lock_row (row.c:70) in update", unescaped. */
void wait_place_write(const struct wait_place *place, struct out *out);
