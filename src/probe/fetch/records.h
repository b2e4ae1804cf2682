/* What shows a struct by its members and an enum by name: see event/probe_fields.h. */
#pragma once

#include "probe/fetch/field_list.h"
#include "probe/fetch/value.h"

/* False if it is no struct or array, has too many members, or none of them can be read there. */
MUST_USE bool record_fetch(const struct probe_value *record, struct fetch_result *fetched);
/* NULL if it is no enum. */
const char *enum_note(struct probe_image *image, const struct ctype_shape *shape);
