/* Reading the texts of --latency, --until and --match. */
#pragma once

#include "query/timed_calls.h"

/* "SYSTEM:NAME", as against the spec of a probe or a marker. */
bool text_names_tracepoint(const char *text);

/* `text` is a list of tid, pid or cpu, and FIELD or START_FIELD=END_FIELD. NULL is by thread. */
MUST_USE struct error *span_match_parse(const char *text, struct arena *arena,
                                        struct span_match *start, struct span_match *end);
/* Fails unless the running kernel's tracepoint has the field that it is to be matched by. */
MUST_USE struct error *span_match_check(const struct span_match *match, const char *tracepoint,
                                        const char *label);

/* A spec that fetches the result under the name that the key $retval reads. */
const char *spec_with_result(const char *spec, struct arena *arena);
