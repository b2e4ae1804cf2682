/* Turns the samples of a plan's events into hits. */
#pragma once

#include "trace/plan.h"
#include "trace/trace_query.h"

struct decoder;

/* Checks the filters and the answer's keys against the events that were opened, and gives the
 * kernel what it can test of the filters. It borrows all its arguments. */
MUST_USE struct error *decoder_create(const struct trace_plan *plan,
                                      const struct live_options *options, struct live_capture *live,
                                      struct trace_query *trace_query, struct decoder **decoder);
void decoder_destroy(struct decoder *decoder);
DEFINE_AUTO(struct decoder, decoder_destroy)

/* Whether any event records stacks. */
bool decoder_has_stacks(const struct decoder *decoder);

/* Samples and the other records, in time order. */
void decoder_take_sample(struct decoder *decoder, const struct sample *sample,
                         struct sample_resolver *resolver);
void decoder_take_record(struct decoder *decoder, const struct sideband *record);
/* Call it between batches. */
void decoder_expire(struct decoder *decoder);
/* Gives what is still open, and says how many calls could not be timed. */
void decoder_finish(struct decoder *decoder);
