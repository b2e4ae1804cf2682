/* Turns stack dumps into call chains while recording. It follows the mappings of the live
 * processes and forgets the rest, so its memory does not grow with the length of the recording. */
#pragma once

#include "perfdata/sample.h"
#include "perfdata/sideband.h"
#include "unwind/unwind.h"

ALLOCATOR struct chains *chains_create(const struct recording *recording);
void chains_destroy(struct chains *chains);

/* Takes the records that are not samples, in order. */
void chains_observe(struct chains *chains, const struct sideband *record);

/* Replaces `chain` by the sample's whole stack as a call chain holds it, with its context marks,
 * and with a cut mark if it does not reach its root. `most_frames` is 0 for no limit of the user's.
 * `most_words` is the room that the record has. */
enum unwind_end chains_unwind(struct chains *chains, const struct sample *sample,
                              uint32_t most_frames, size_t most_words, u64_vec *chain);
