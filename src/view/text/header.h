/* What a recording says about itself, as perf's --header shows it. */
#pragma once

#include "base/out.h"
#include "perfdata/reader.h"

/* `extended` adds the topology of processors, caches and memory. */
void header_write(struct out *out, struct perfdata_reader *reader, bool extended);
