/* Values as the keys of rows. */
#pragma once

#include "expr/value.h"

/* Appends a value with its text or stack, so that equal values give equal bytes. */
void value_pack(const struct value *value, struct out *bytes);
/* Reads the next packed value, which points into the bytes. They must be aligned to 8. */
struct value value_unpack(const char **bytes);
