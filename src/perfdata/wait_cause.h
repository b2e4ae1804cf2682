/* What a blocked thread waited on and what ended its wait: the raw data of a [blocked] sample.
 * docs/internals/file-format.md has the layout.
 *
 * One wait can be several samples: a long one is written in pieces before its end is known, and one
 * on a futex has a part for each holder. They share their thread and `began`. */
#pragma once

#include "base/out.h"
#include "perfdata/sample.h"

/* The numbers of these three enums are stored in recordings: only ever add to them. */
enum wait_object {
    WAIT_ON_UNKNOWN = 0,
    WAIT_ON_FUTEX = 1,
    WAIT_ON_FILE = 2,
    WAIT_ON_PIPE = 3,
    WAIT_ON_SOCKET = 4,   /* that the program connected, or one of a pair */
    WAIT_ON_CLIENT = 5,   /* a socket that it accepted */
    WAIT_ON_LISTENER = 6, /* a socket that listens */
    WAIT_ON_EVENTS = 7,   /* an eventfd, a signalfd, an epoll with nothing ready, and the like */
    WAIT_ON_CHILD = 8,
    WAIT_ON_TIME = 9,
    WAIT_ON_SIGNAL = 10,
    WAIT_ON_SEMAPHORE = 11, /* of System V */
    WAIT_OBJECT_COUNT
};

enum wait_ender {
    WAIT_NOT_ENDED = 0, /* by the time of this sample, or the wake-up was lost */
    WAIT_ENDED_BY_THREAD = 1,
    WAIT_ENDED_BY_EXIT = 2,    /* of a thread of the target, which has no stack by then */
    WAIT_ENDED_BY_PROCESS = 3, /* outside the target, or of the kernel: it has only a name */
    WAIT_ENDED_BY_TIMER = 4,
    WAIT_ENDED_BY_DISK = 5,
    WAIT_ENDED_BY_NETWORK = 6,
    WAIT_ENDED_BY_INTERRUPT = 7,
    WAIT_ENDER_COUNT
};

enum wait_flag {
    WAIT_TO_WRITE = 1,
    WAIT_SHARED_FUTEX = 2, /* not private to the process */
    WAIT_AFTER_PIECES = 4, /* it follows the pieces that were not ended, and tells their end */
    WAIT_LAST_PART = 8,    /* count these to count waits; its time is that of the wake-up */
};

enum {
    WAIT_PARTY_WORDS = 512, /* the longest chain of a waker or holder */
    WAIT_PARTIES = 2
};

/* Another thread, at the moment that it woke one. */
struct wait_party {
    int32_t pid, tid; /* 0 unless it is the target's */
    uint64_t time;
    const char *name; /* "" if there is no such thread */
    const record_word *chain;
    uint32_t chain_count;
};

struct wait_cause {
    enum wait_object object;
    enum wait_ender ender;
    unsigned flags;
    uint64_t began;
    uint64_t address;      /* of a futex */
    const char *file_name; /* a descriptor's path or peer, or "" */
    struct wait_party waker;
    /* The thread that next released the futex during this part of the wait, if it woke some other
     * waiter. If the futex is a lock, that thread held it. Without a chain, the waker did. */
    struct wait_party holder;
};

/* Appends it, in at most 12 KB. */
void wait_cause_encode(const struct wait_cause *cause, struct out *out);
/* False if the sample has none, or a damaged one. It points into the sample. */
MUST_USE bool wait_cause_decode(const struct sample *sample, struct wait_cause *cause);

/* A sample that has the party's stack, for a resolver. */
struct sample wait_party_sample(const struct wait_party *party, const struct sample *wait);
/* Those of any sample's parties that have a stack. Returns their number. */
size_t wait_party_samples(const struct sample *wait, struct sample samples[WAIT_PARTIES]);
