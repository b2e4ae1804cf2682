/* The records other than samples, as `script --show-...-events` prints them. */
#pragma once

#include "base/out.h"
#include "perfdata/sideband.h"
#include "profile/filter.h"

struct shown_records {
    bool tasks, mappings, switches, namespaces, cgroups, losses, rounds, bpf, text_pokes;
};

bool shows_any_record(const struct shown_records *shown);
bool shows_record(const struct shown_records *shown, uint32_t type);
/* By time, CPU and task. One without a time, which the recorder made up, always passes. */
bool record_passes(const struct sample_filter *filter, const struct pipeline_worker *worker,
                   const struct sideband *record);
/* What follows the header. */
struct cursor sideband_body(const struct sideband *record);

/* "r-xp" */
struct mapping_rights {
    char text[5];
};

struct mapping_rights mapping_rights_of(const struct sideband *record);
/* By its place in a NAMESPACES record: "net". */
const char *namespace_name(uint64_t index);

/* From "PERF_RECORD_" to the end of the line. */
void script_put_record(struct out *out, const struct sideband *record);
