/* Reads a probe's field together with its companions and notes: see event/probe_fields.h. */
#pragma once

#include "tracepoint/field.h"

/* Sets the kind, the style and the companions of a probe's fields. It leaves other formats alone.
 */
void companions_attach(struct tracepoint_format *format, struct arena *arena);
/* tracepoint_field_value(), for a field that has `companions`. */
struct value companions_value(const struct tracepoint_field *field, struct tracepoint_bytes hit,
                              struct out *scratch);
/* Whether a probe's field of this name is one. */
bool is_companion_name(const char *name);
