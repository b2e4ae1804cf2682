/* What `sonde probe` shows, in perf's layouts. Each is in a file of its name. */
#pragma once

#include "probe/image.h"
#include "probe/spec/pattern.h"
#include "probe/tracefs/definition.h"

/* --funcs. Each name can be probed as it is printed. Without a filter, "_*" is left out. */
void show_functions(struct probe_image *image, const struct name_filter *filter, struct out *out);

/* --line */
MUST_USE struct error *show_lines(struct probe_image *image, const char *range, struct out *out);

struct variables_request {
    const struct name_filter *filter;
    bool externs;
    bool ranges;
};

/* --vars */
MUST_USE struct error *show_variables(struct probe_image *image, const char *point,
                                      const struct variables_request *request, struct out *out);

/* --list. Each probe is traced back to its function and line, as far as its file can be read. */
void show_probes(const struct probe_options *options, const definition_vec *definitions,
                 struct out *out);
/* One line of that, or of what --add reports. */
void show_event_line(const struct probe_definition *definition, const char *description,
                     struct out *out);
