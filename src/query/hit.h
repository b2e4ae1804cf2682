/* A hit is one thing that happened: a sample of an event, a call of a function or a system call.
 * Filters, summaries and the printer see all three alike, as named values. */
#pragma once

#include "profile/system/resolver.h"
#include "query/value.h"

struct hit_field {
    const char *name;
    enum value_kind kind;
    const struct number_style *style;
    unsigned size;  /* of a number, in bytes */
    bool in_kernel; /* the kernel's filters know it by this name */
};

enum hit_shape {
    HIT_SAMPLE, /* an event that is no tracepoint: what it tells is where it happened */
    HIT_TRACEPOINT,
    HIT_CALL,
    HIT_SYSCALL, /* its last two fields are "ret" and "errno" */
};

/* Of a page fault of --pf, by index. */
enum fault_field {
    FAULT_ADDRESS = 2,
    FAULT_CODE,
    FAULT_MAPPING,
    FAULT_OFFSET,
    FAULT_IS_EXECUTABLE,
};

struct hit_type {
    const char *name;
    enum hit_shape shape;
    VEC(struct hit_field) fields;
    const struct predicate *filter; /* or NULL */
    bool lacks_cpu;
    bool is_fault; /* it has the fields of enum fault_field */
    bool has_path; /* a system call that is about a file */
};

typedef VEC(const struct hit_type *) hit_type_vec;
typedef VEC(const struct code_location *) location_vec;

#define NO_DURATION UINT64_MAX

struct hit {
    const struct hit_type *type;
    const struct value *values; /* one for each field */
    uint64_t time;
    uint64_t duration; /* NO_DURATION unless both ends of a call were seen */
    struct task task;
    int32_t cpu;
    /* Innermost first. It is only the sampled place if no stacks are recorded, and empty if nobody
     * asks where hits happen. */
    const location_vec *places;
    /* Only for a system call, and each may be NULL. */
    const char *path;                    /* the file that it is about */
    const char *const *descriptor_paths; /* one for each argument */
};

/* What the selected sample says of a hit: all but its values and its duration. */
static inline struct hit hit_of_sample(const struct hit_type *type, const struct sample *sample,
                                       const struct sample_resolver *resolver,
                                       const location_vec *places)
{
    return (struct hit){.type = type,
                        .time = sample->time,
                        .duration = NO_DURATION,
                        .task = *resolver_task(resolver),
                        .cpu = sample->cpu,
                        .places = places};
}

/* NULL if the type has no such field. */
const struct hit_field *hit_type_field(const struct hit_type *type, const char *name);
/* Replaces `places` with the selected sample's stack, or with only its innermost place. */
void places_resolve(location_vec *places, struct sample_resolver *resolver, bool whole_stack);
