/* Values as the keys of rows, and in JSON. */
#pragma once

#include "expr/value.h"

/* Appends a value with its text or stack, so that equal values give equal bytes. */
void value_pack(const struct value *value, struct out *bytes);
/* Reads the next packed value, which points into the bytes. They must be aligned to 8. */
struct value value_unpack(const char **bytes);
/* Numbers stay numbers, and a stack is an array of names. */
void out_json_value(struct out *out, const struct value *value);
