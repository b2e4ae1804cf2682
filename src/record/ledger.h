/* The names and mappings that hold now, as the records that would establish them. A file that
 * starts in the middle of a recording begins with them, and they let the past be forgotten. */
#pragma once

#include "base/map.h"
#include "base/out.h"

/* A zeroed ledger is empty. It takes and gives records in the layout of capture/ring/ring_record.h.
 */
struct ledger {
    struct map threads, processes; /* by id */
};

void ledger_deinit(struct ledger *ledger);

/* Takes the records that are not samples, in order. */
void ledger_apply(struct ledger *ledger, const void *record);
/* Appends the records, with a time of 0. */
void ledger_write(const struct ledger *ledger, struct out *records);
