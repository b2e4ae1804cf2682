/* What becomes of hits: they are filtered, then printed or counted. */
#pragma once

#include "query/predicate.h"
#include "trace/print.h"

struct trace_query_options {
    string_vec by; /* each a list, as typed */
    const char *sum, *hist;
    bool per_thread, with_hits; /* -s and -S */
    bool json, only_failures, clock_times;
    uint64_t slower_than; /* 0 for no threshold */
    uint64_t interval;    /* 0 for none */
    uint64_t max_events;  /* 0 for no limit */
};

struct trace_query {
    const struct trace_query_options *options;
    bool prints_hits, counts_hits;
    struct summary_query query;
    struct hit_summary summary;
    struct key_reader reader;
    struct hit_printer printer;
    uint64_t interval_end;
    uint64_t taken;
    uint64_t lost, lost_shown; /* the caller keeps `lost` up to date */
    struct arena arena;
};

/* Reads the options. It must not move afterwards. */
MUST_USE struct error *trace_query_init(struct trace_query *trace_query,
                                        const struct trace_query_options *options,
                                        bool has_latency);
void trace_query_deinit(struct trace_query *trace_query);

/* Whether the options name a key of this kind, or of a later one. */
bool trace_query_has_key(const struct trace_query *trace_query, enum key_kind least);
/* Fails if the options name what none of the types has. */
MUST_USE struct error *trace_query_check(struct trace_query *trace_query,
                                         const hit_type_vec *types);
void trace_query_start(struct trace_query *trace_query, struct out *out,
                       struct location_set *locations, bool stacks);

/* Whether a call of this duration could be printed or counted. */
bool trace_query_wants_call(const struct trace_query *trace_query, uint64_t duration);
/* A hit_sink's `take`. */
void trace_query_take(void *trace_query, const struct hit *hit);
/* Prints the intervals that ended before `time`. */
void trace_query_advance(struct trace_query *trace_query, uint64_t time);
bool trace_query_is_full(const struct trace_query *trace_query);
void trace_query_finish(struct trace_query *trace_query);
