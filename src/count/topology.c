#include "count/topology.h"

#include "base/file.h"
#include "base/text.h"
#include "event/pmu.h"

static int read_id(const char *cpu_path, const char *name)
{
    return (int)file_read_number(0, "%s/topology/%s", cpu_path, name);
}

static int read_node(const char *cpu_path, struct arena *arena)
{
    AUTO_VEC string_vec names = {0};
    error_free(file_list(cpu_path, arena, &names));
    uint64_t node;
    VEC_FOREACH (name, &names)
        if (text_after(*name, "node") && parse_u64(*name + strlen("node"), &node))
            return (int)node;
    return 0;
}

/* Where the kernel gives a cache no id, its first CPU serves. */
static int read_cache(const char *cpu_path, int *level)
{
    int wanted = *level, id = 0, found;
    for (int i = 0; (found = (int)file_read_number(0, "%s/cache/index%d/level", cpu_path, i));
         i++) {
        if (wanted && found != wanted)
            continue;
        AUTO_FREE char *cpus = file_read_trimmed("%s/cache/index%d/shared_cpu_list", cpu_path, i);
        id = (int)file_read_number(cpus ? strtol(cpus, NULL, 10) : 0, "%s/cache/index%d/id",
                                   cpu_path, i);
        *level = found;
    }
    return id;
}

struct count_place place_of_cpu(int cpu, enum count_aggregation kind, int cache_level,
                                struct arena *arena)
{
    if (kind == AGGREGATE_CPU)
        return (struct count_place){
            .kind = kind, .key = cpu, .label = arena_printf(arena, "CPU%d", cpu)};
    const char *path = arena_printf(arena, "%s/devices/system/cpu/cpu%d", sysfs_root(), cpu);
    if (kind == AGGREGATE_NODE) {
        int node = read_node(path, arena);
        return (struct count_place){
            .kind = kind, .key = node, .label = arena_printf(arena, "N%d", node)};
    }
    int socket = read_id(path, "physical_package_id");
    struct count_place place = {.kind = kind,
                                .key = (uint64_t)(uint16_t)socket << 48,
                                .label = arena_printf(arena, "S%d", socket)};
    if (kind == AGGREGATE_SOCKET)
        return place;
    int die = read_id(path, "die_id");
    die = MAX(die, 0);
    place.key |= (uint64_t)(uint16_t)die << 32;
    place.label = arena_printf(arena, "%s-D%d", place.label, die);
    if (kind == AGGREGATE_DIE)
        return place;
    int id = kind == AGGREGATE_CACHE
                 ? read_cache(path, &cache_level)
                 : read_id(path, kind == AGGREGATE_CORE ? "core_id" : "cluster_id");
    place.key |= (uint32_t)id;
    if (kind == AGGREGATE_CACHE)
        place.label = arena_printf(arena, "%s-L%d-ID%d", place.label, cache_level, id);
    else
        place.label =
            arena_printf(arena, "%s-%s%d", place.label, kind == AGGREGATE_CORE ? "C" : "CLS", id);
    return place;
}
