/* Annotations for scripts. docs/annotate.md gives the format. */
#pragma once

#include "view/annotate/text.h"

/* Opens the document and its array of symbols, whose items annotate_write_json() makes. */
void annotate_json_start(struct json *json, const struct annotate_columns *columns);
annotation_writer annotate_write_json;
