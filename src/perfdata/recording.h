/* What a recording says about itself, apart from its records: the same for a file, a pipe and a
 * live capture. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "binary/catalog.h"
#include "event/abi.h"

struct tep_event;

struct recording_event {
    uint32_t index; /* in the recording's events */
    struct event_attr attr;
    const char *name; /* never NULL */
    u64_vec ids;
    uint32_t leader;          /* the index of its group's leader; its own if it has no group */
    uint32_t member_count;    /* on a leader, itself included; else 0 */
    const char *group_name;   /* on a leader, or NULL */
    struct tep_event *format; /* a tracepoint's, or NULL */
};

struct recording_build_id {
    const char *path;
    struct build_id id;
    bool kernel;
};

struct recording {
    const char *name; /* for messages */
    VEC(struct recording_event *) events;
    VEC(struct recording_build_id) build_ids;
    struct binary_origin origin;
    const char *hostname;           /* NULL if not recorded */
    uint64_t first_time, last_time; /* of the samples; 0 if not recorded */
    struct map event_by_id;
    struct arena arena;
};

void recording_deinit(struct recording *recording);

/* NULL if no event has this id. */
const struct recording_event *recording_event_by_id(const struct recording *recording, uint64_t id);
/* NULL if none was recorded for the path. */
const struct build_id *recording_build_id(const struct recording *recording, const char *path);
