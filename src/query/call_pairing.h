/* Pairs the entries of functions with their exits.
 *
 * A call is known by its process and by the stack pointer on entry, which no other live call in the
 * process shares. There is no shadow stack to fall out of step: the entry of a call that an
 * exception ended just stays until another call at that depth replaces it. */
#pragma once

#include "base/map.h"
#include "query/hit.h"

/* An entry or an exit. */
struct call_edge {
    int32_t pid;
    uint32_t function; /* equal for a function's entries and exits */
    uint64_t sp;
    uint64_t ip;
    uint64_t time;
};

struct open_call {
    const struct hit_type *type; /* NULL while only an exit has been seen */
    uint64_t ip, time;
    value_vec arguments;
    struct out packed; /* behind the arguments */
};

/* A zeroed one is empty. */
struct open_calls {
    struct map by_process;
    struct open_call *finished;
};

void open_calls_deinit(struct open_calls *calls);

/* Both return the call that the edge completes, or NULL. It lasts until the next edge. An entry
 * completes a call if the function's first instruction is also its last, and that probe ran first.
 */
const struct open_call *open_calls_enter(struct open_calls *calls, const struct call_edge *edge,
                                         const struct hit_type *type, const struct value *values);
const struct open_call *open_calls_exit(struct open_calls *calls, const struct call_edge *edge);
/* The process has exited or run another program. */
void open_calls_forget(struct open_calls *calls, int32_t pid);
