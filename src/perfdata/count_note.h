/* What `stat record` adds to perf's records of counts. See docs/internals/file-format.md. */
#pragma once

#include "perfdata/recording.h"

#define COUNT_NOTE_MAGIC UINT64_C(0x746e6345444e4f53) /* "SONDEcnt" */

enum {
    RECORD_COUNT_NOTE = RECORD_EVENT_TYPE /* perf passes over it */
};

static inline bool count_note_starts(const void *body, size_t size)
{
    struct cursor cursor = cursor_over(body, size, NULL, 0);
    return cursor_u64(&cursor) == COUNT_NOTE_MAGIC;
}

/* Whether `stat record` made it. perf's pipes have no features, and only their events tell. */
static inline bool recording_has_counts(const struct recording *recording)
{
    bool only_counts = true;
    VEC_FOREACH (event, &recording->events) {
        const struct perf_event_attr *attr = &(*event)->attr.base;
        only_counts &= !attr->sample_period && !attr->sample_id_all &&
                       !(attr->sample_type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER) &&
                       attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING;
    }
    return only_counts;
}

/* For the commands that need samples. */
static inline MUST_USE struct error *recording_refuse_counts(const struct recording *recording)
{
    if (!recording_has_counts(recording))
        return NULL;
    return error_new("%s holds counts, not samples; show them with 'sonde stat report'",
                     recording->name);
}
