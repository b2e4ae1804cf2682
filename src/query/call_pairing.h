/* Pairs the entries of functions with their exits, and the starts of spans with their ends.
 *
 * A call is known by its process and by the stack pointer on entry, which no other live call in the
 * process shares. There is no shadow stack to fall out of step: the entry of a call that an
 * exception ended just stays until another call at that depth replaces it. */
#pragma once

#include "base/map.h"
#include "event/probe_fields.h"
#include "query/hit.h"

/* An entry or an exit. */
struct call_edge {
    uint64_t owner; /* the process, thread or CPU in which the key is unique */
    uint64_t key;
    uint64_t ip; /* 0 for a span, whose ends are never one instruction */
    uint64_t time;
    unsigned exit;   /* an enum exit_kind, maybe with EXIT_IN_CALLEE */
    uint64_t caller; /* the return address, where a tail call is followed */
    bool nests;      /* the start of a span that leaves an earlier one open */
};

struct open_call {
    const void *source; /* the caller's own; NULL while only an exit has been seen */
    uint64_t ip, time;
    value_vec arguments;
    struct out packed; /* behind the arguments */
    bool has_jumped;   /* by a tail call, with `caller` as its return address */
    bool comes_back;   /* its callee is making a tail call to it */
    uint64_t caller;
    struct open_call *outer;  /* a call that led to this one by tail calls, and ends with it */
    struct open_call *around; /* the span that this one is nested in */
    uint32_t depth;           /* how many those are */
};

/* The calls that have no duration. */
struct untimed_calls {
    uint64_t unfinished; /* entries without an exit */
    uint64_t unpaired;   /* exits without an entry */
    uint64_t doubtful;   /* events were lost while they ran */
};

/* Writes a line for each kind that there is. */
void untimed_calls_describe(const struct untimed_calls *untimed, const char *prefix,
                            struct out *out);

/* Zero it, then set `untimed`. */
struct open_calls {
    struct untimed_calls *untimed;
    struct map by_owner;
    struct open_call *finished;
};

/* It can then be used again. The calls under way count as unfinished. */
void open_calls_deinit(struct open_calls *calls);

/* Both return the call that the edge completes, or NULL. It lasts until the next edge. An entry
 * completes a call if the function's first instruction is also its last, and that probe ran first.
 */
const struct open_call *open_calls_enter(struct open_calls *calls, const struct call_edge *edge,
                                         const void *source, const struct value *values,
                                         size_t count);
const struct open_call *open_calls_exit(struct open_calls *calls, const struct call_edge *edge);
bool open_calls_has(struct open_calls *calls, const struct call_edge *edge);
/* The owner has exited or run another program. */
void open_calls_forget(struct open_calls *calls, uint64_t owner);
