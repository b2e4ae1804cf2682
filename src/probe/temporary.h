/* Probes that last for one run. They are ordinary tracepoints in a group of the run's own, so they
 * are opened through the event parser like any other.
 *
 * The kernel refuses to remove a probe that is in use: close its events and unmap their rings
 * before temporary_probes_destroy(). What a killed run leaves, the next one removes. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "capture/bpf/hit_copier.h"
#include "event/event.h"
#include "event/probe_fields.h"
#include "probe/options.h"
#include "probe/tracefs/definition.h"

/* Where names are sought when the options give neither a program nor a module: in the command or
 * the processes, then in their libraries, then in the kernel. */
struct probe_targets {
    const char *command; /* as typed, so PATH is searched; or NULL */
    const int *pids;
    size_t pid_count;
};

enum probe_role {
    PROBE_HIT,
    PROBE_ENTRY, /* these two come from temporary_probes_add_latency() */
    PROBE_EXIT,
};

struct temporary_event {
    const char *tracepoint; /* "GROUP:EVENT", for event_list_parse() */
    const char *label;      /* "EVENT", for people */
    enum probe_role role;
};
typedef VEC(struct temporary_event) temporary_event_vec; /* its strings last until destroy */

/* Touches nothing until a probe is added. It borrows what both arguments point to. */
ALLOCATOR struct temporary_probes *temporary_probes_create(const struct probe_options *options,
                                                           const struct probe_targets *subjects);
/* Removes the probes. One that cannot be removed is reported on stderr. */
void temporary_probes_destroy(struct temporary_probes *probes);
DEFINE_AUTO(struct temporary_probes, temporary_probes_destroy)

/* Adds a `sonde probe` spec and appends its events. There are several for a wildcard, and when an
 * argument is optimised out at some of the sites: those get an event without that field. */
MUST_USE struct error *temporary_probes_add(struct temporary_probes *probes, const char *spec,
                                            temporary_event_vec *events);

/* `spec` is "FUNC[@SRC] [ARG...]". Appends entry events, which have the arguments, and exit events
 * on the function's return and tail-call instructions, which have $retval. Inlined copies have no
 * exits and are left out, with a notice. An entry can lack its exit: an exception or longjmp passed
 * through. */
MUST_USE struct error *temporary_probes_add_latency(struct temporary_probes *probes,
                                                    const char *spec, temporary_event_vec *events);

/* Adds definitions that the caller has made and named, and gives them the run's group. Those that
 * registry_add() drops leave the vector. What they point to must outlive the probes. */
MUST_USE struct error *temporary_probes_add_defined(struct temporary_probes *probes,
                                                    definition_vec *definitions);

/* Gives these probes' events the names that `sonde probe` would have, such as "probe_app:handle".
 */
void temporary_probes_name_events(const struct temporary_probes *probes, struct event_list *list);

/* An event_list's resolve_marker, whose context is the struct temporary_probes. */
struct error *temporary_probes_resolve_marker(void *probes, const char *system, const char *name,
                                              struct arena *arena, string_vec *tracepoints);

/* For the live_options, once all probes are added. It lasts until destroy. */
const hit_fetches_vec *temporary_probes_hit_fetches(struct temporary_probes *probes);
