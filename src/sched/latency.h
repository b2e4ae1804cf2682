/* How long each thread waited for a CPU once it was ready: the figures of `sched latency`. */
#pragma once

#include "sched/tracker.h"

enum delay_key {
    DELAY_BY_AVERAGE,
    DELAY_BY_MAX,
    DELAY_BY_COUNT,
    DELAY_BY_RUNTIME,
    DELAY_BY_TID,
    DELAY_KEY_COUNT,
};

struct delay_order {
    enum delay_key keys[DELAY_KEY_COUNT];
    size_t count;
};

/* For an option whose field is a struct delay_order: "avg,max,switch,runtime,pid". */
MUST_USE struct error *delay_order_parse(void *order, const char *text);

struct delay_options {
    struct delay_order order; /* the default's keys break its ties */
    bool per_thread;          /* else threads of one name share a row */
    int_vec cpus;             /* empty for all */
};

struct delay_row {
    const char *comm;
    int32_t tid;
    uint32_t thread_count;
    uint64_t runtime, count, total;
    uint64_t longest, longest_start;
};

typedef VEC(struct delay_row) delay_row_vec;

/* Runs the tracker, and gives a sorted row for whatever got a CPU. Names are the tracker's. */
MUST_USE struct error *delays_collect(struct sched_tracker *tracker,
                                      const struct delay_options *options, delay_row_vec *rows);
