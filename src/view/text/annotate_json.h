/* Annotations for scripts. docs/annotate.md gives the format. */
#pragma once

#include "view/text/annotate_text.h"

/* Up to the first symbol. Commas go between the symbols, and ANNOTATE_JSON_END after them. */
void annotate_write_json_start(struct out *out, const struct annotate_columns *columns);
annotation_writer annotate_write_json;
#define ANNOTATE_JSON_END "\n]}\n"
