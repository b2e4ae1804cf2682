/* The binaries that a recording's samples touch. */
#pragma once

#include "profile/health.h"
#include "profile/pipeline.h"

/* What is looked up in them on the way, which they then remember. */
enum sampled_lookup {
    LOOK_UP_FUNCTIONS,
    LOOK_UP_LINES,
    LOOK_UP_BRANCHES, /* no names, but the ends of branches count as well as frames */
};

struct sampled_binary {
    struct binary *binary;
    uint64_t weight;              /* a sample counts for more than any number of its frames */
    struct health_amount unnamed; /* the samples taken in code without a name */
    struct health_amount unnamed_stacks; /* and those whose innermost unnamed caller is here */
    bool is_runtime;                     /* it is one of a runtime's files */
    uint64_t languageless; /* the samples taken in it without any function_is_of_language() */
};

struct sampled_binaries {
    struct recorded_system system;
    VEC(struct sampled_binary) list; /* most often sampled first */
    uint64_t callerless;             /* samples whose frame pointers led to no caller */
};

/* These fill a zeroed struct, which needs its deinit also after an error. */
MUST_USE struct error *sampled_binaries_find(struct sampled_binaries *sampled,
                                             struct record_source *source,
                                             const struct catalog_options *options,
                                             enum sampled_lookup lookup);
MUST_USE struct error *sampled_binaries_read(struct sampled_binaries *sampled, const char *path,
                                             const struct catalog_options *options,
                                             enum sampled_lookup lookup);
/* Reads with the names section `names`, unless that is empty. Appends to `section` that one with
 * the sampled functions added. */
MUST_USE struct error *sampled_binaries_name(struct sampled_binaries *sampled, const char *path,
                                             const struct catalog_options *options,
                                             const void *names, size_t names_size,
                                             struct out *section);
void sampled_binaries_deinit(struct sampled_binaries *sampled);
