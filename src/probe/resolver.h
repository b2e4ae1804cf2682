/* Chooses the files in which a spec is sought, and keeps them open for its definitions. */
#pragma once

#include "probe/image.h"
#include "probe/spec/spec.h"
#include "probe/temporary.h"
#include "probe/tracefs/definition.h"

/* Set `options`, and `subjects` if there are any; the rest starts zeroed. */
struct probe_resolver {
    const struct probe_options *options;
    struct probe_targets subjects;
    bool may_try_kernel;       /* after the subjects' files */
    bool targets_only;         /* markers are not sought in the cache */
    struct probe_image *named; /* what the options name */
    VEC(struct probe_image *) images;
    struct arena arena;
};

void probe_resolver_deinit(struct probe_resolver *resolver);

/* The file that the options name, or the kernel. */
MUST_USE struct error *probe_resolver_image(struct probe_resolver *resolver,
                                            struct probe_image **image);
/* Parses the spec and appends its definitions, as resolve.h does. */
MUST_USE struct error *probe_resolver_add(struct probe_resolver *resolver, const char *text,
                                          bool latency, definition_vec *definitions);
