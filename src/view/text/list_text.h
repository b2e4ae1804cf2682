/* What `list` prints. */
#pragma once

#include "base/out.h"
#include "event/inventory.h"

struct listing_style {
    bool descriptions, long_descriptions;
    bool details; /* encodings and formulas */
};

void inventory_put_text(struct out *out, const struct event_inventory *inventory,
                        const struct listing_style *style);
/* An array of objects with perf's keys, and "Available". */
void inventory_put_json(struct out *out, const struct event_inventory *inventory);
/* Names and aliases, split by spaces. */
void inventory_put_names(struct out *out, const struct event_inventory *inventory);
