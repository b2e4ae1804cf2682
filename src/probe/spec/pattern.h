/* The three kinds of pattern in perf-probe(1): globs, lazy line patterns and filters. */
#pragma once

#include "base/arena.h"

/* Whether the text has *, ? or [ that no backslash escapes. */
bool glob_has_wildcard(const char *pattern);
bool glob_matches(const char *pattern, const char *text);
/* A glob that ignores the space in both the pattern and the line. */
bool lazy_matches(const char *pattern, const char *line, size_t length);
/* Whether `wanted`, which may be a glob, is the path or its last components. */
bool path_matches(const char *wanted, const char *path);

enum {
    FILTER_MAX_DEPTH = 64
};

/* Globs joined by & and |, negated by ! and grouped by ( ). & binds more tightly than |. */
struct name_filter;

MUST_USE struct error *name_filter_parse(const char *text, struct arena *arena,
                                         const struct name_filter **filter);
/* A NULL filter passes everything. */
bool name_filter_passes(const struct name_filter *filter, const char *name);
/* Each glob may match EVENT or GROUP:EVENT. */
bool event_filter_passes(const struct name_filter *filter, const char *group, const char *event);
