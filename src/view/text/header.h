/* What a recording says about itself, as perf's --header shows it. */
#pragma once

#include "base/out.h"
#include "perfdata/reader.h"

/* `extended` adds the topology of processors, caches and memory. */
void header_write(struct out *out, struct perfdata_reader *reader, bool extended);
/* The lines of one feature, if it has any. */
void header_write_feature(struct out *out, const struct recording *recording, enum feature_id id);
