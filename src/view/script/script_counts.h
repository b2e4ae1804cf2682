/* `script` on a recording of counts: a line for each reading, as `perf script` prints it. */
#pragma once

#include "base/out.h"
#include "perfdata/reader.h"

MUST_USE struct error *script_write_counts(struct out *out, struct perfdata_reader *reader);
