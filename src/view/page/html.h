/* A profile as one web page that works offline. The page's own files are in page/. */
#pragma once

#include "profile/profile.h"

struct html_options {
    const char *title; /* NULL for the busiest command's name */
    uint32_t event;    /* the one to open with */
    bool source;       /* embed the source text of the hot lines */
};

/* Raises the options to what the page needs of a profile. */
void html_prepare(struct profile_options *options);
/* Returns how many lines of source text the page holds. */
size_t html_write(struct out *out, const struct profile *profile,
                  const struct html_options *options);
