/* What to try when a function is not found. */
#pragma once

#include "probe/function_name.h"
#include "probe/image.h"

/* Adds near names, the library or module that has the function, or the missing debug package. */
MUST_USE struct error *suggest_functions(struct image *image, const struct name_query *query,
                                         struct error *error);
