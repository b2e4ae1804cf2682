/* A large ring in our own memory behind a small one of the kernel's, which holds only a few stack
 * dumps. A CPU's drainer moves records across without the unused part of each dump, and waits for
 * no other CPU. The drain reads the relay as if it were the kernel's ring. */
#pragma once

#include "capture/ring/lost_intervals.h"
#include "capture/ring/rings.h"

enum {
    LARGEST_RELAYED_RING = 1 << 20 /* a larger one can wait for a pass over all rings */
};

/* What the relays share. It must not change while they exist. */
struct relay_context {
    struct map attr_by_id; /* of the events that have dumps */
    uint64_t largest_record;
    clockid_t clock;
    struct lost_intervals *lost_intervals;
};

/* From now on `ring` has the relay's memory. */
void relay_insert(struct ring *ring, const struct relay_context *context);
/* Gives it the kernel's again. Accepts a ring without a relay. */
void relay_remove(struct ring *ring);

/* For the CPU's drainer. Returns whether enough has come for a pass. */
bool relay_fill(struct relay *relay);
/* For a pass, which may call it twice: afterwards the relay has all that the kernel had written. */
void relay_fill_for_pass(struct relay *relay);
/* Ends a pass. An empty relay starts over, so that it uses no more pages than it needs at once. */
void relay_rewind(struct relay *relay);
