/* What to try when a function is not found. */
#pragma once

#include "probe/image.h"
#include "probe/spec/function_name.h"

/* Adds near names, the library or module that has the function, or the missing debug package. */
MUST_USE struct error *suggest_functions(struct probe_image *image, const struct name_query *query,
                                         struct error *error);
