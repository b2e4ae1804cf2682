/* Where the fields lie in the records of our own rings. Every event asks for the same leading
 * fields, so that the draining thread finds a record's time and event without decoding it. */
#pragma once

#include "perfdata/record_builder.h"

#define RING_SAMPLE_TYPE                                                                           \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct sample_head {
    struct perf_event_header header;
    uint64_t id, ip;
    int32_t pid, tid;
    uint64_t time;
};

/* Ends every record that is not a sample. */
struct record_trailer {
    int32_t pid, tid;
    uint64_t time;
    uint32_t cpu, unused;
    uint64_t id;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
    struct record_trailer trailer;
};

/* A record that may wrap around the end of its ring. */
struct record_view {
    const uint8_t *base;
    uint64_t start, mask;
};

static inline struct record_view record_view_of(const void *record)
{
    return (struct record_view){.base = record, .start = 0, .mask = UINT64_MAX};
}

static inline uint64_t record_view_word(struct record_view view, size_t offset)
{
    uint64_t word;
    memcpy(&word, view.base + ((view.start + offset) & view.mask), sizeof word);
    return word;
}

static inline struct perf_event_header record_view_header(struct record_view view)
{
    struct perf_event_header header;
    memcpy(&header, view.base + (view.start & view.mask), sizeof header);
    return header;
}

uint64_t record_view_time(struct record_view view);
/* Appends the bytes from offset `from` up to `to`. */
void record_view_copy(struct record_view view, size_t from, size_t to, struct out *out);

/* Offsets in a sample. An absent field starts where the next one does. */
struct sample_layout {
    size_t cpu, chain, raw, registers, stack, rest;
};

struct sample_layout sample_layout(const struct perf_event_attr *attr, struct record_view view);

static inline uint64_t ring_sample_period(const struct perf_event_attr *attr,
                                          const struct sample_head *sample)
{
    const uint64_t *after_cpu = (const uint64_t *)(sample + 1) + 1;
    if (!(attr->sample_type & PERF_SAMPLE_PERIOD))
        return attr->sample_period;
    return after_cpu[attr->sample_type & PERF_SAMPLE_ADDR ? 1 : 0];
}

/* Appends a made-up sample in user space, whose address is a mark and is all of its stack. Its
 * other fields are empty. The event must not have PERF_SAMPLE_READ. */
void ring_put_mark(struct out *out, const struct perf_event_attr *attr,
                   const struct sample_head *head, uint32_t cpu, uint64_t period);

/* Appends a record that is not a sample: `body`, then `text` unless it is NULL, then the trailer.
 */
void record_put(struct out *out, uint32_t type, uint16_t misc, const void *body, size_t size,
                const char *text, const struct record_trailer *trailer);
