/* The CPU makers' own event names, from libpfm4. It is loaded only when a name needs it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "event/abi.h"

struct vendor_events;

/* Without the library it knows no event. libpfm's state is the process's: one thread at a time. */
ALLOCATOR struct vendor_events *vendor_events_create(void);
void vendor_events_destroy(struct vendor_events *vendor);
DEFINE_AUTO(struct vendor_events, vendor_events_destroy)

/* Why the library is missing, or NULL. */
const char *vendor_load_failure(const struct vendor_events *vendor);

/* "[PMU::]EVENT[:UMASK...][:MODIFIER=N...]", in either case, with dots or colons. Sets the type,
 * the configs and the levels. An unknown event is no error, and leaves `*found` false. */
MUST_USE struct error *vendor_encode(const struct vendor_events *vendor, const char *name,
                                     struct perf_event_attr *attr, bool *found);

/* Whether libpfm, not we, should read `attribute` after `event`: it is one of the event's unit
 * masks in the very same case, or the edge flag "e". */
bool vendor_has_attribute(const struct vendor_events *vendor, const char *event,
                          const char *attribute);

struct vendor_event {
    const char *name; /* vendor_encode() accepts it */
    const char *description;
    const char *pmu; /* libpfm's name for the model */
    uint32_t type;
    uint64_t config;
};

typedef VEC(struct vendor_event) vendor_event_vec;

/* Every event of this machine, once for each unit mask. */
void vendor_list(const struct vendor_events *vendor, struct arena *arena, vendor_event_vec *events);
