/* What the web page needs to show one side of a comparison against the baseline. */
#pragma once

#include "base/json.h"
#include "profile/comparison/comparison.h"
#include "view/page/html_pack.h"

/* Writes the member "comparisons" of a JSON object, with one for each event that all inputs have.
 */
void html_comparison_write(struct json *json, const struct profile *profile,
                           const comparison_side_vec *sides, double noise_errors,
                           const struct html_pack *pack);
