/* The fields by which the entries and exits of --latency are paired; see event/probe_fields.h. */
#pragma once

#include "probe/sites/site.h"
#include "probe/tracefs/definition.h"

/* Appends them for `site`, which is `entry` or one of its exits. */
MUST_USE struct error *call_fields_add(struct probe_image *image, struct probe_site *entry,
                                       const struct probe_site *site, probe_field_vec *fields);
