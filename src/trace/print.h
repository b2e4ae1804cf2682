/* Writes hits and summaries, as text or as JSON with one object to a line. */
#pragma once

#include "query/summary.h"

struct hit_printer {
    struct out *out;
    struct key_reader *reader;
    bool json;
    bool stacks;
    uint64_t start_time; /* text shows the time since then */
};

void print_hit(const struct hit_printer *printer, const struct hit *hit);
/* The summary must be sorted. `time` is the end of its interval, or 0 if it covers the whole run.
 */
void print_summary(const struct hit_printer *printer, const struct hit_summary *summary,
                   uint64_t lost, uint64_t time);

/* Nanoseconds as milliseconds with three decimals. */
void out_milliseconds(struct out *out, uint64_t ns, int width);
