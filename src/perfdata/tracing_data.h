/* Tracing data: the formats of a recording's tracepoints. */
#pragma once

#include "perfdata/recording.h"

/* Reads the format of each tracepoint event from tracefs into FEATURE_TRACING_DATA, and sets the
 * events' `format`. Setting an event's `tracepoint` before saves a search by id. It does nothing if
 * there are no tracepoints. */
MUST_USE struct error *recording_load_formats(struct recording *recording);

/* Sets `format` and `tracepoint` in the events from FEATURE_TRACING_DATA, if that was recorded. */
MUST_USE struct error *recording_parse_formats(struct recording *recording);
