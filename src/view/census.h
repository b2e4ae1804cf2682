/* The counts of `report --stats`. */
#pragma once

#include "base/out.h"
#include "perfdata/census.h"

void census_write(struct out *out, const struct census *census, const struct recording *recording);
