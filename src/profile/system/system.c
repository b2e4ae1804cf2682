#include "profile/system/system.h"

/* A live binary may be a copy in memory, so a few of them weigh as much as many processes. */
enum {
    FEWEST_BINARIES_TO_FORGET = 32
};

void system_init(struct recorded_system *system, const struct catalog_options *names,
                 enum function_identity identity)
{
    *system = (struct recorded_system){.catalog = catalog_create(names),
                                       .locations = locations_create(identity),
                                       .frames = names->frames,
                                       .identity = identity};
}

void system_deinit(struct recorded_system *system)
{
    locations_destroy(system->past);
    locations_destroy(system->locations);
    history_destroy(system->history);
    catalog_destroy(system->catalog);
    *system = (struct recorded_system){0};
}

void system_begin_recording(struct recorded_system *system, const struct recording *recording)
{
    history_destroy(system->history);
    system->recording = recording;
    system->history = history_create(recording, system->catalog);
}

bool system_should_forget(const struct recorded_system *system)
{
    return system->recording->origin.live && !system->past &&
           (history_should_forget(system->history) ||
            function_table_should_sweep(catalog_functions(system->catalog)) ||
            catalog_count(system->catalog) >= system->binaries_kept + FEWEST_BINARIES_TO_FORGET);
}

void system_forget(struct recorded_system *system)
{
    BUG_UNLESS(!system->past);
    history_forget(system->history);
    if (function_table_should_sweep(catalog_functions(system->catalog)))
        function_table_begin_sweep(catalog_functions(system->catalog));
    system->past = system->locations;
    system->locations = locations_create(system->identity);
    system->generation++;
}

void system_release_past(struct recorded_system *system)
{
    locations_destroy(STEAL(system->past));
    function_table_end_sweep(catalog_functions(system->catalog));
    catalog_sweep(system->catalog);
    system->binaries_kept = catalog_count(system->catalog);
}
