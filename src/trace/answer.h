/* What becomes of hits: they are filtered, then printed or counted. */
#pragma once

#include "trace/predicate.h"
#include "trace/print.h"

struct answer_options {
    string_vec by; /* each a list, as typed */
    const char *sum, *hist;
    bool per_thread, with_hits; /* -s and -S */
    bool json, only_failures, clock_times;
    uint64_t slower_than; /* 0 for no threshold */
    uint64_t interval;    /* 0 for none */
    uint64_t max_events;  /* 0 for no limit */
};

struct answer {
    const struct answer_options *options;
    bool prints_hits, counts_hits;
    struct summary_query query;
    struct summary summary;
    struct key_reader reader;
    struct printer printer;
    uint64_t interval_end;
    uint64_t taken;
    uint64_t lost, lost_shown; /* the caller keeps `lost` up to date */
    struct arena arena;
};

/* Reads the options. It must not move afterwards. */
MUST_USE struct error *answer_init(struct answer *answer, const struct answer_options *options,
                                   bool has_latency);
void answer_deinit(struct answer *answer);

/* Whether the options name a key of this kind, or of a later one. */
bool answer_has_key(const struct answer *answer, enum key_kind least);
/* Fails if the options name what none of the types has. */
MUST_USE struct error *answer_check(struct answer *answer, const hit_type_vec *types);
void answer_start(struct answer *answer, struct out *out, struct locations *locations, bool stacks);

/* Whether a call of this duration could be printed or counted. */
bool answer_wants_call(const struct answer *answer, uint64_t duration);
/* A hit_sink's `take`. */
void answer_take(void *answer, const struct hit *hit);
/* Prints the intervals that ended before `time`. */
void answer_advance(struct answer *answer, uint64_t time);
bool answer_is_full(const struct answer *answer);
void answer_finish(struct answer *answer);
