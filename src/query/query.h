/* What becomes of hits: they are filtered, then shown one by one or counted. */
#pragma once

#include "query/call_pairing.h"
#include "query/predicate.h"
#include "query/summary.h"

struct query;

/* Shows the answers, on the query's `out`. */
struct query_view {
    void (*hit)(struct query *query, const struct hit *hit); /* NULL for a flame graph */
    /* The query's summary, sorted. `time` is the end of its interval, or 0 for the whole run. */
    void (*summary)(struct query *query, uint64_t lost, uint64_t time);
};

struct query_options {
    string_vec by; /* each a list, as typed */
    const char *sum, *hist;
    bool per_thread, with_hits; /* -s and -S */
    bool joins_threads;         /* in their summary */
    bool hides_comm;
    bool json, only_failures, clock_times;
    uint64_t slower_than;     /* 0 for no threshold */
    uint64_t interval;        /* 0 for none */
    uint64_t max_events;      /* 0 for no limit */
    uint64_t limit;           /* on a summary's rows; 0 leaves it to the view */
    int min_stack, max_stack; /* frames; 0 for no limit */
    const struct query_view *view;
};

struct query {
    const struct query_options *options;
    bool shows_hits, counts_hits, has_started;
    bool times_calls;
    bool has_stacks; /* some event records them */
    struct hit_summary summary;
    struct key_reader reader;
    struct out out;      /* the caller opens it */
    uint64_t start_time; /* text shows the time since then */
    uint64_t interval_end;
    uint64_t taken;
    uint64_t lost, lost_shown;    /* the caller keeps `lost` up to date */
    struct untimed_calls untimed; /* since the last summary; the caller counts them */
    struct arena arena;
};

MUST_USE struct error *query_init(struct query *query, const struct query_options *options,
                                  bool has_latency);
void query_deinit(struct query *query);

/* Whether the options name a key of this kind, or of a later one. */
bool query_has_key(const struct query *query, enum key_kind least);
bool query_has_key_of(const struct query *query, enum key_kind kind);
/* Whether the options name $retval. */
bool query_options_name_result(const struct query_options *options);
/* Fails if the options or a type's filter name what none of the types has. */
MUST_USE struct error *query_check(struct query *query, const hit_type_vec *types);
/* Whether a call of this duration could be shown, or counted by its place. */
bool query_wants_call(const struct query *query, uint64_t duration);

void query_start(struct query *query, uint64_t time);
void query_take(struct query *query, const struct hit *hit);
/* Shows the intervals that ended before `time`. */
void query_advance(struct query *query, uint64_t time);
bool query_is_full(const struct query *query);
/* Shows the last summary, and closes `out`. */
MUST_USE struct error *query_finish(struct query *query, uint64_t time);
