#include "probe/marker_events.h"

#include "base/map.h"
#include "binary/cache/cache.h"
#include "probe/markers.h"

static struct error *add_file(const char *path, const char *origin, struct map *seen,
                              struct arena *arena, listed_event_vec *events)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    AUTO_VEC marker_vec markers = {0};
    markers_read(file, &markers);
    VEC_FOREACH (marker, &markers) {
        const char *name = arena_printf(arena, "sdt_%s:%s", marker->provider, marker->name);
        const char *where = arena_printf(arena, "in %s", origin);
        if (!(*map_at(seen, hash_bytes(name, strlen(name)) ^ hash_bytes(where, strlen(where))))++)
            VEC_PUSH(events, (struct listed_event){.kind = KIND_MARKER,
                                                   .name = name,
                                                   .alias = NULL,
                                                   .description = where,
                                                   .pmu = "tracepoint"});
    }
    return NULL;
}

struct error *marker_events_list(const char *path, struct arena *arena, listed_event_vec *events)
{
    AUTO(map_deinit) struct map seen = {0};
    if (path)
        return add_file(path, path, &seen, arena, events);
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(arena, &entries);
    cache_list_perf(arena, &entries);
    VEC_FOREACH (entry, &entries) {
        AUTO_FREE char *copy = cache_find(&entry->id, CACHE_ELF);
        if (!copy)
            copy = cache_find_in_perf(&entry->id, CACHE_ELF);
        if (copy)
            error_free(add_file(copy, entry->origin, &seen, arena, events));
    }
    return NULL;
}
