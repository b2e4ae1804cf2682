/* What a dump says of a record, from "PERF_RECORD_" on, in whole lines. */
#pragma once

#include "base/hex.h"
#include "perfdata/reader.h"
#include "perfdata/sideband.h"
#include "profile/system/resolver.h"

/* The resolver has the sample selected. */
void dump_put_sample(struct out *out, const struct sample *sample, struct sample_resolver *resolver,
                     enum arch arch);
void dump_put_other(struct out *out, const struct sideband *record, struct perfdata_reader *reader);

/* These serve both. */
void dump_put_chain(struct out *out, const record_word *chain, uint64_t count);
/* Counters' values, laid out by an attr's `read_format`. */
void dump_put_counts(struct out *out, struct cursor counts, uint64_t format);

/* printf's %#x. */
static inline void dump_put_hex(struct out *out, uint64_t value)
{
    if (value)
        out_string(out, "0x");
    out_hex(out, value, 0);
}
