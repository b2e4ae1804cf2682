/* Where Go keeps parameters and results. Its DWARF leaves out the words of a value that the
 * function does not use and, in older versions, repeats others or leaves no gap for them. */
#pragma once

#include "probe/fetch/ctype.h"
#include "probe/fetch/location.h"

/* What can be relied on of a variable's `described` location, with what the convention adds. */
struct value_location go_variable_location(struct probe_image *image, struct probe_site *site,
                                           Dwarf_Die *variable, struct value_location described);
/* Whether the function takes its parameters and leaves its results in registers. */
bool go_uses_registers(struct probe_site *site);
/* The first result, at a return. In registers, structs and arrays are not located. */
MUST_USE bool go_result(struct probe_image *image, struct probe_site *site, struct ctype *type,
                        struct value_location *location);
