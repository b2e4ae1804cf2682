/* From a probe's argument to the field that fetches it at one site. */
#pragma once

#include "probe/fetch/variables.h"
#include "probe/spec/spec.h"
#include "probe/tracefs/definition.h"

struct fetch_result {
    struct probe_field field; /* named after the variable or member, if there is one */
    unsigned signed_bits;     /* not 0 if the kernel reads as unsigned what is signed */
    bool is_real;             /* the field holds the bits of a float or a double, and says so */
    const char *remark;       /* something to tell the user once, or NULL */
};

/* An error whose code is ENODATA says that the value is not to be had at this site, and ENOENT that
 * nothing there has the name. Another site may do better. */
MUST_USE struct error *fetch_argument(struct probe_image *image, struct probe_site *site,
                                      const struct probe_argument *argument,
                                      struct fetch_result *fetched);
/* The same for a variable that is already found. */
MUST_USE struct error *fetch_variable(struct probe_image *image, struct probe_site *site,
                                      const struct probe_variable *variable,
                                      const struct probe_argument *argument,
                                      struct fetch_result *fetched);
/* Whether a probe can read the variable, a part of it, or what it points to. */
bool variable_is_reachable(struct probe_image *image, struct probe_site *site,
                           const struct probe_variable *variable);

/* In fetch_raw.c: an argument in the kernel's own syntax. */
MUST_USE struct error *fetch_raw(struct probe_image *image, struct probe_site *site,
                                 const struct probe_argument *argument,
                                 struct fetch_result *fetched);
/* The fetch of the first result register at a return site. */
const char *fetch_of_result(const struct probe_image *image, const struct probe_site *site);
