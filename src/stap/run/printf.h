/* Formats values as SystemTap does, which in its corners is not as C does. */
#pragma once

#include "base/out.h"
#include "stap/syntax/format.h"

/* The value of a %m or %M is the bytes, in hexadecimal. */
void stap_format_values(struct out *out, const struct stap_format *format,
                        const union stap_value *values);
/* With a backslash if it is not printable, or is the `quote` or a backslash. */
void stap_escape_character(struct out *out, unsigned char character, char quote);
