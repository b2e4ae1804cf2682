/* An attr in words. */
#pragma once

#include "base/out.h"
#include "event/abi.h"

/* The name that perf gives an attr whose file names none: "cycles:u", "L1-dcache-load-misses",
 * "raw 0x1a8", "mem:0x1000:rw". A tracepoint is "unknown tracepoint": its format has its name. */
void attr_put_name(struct out *out, const struct perf_event_attr *attr);

enum attr_layout {
    ATTR_EVLIST, /* "type: 1, size: 128, ...", as in `evlist -v`; no newline */
    ATTR_HEADER, /* "type = 1, size = 128, ...", as in `report --header`; no newline */
    ATTR_LINES,  /* a ruled block with a field to a line, as in `record -vv` */
};

/* The fields that are not zero. */
void attr_put_fields(struct out *out, const struct perf_event_attr *attr, enum attr_layout layout);
