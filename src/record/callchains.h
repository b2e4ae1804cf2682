/* Turns stack dumps into call chains while recording. It follows the mappings of the live
 * processes and forgets the rest, so its memory does not grow with the length of the recording. */
#pragma once

#include "perfdata/sample.h"
#include "perfdata/sideband.h"
#include "unwind/unwind.h"

/* A whole stack as a call chain holds it: with its context marks, and with a cut mark if it does
 * not reach its root. */
struct callchain {
    const record_word *words;
    size_t count;
};

ALLOCATOR struct callchains *callchains_create(const struct recording *recording);
void callchains_destroy(struct callchains *callchains);

/* What the chains' frames of runtimes stand for. */
struct function_table *callchains_functions(struct callchains *callchains);

/* Work goes in rounds: begin, then observe and queue records in order, then run and take.
 * `keep` may be called, to give function_table_keep() the chains that are still held. */
void callchains_begin(struct callchains *callchains, void (*keep)(void *context), void *context);
/* Takes a record that is not a sample. */
void callchains_observe(struct callchains *callchains, const struct sideband *record);
/* The sample's record must last until the run. `most_frames` is 0 for no limit of the user's. */
void callchains_queue(struct callchains *callchains, const void *record, uint32_t most_frames);
/* Unwinds the queued samples, on as many threads as their number is worth. */
void callchains_run(struct callchains *callchains);
/* The next of their chains, which lasts until the next round. */
struct callchain callchains_take(struct callchains *callchains);

/* Unwinds one sample now, into at most `most_words` words, and appends them. */
void callchains_unwind(struct callchains *callchains, const struct sample *sample,
                       size_t most_words, u64_vec *words);
