/* The binaries and functions that a recording's samples touch. */
#pragma once

#include "base/out.h"
#include "base/vec.h"
#include "binary/binary.h"

struct sampled {
    bool with_lines;         /* set it to have source lines looked up too */
    struct catalog *catalog; /* each sampled function has been looked up in it */
    binary_vec binaries;     /* those with a sample or a frame, most often sampled first */
    u64_vec unnamed;         /* by binary id: the samples taken in code without a name */
};

/* `names`, if not NULL, stands in for the recording's names section. */
MUST_USE struct error *sampled_read(struct sampled *sampled, const char *path,
                                    const struct catalog_options *options, const void *names,
                                    size_t names_size);
void sampled_deinit(struct sampled *sampled);

/* A line "ID PATH" for each sampled build that the cache lacks. */
MUST_USE struct error *sampled_list_uncached(const char *path, struct out *out);
/* Has `catalog` fetch the debug files of the recording's binaries, the most often sampled first. */
void sampled_prefetch(const char *path, const struct catalog_options *options,
                      struct catalog *catalog);
