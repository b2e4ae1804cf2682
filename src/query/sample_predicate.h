/* --filter for the commands that read samples one by one, such as report and script. */
#pragma once

#include "profile/filter.h"

/* Makes the filter keep only the samples that pass an expression of predicate.h, beside any that
 * were added before. Keys and fields are as in a trace, but nothing is paired. */
MUST_USE struct error *sample_predicate_add(struct sample_filter *filter, const char *text);
