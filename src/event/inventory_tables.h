/* The part of an inventory that comes from the tables of vendor events and metrics. */
#pragma once

#include "event/inventory.h"

/* False if the tables have no event for this machine. */
bool inventory_add_table_events(struct event_inventory *inventory, bool deprecated);
/* Adds the metrics, and then their groups. */
MUST_USE struct error *inventory_add_metrics(struct event_inventory *inventory);
