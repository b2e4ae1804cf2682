/* `stat report`: shows a recording of counts as `stat` showed the run. */
#pragma once

#include "count/count.h"
#include "perfdata/reader.h"

/* Of the options it heeds the aggregation, `no_merge`, `no_scale`, `by_place` and `summary`. Those
 * that are not set become the recording's before anything is shown. */
MUST_USE struct error *count_replay(struct count_options *options, struct perfdata_reader *reader,
                                    const struct count_sink *sink);
