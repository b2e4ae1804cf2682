/* The hits and summaries of a query, as text or as JSON with one object to a line. */
#pragma once

#include "query/query.h"

extern const struct query_view trace_text_view, trace_json_view;
/* These show only a summary by stack. */
extern const struct query_view trace_folded_view, trace_flame_graph_view;

/* What the files of this folder share. */
void trace_text_summary(struct query *query, uint64_t lost, uint64_t time);
/* Nanoseconds as milliseconds with three decimals. */
void out_milliseconds(struct out *out, uint64_t ns, int width);
