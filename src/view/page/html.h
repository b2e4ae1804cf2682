/* A profile as one web page that works offline. The page's own files are in page/. */
#pragma once

#include "profile/comparison/comparison.h"
#include "profile/language/language.h"

struct html_options {
    const char *title;          /* NULL for the busiest command's name */
    uint32_t event;             /* the one to open with */
    bool source;                /* embed the source text of the hot lines */
    struct frame_loader loader; /* for the other choices of frames, which the page holds too */
    /* Or NULL. Makes it a page of how the last side differs from the first. */
    const comparison_side_vec *sides;
    double noise_errors; /* with those; as in struct comparison_method */
};

/* The profile needs stacks, each sample's address and a timeline. Returns how
 * many lines of source text the page holds. */
size_t html_write(struct out *out, const struct profile *profile,
                  const struct html_options *options);
