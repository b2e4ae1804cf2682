/* What a recording says about itself, apart from its records: the same for a file, a pipe and a
 * live capture. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "binary/catalog.h"
#include "perfdata/format.h"
#include "tracepoint/format.h"

struct recording_event {
    uint32_t index; /* in the recording's events */
    struct event_attr attr;
    const char *name; /* never NULL */
    u64_vec ids;
    uint32_t leader;        /* the index of its group's leader; its own if it has no group */
    uint32_t member_count;  /* on a leader, itself included; else 0 */
    const char *group_name; /* on a leader, or NULL */
    const struct tracepoint_format *format; /* a tracepoint's, or NULL */
    const char *tracepoint;  /* "SYSTEM:NAME", which `name` need not be; may be NULL */
    const char *notes;       /* to be added to a probe's print format; or NULL */
    bool has_stack_overflow; /* see unwind/stack_memory.h; never set by what a file holds */
};

/* One section of the header, in our byte order. */
struct recording_feature {
    const uint8_t *data; /* NULL if it was not recorded */
    size_t size;
    uint64_t file_offset;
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
    struct recording_feature features[FEATURE_LIMIT];
    struct tracepoint_machine *traced_machine;   /* NULL without tracing data */
    const struct runtime_launch *runtime_launch; /* only a live one has it */
    struct map event_by_id;
    struct interner build_id_paths; /* numbered as `build_ids` */
    struct arena arena;
};

/* A zeroed recording is empty. */
void recording_deinit(struct recording *recording);

/* Appends an event that is in no group. `name` is copied. */
struct recording_event *recording_add_event(struct recording *recording,
                                            const struct event_attr *attr, const char *name);
void recording_add_id(struct recording *recording, struct recording_event *event, uint64_t id);
/* False if the path had one already, which is then kept. */
bool recording_add_build_id(struct recording *recording, const char *path,
                            const struct build_id *id, bool kernel);
/* Copies the data. */
void recording_set_feature(struct recording *recording, enum feature_id id, const void *data,
                           size_t size);
/* Empty if the feature was not recorded. */
struct cursor recording_feature(const struct recording *recording, enum feature_id id);

/* NULL if no event has this id. */
const struct recording_event *recording_event_by_id(const struct recording *recording, uint64_t id);
/* NULL if none was recorded for the path. */
const struct build_id *recording_build_id(const struct recording *recording, const char *path);
/* Whether the kernel was asked to put build-ids in the MMAP2 records. */
bool recording_maps_with_build_ids(const struct recording *recording);
