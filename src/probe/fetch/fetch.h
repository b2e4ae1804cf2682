/* From a probe's argument to the field that fetches it at one site. */
#pragma once

#include "probe/fetch/field_list.h"
#include "probe/fetch/value.h"
#include "probe/fetch/variables.h"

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
/* The same for an object, to which the argument's steps and type are applied. */
MUST_USE struct error *fetch_value(struct probe_value *value, const struct probe_argument *argument,
                                   struct fetch_result *fetched);
/* A value of at most 8 bytes, or the first 8 of a larger one. `cast` may be NULL. */
MUST_USE struct error *fetch_number(struct probe_value *value, struct ctype_shape shape,
                                    const char *cast, struct fetch_result *fetched);
/* Gives the field a type that the user wrote out. */
void fetch_set_type(const struct probe_image *image, const char *type,
                    struct fetch_result *fetched);
/* Whether a probe can read the variable, a part of it, or what it points to. */
bool variable_is_reachable(struct probe_image *image, struct probe_site *site,
                           const struct probe_variable *variable);

/* In fetch_retval.c: $retval, and what it leads to. */
MUST_USE struct error *fetch_retval(struct probe_image *image, struct probe_site *site,
                                    const struct probe_argument *argument,
                                    struct fetch_result *fetched);

/* In fetch_raw.c: an argument in the kernel's own syntax. */
MUST_USE struct error *fetch_raw(struct probe_image *image, struct probe_site *site,
                                 const struct probe_argument *argument,
                                 struct fetch_result *fetched);
/* The fetch of the first result register at a return site. */
const char *fetch_of_result(const struct probe_image *image, const struct probe_site *site);
