/* A thread that was already blocked when the recording began takes no sample. /proc tells where it
 * stopped, and its stack lies still, so one can be made for it. */
#pragma once

#include "capture/target.h"
#include "perfdata/sample.h"

enum thread_run_state {
    THREAD_GONE,
    THREAD_RUNNABLE, /* or running */
    THREAD_BLOCKED,
};

enum thread_run_state thread_state_read(struct target_thread thread);

struct blocked_thread {
    struct sample sample;
    struct recording_event event;
    uint64_t registers[3];
    uint8_t stack[256 << 10];
};

/* Fills in `sample`, with the stack and instruction pointers as its only true registers. Its stack
 * is cut where a frame needs a frame pointer that no callee saved. False if the thread is not
 * blocked, or we may not look into it. */
MUST_USE bool blocked_thread_sample(struct blocked_thread *blocked, struct target_thread thread,
                                    uint64_t time);
