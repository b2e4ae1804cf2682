/* The latest PERF_RECORD_NAMESPACES of each live thread, for the start of a file of a series. */
#pragma once

#include "base/map.h"
#include "base/out.h"
#include "perfdata/sideband.h"

/* A zeroed one is ready. */
struct namespace_records {
    struct map by_tid;
};

void namespace_records_deinit(struct namespace_records *namespaces);
/* Takes any record that is not a sample, in the live layout. */
void namespace_records_observe(struct namespace_records *namespaces, const struct sideband *record);
void namespace_records_write(const struct namespace_records *namespaces, struct out *records);
