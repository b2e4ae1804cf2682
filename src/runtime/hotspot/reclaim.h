/* Proof that what is read from a JVM now was there when a sample was taken.
 *
 * Code or a class that was on a stack is freed only by a collection or sweep that begins later, and
 * the JVM counts those. So while a counter stands still, whatever a sample pointed at is still
 * there. Times are on the samples' clock. */
#pragma once

#include "base/clock.h"
#include "runtime/hotspot/vm_structs.h"

/* Several of the JVM's counters, as one. */
struct reclaim_counter {
    struct reclaim_source {
        uint64_t address;
        uint8_t width, initial;
    } sources[8];
    size_t source_count;
    uint64_t value;   /* 0 if nothing has been counted yet */
    uint64_t since;   /* when it was first seen to have that value */
    uint64_t changes; /* that were seen, plus one */
};

struct reclaim {
    const struct vm_structs *vm;
    clockid_t clock;
    struct reclaim_counter code, classes;
    struct reclaim_counter collections, redefinitions;
    pid_t sweeper;    /* the thread whose turns on a CPU stand in for `code`, or 0 */
    uint64_t read_at; /* when the last reading began */
    bool has_gone;
};

/* Also makes the first reading. */
void reclaim_init(struct reclaim *reclaim, const struct vm_structs *vm, clockid_t clock);
void reclaim_read(struct reclaim *reclaim);
/* After reading a thing that `counter` guards: whether the JVM is still there. It also brings the
 * counters up to date, if that one has moved. */
MUST_USE bool reclaim_confirm(struct reclaim *reclaim, const struct reclaim_counter *counter);

/* When a blob or a method is known to have been where it was read. */
struct residence {
    uint64_t from, to;
    uint64_t pin; /* it also stays while its counter's `changes` is this */
};

/* For a thing that was just read, before reclaim_confirm(). If it is proved to have been there
 * since it was last seen, put the old `from` into the result. */
struct residence residence_seen(const struct reclaim *reclaim);
/* Goes on after reclaim_confirm(), for a thing that a sample at `time` points at. `in_use` says
 * that it is on that sample's stack for sure. Returns whether it was there then. */
bool residence_prove(struct residence *residence, const struct reclaim_counter *counter,
                     uint64_t time, bool in_use);
/* Whether it is known without reading it again. */
bool residence_covers(struct residence *residence, const struct reclaim *reclaim,
                      const struct reclaim_counter *counter, uint64_t time);
