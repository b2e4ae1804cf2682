/* Finds where the records of a stretch of a mapped file begin, without what comes before it.
 *
 * The first record is guessed by the look of its header. Nothing depends on a good guess: a survey
 * may be used only if the records before it turn out to end at its `first`, and then it holds just
 * what a walk from there would have found. */
#pragma once

#include "perfdata/record_source.h"

struct record_survey {
    /* The stretch: of RECORD_BLOCK_SIZE bytes at most. Its last record may go on to `data_end`. */
    const uint8_t *start, *end, *data_end;
    size_t usual_size; /* of a record, roughly; it affects only the speed */
    /* From the guessed record to the end of the stretch, or to the first record that is not plain.
     */
    struct record_block block;
};

/* Whether a record with `available` bytes from its start is whole, and needs nothing but noting. */
static inline bool record_is_plain(struct perf_event_header header, size_t available)
{
    return header.size >= sizeof header && header.size <= available &&
           (header.type - 1 < RECORD_KERNEL_END - 1 || header.type == RECORD_FINISHED_ROUND);
}

/* Fills the block. Surveys may run side by side. */
void survey_run(struct record_survey *survey);
