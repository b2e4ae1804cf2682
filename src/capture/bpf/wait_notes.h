/* For --wall: the eBPF programs that tell what the target's threads sleep on and who wakes them.
 * Their notes (wait_notes_abi.h) come as the samples of two more events, and tell of the switches
 * too. */
#pragma once

#include "capture/bpf/stack_copier.h"
#include "capture/bpf/wait_notes_abi.h"

#define WALL_NOTES_NAME "wall-notes"
#define WALL_WAKERS_NAME "wall-wakers" /* the wake-ups that have their waker's stack */

struct wait_notes;

/* Loads the programs, and adds the events to sets that have been planned. On failure nothing has
 * changed, and the error says why. Gives NULL without `wall`. */
MUST_USE struct error *wait_notes_create(struct counters *counters,
                                         const struct sampling_options *options,
                                         struct wait_notes **notes);
/* Accepts NULL. */
void wait_notes_destroy(struct wait_notes *notes);

/* Once the counters are open. `copier` may be NULL. */
MUST_USE struct error *wait_notes_attach(struct wait_notes *notes, const struct counters *counters,
                                         const struct stack_copier *copier);

/* What a system call of this architecture waits on. */
enum noted_call noted_call_of(uint64_t number);
