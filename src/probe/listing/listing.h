/* What can be probed, and where the existing probes are. Each listing is in a file of its name,
 * and what it gives points into the image's arena. */
#pragma once

#include "probe/image.h"
#include "probe/spec/pattern.h"
#include "probe/tracefs/definition.h"

/* Sorted names, each of which can be probed as it is. Without a filter, "_*" is left out. */
void list_functions(struct probe_image *image, const struct name_filter *filter, string_vec *names);

struct listed_line {
    const char *text;
    bool can_be_probed;
};

struct listed_region {
    const char *function; /* or NULL, and then lines count from the file's start */
    const char *path;
    uint64_t first_line;
    struct listed_line *lines;
    size_t line_count;
};
typedef VEC(struct listed_region) listed_region_vec;

MUST_USE struct error *list_lines(struct probe_image *image, const char *range,
                                  listed_region_vec *regions);

struct variables_request {
    const struct name_filter *filter;
    bool externs;
    bool ranges; /* also list those that cannot be read at the site, and where each can */
};

enum listed_variable_state {
    LISTED_READABLE,
    LISTED_ELSEWHERE,
    LISTED_OPTIMISED_OUT,
    LISTED_GLOBAL,
};

struct listed_range {
    int64_t start, end; /* from the start of the site's function */
};

/* The state and the ranges are set only if ranges were asked for. */
struct listed_variable {
    const char *type, *name;
    enum listed_variable_state state;
    struct listed_range *ranges;
    size_t range_count;
};

struct listed_site {
    const char *function;
    uint64_t offset;
    struct listed_variable *variables;
    size_t variable_count;
};

struct listed_point {
    const char *spec;
    struct listed_site *sites;
    size_t site_count;
};

MUST_USE struct error *list_variables(struct probe_image *image, const char *point,
                                      const struct variables_request *request,
                                      struct listed_point *listed);

/* Sets each description, in `arena`, by tracing the probe back to its function and line as far as
 * its file can be read. Of a function's return instructions, one is kept. */
void describe_probes(const struct probe_options *options, definition_vec *definitions,
                     struct arena *arena);
