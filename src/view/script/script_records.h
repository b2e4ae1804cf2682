/* The records other than samples, as `script --show-...-events` prints them. */
#pragma once

#include "base/out.h"
#include "perfdata/sideband.h"

struct shown_records {
    bool tasks, mappings, switches, namespaces, cgroups, losses, rounds, bpf, text_pokes;
};

bool shows_any_record(const struct shown_records *shown);
bool shows_record(const struct shown_records *shown, uint32_t type);
/* From "PERF_RECORD_" to the end of the line. */
void script_put_record(struct out *out, const struct sideband *record);
