/* The recorded system, as every command sees it: its binaries, its processes through time, and the
 * places in their code.
 *
 * What these hand out lasts for a generation. A finished recording needs only one. Whoever follows
 * a live one begins a new generation from time to time, while no other thread resolves samples:
 *
 *     if (system_should_forget(system)) {
 *         system_forget(system);
 *         kept = locations_adopt(system->locations, kept);
 *         system_release_past(system);
 *     }
 */
#pragma once

#include "profile/system/history.h"
#include "profile/system/locations.h"

struct recorded_system {
    struct catalog *catalog;
    const struct recording *recording; /* the one being read; NULL before the first */
    struct system_history *history;    /* of that recording */
    struct location_set *locations;
    uint64_t generation;
    enum frame_choice frames; /* it may change while no thread resolves samples */

    enum function_identity identity;
    struct location_set *past; /* the generation before, until it is released */
    size_t binaries_kept;
};

/* What `names` points to is copied. */
void system_init(struct recorded_system *system, const struct catalog_options *names,
                 enum function_identity identity);
void system_deinit(struct recorded_system *system);

/* Begins a recording's history. The binaries and locations of earlier recordings stay. */
void system_begin_recording(struct recorded_system *system, const struct recording *recording);

/* Whether enough has piled up to be worth it. Never for a finished recording, nor while the past
 * has not been released. */
bool system_should_forget(const struct recorded_system *system);
/* Begins a generation that has the live processes and no locations. Mappings end here. Tasks,
 * locations, functions and binaries can still be used, and adopted by the new generation. */
void system_forget(struct recorded_system *system);
/* Ends those too, but for the binaries that are mapped or adopted, or were mapped lately. */
void system_release_past(struct recorded_system *system);
