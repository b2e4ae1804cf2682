/* From one site and its fields to a definition: its names, its description and its place. */
#pragma once

#include "probe/sites/site.h"
#include "probe/spec/spec.h"
#include "probe/tracefs/definition.h"

/* Appends it, unless its event already has that place. The error's code is ENOEXEC if the site has
 * no safe instruction. */
MUST_USE struct error *probe_define(struct probe_image *image, const struct probe_spec *spec,
                                    struct probe_site *site, const probe_field_vec *fields,
                                    definition_vec *definitions);
