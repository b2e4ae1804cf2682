#include "count/topology.h"

#include "base/file.h"
#include "base/text.h"
#include "event/pmu.h"

void count_machine_deinit(struct count_machine *machine)
{
    VEC_FREE(&machine->cpus);
    map_deinit(&machine->thread_names);
}

static int read_id(const char *cpu_path, const char *name)
{
    return (int)file_read_number(0, "%s/topology/%s", cpu_path, name);
}

static int read_node(const char *cpu_path)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    error_free(file_list(cpu_path, &arena, &names));
    uint64_t node;
    VEC_FOREACH (name, &names)
        if (text_after(*name, "node") && parse_u64(*name + strlen("node"), &node))
            return (int)node;
    return 0;
}

/* Where the kernel gives a cache no id, its first CPU serves. */
static void read_caches(const char *cpu_path, struct cpu_position *position)
{
    for (int i = 0, level;
         (level = (int)file_read_number(0, "%s/cache/index%d/level", cpu_path, i)) > 0 &&
         level <= CACHE_LEVELS;
         i++) {
        AUTO_FREE char *cpus = file_read_trimmed("%s/cache/index%d/shared_cpu_list", cpu_path, i);
        position->caches[level - 1] = (int32_t)file_read_number(cpus ? strtol(cpus, NULL, 10) : 0,
                                                                "%s/cache/index%d/id", cpu_path, i);
        position->last_level = level;
    }
}

struct cpu_position cpu_position_read(int cpu, enum count_aggregation kind)
{
    AUTO_FREE char *path = xasprintf("%s/devices/system/cpu/cpu%d", sysfs_root(), cpu);
    struct cpu_position position = {.cpu = cpu,
                                    .socket = read_id(path, "physical_package_id"),
                                    .die = read_id(path, "die_id"),
                                    .cluster = read_id(path, "cluster_id"),
                                    .core = read_id(path, "core_id")};
    if (kind == AGGREGATE_ALL || kind == AGGREGATE_NODE)
        position.node = read_node(path);
    if (kind == AGGREGATE_ALL || kind == AGGREGATE_CACHE)
        read_caches(path, &position);
    return position;
}

static struct cpu_position recorded_position(const struct count_machine *machine, int cpu)
{
    VEC_FOREACH (position, &machine->cpus)
        if (position->cpu == cpu)
            return *position;
    return (struct cpu_position){.cpu = UNKNOWN_POSITION};
}

bool count_machine_knows(const struct count_machine *machine, const int_vec *cpus,
                         enum count_aggregation kind)
{
    for (size_t i = 0; kind > AGGREGATE_CPU && i < cpus->count; i++) {
        struct cpu_position position = recorded_position(machine, cpus->items[i]);
        if (position.cpu == UNKNOWN_POSITION ||
            (kind == AGGREGATE_CLUSTER && position.cluster == UNKNOWN_POSITION) ||
            (kind == AGGREGATE_CACHE && position.last_level == UNKNOWN_POSITION))
            return false;
    }
    return true;
}

struct count_place place_of_cpu(const struct count_machine *machine, int cpu,
                                enum count_aggregation kind, int cache_level, struct arena *arena)
{
    if (kind == AGGREGATE_CPU)
        return (struct count_place){
            .kind = kind, .key = cpu, .label = arena_printf(arena, "CPU%d", cpu)};
    struct cpu_position at =
        machine ? recorded_position(machine, cpu) : cpu_position_read(cpu, kind);
    if (kind == AGGREGATE_NODE)
        return (struct count_place){
            .kind = kind, .key = at.node, .label = arena_printf(arena, "N%d", at.node)};
    struct count_place place = {.kind = kind,
                                .key = (uint64_t)(uint16_t)at.socket << 48,
                                .label = arena_printf(arena, "S%d", at.socket)};
    if (kind == AGGREGATE_SOCKET)
        return place;
    int die = MAX(at.die, 0);
    place.key |= (uint64_t)(uint16_t)die << 32;
    place.label = arena_printf(arena, "%s-D%d", place.label, die);
    if (kind == AGGREGATE_DIE)
        return place;
    int id = kind == AGGREGATE_CORE ? at.core : at.cluster;
    if (kind == AGGREGATE_CACHE) {
        int level = cache_level ? cache_level : at.last_level;
        id = level > 0 && level <= CACHE_LEVELS ? at.caches[level - 1] : 0;
        place.label = arena_printf(arena, "%s-L%d-ID%d", place.label, level, id);
    } else {
        place.label =
            arena_printf(arena, "%s-%s%d", place.label, kind == AGGREGATE_CORE ? "C" : "CLS", id);
    }
    place.key |= (uint32_t)id;
    return place;
}

const char *thread_name(const struct count_machine *machine, int tid, struct arena *arena)
{
    AUTO_FREE char *live = machine ? NULL : file_read_trimmed("/proc/%d/comm", tid);
    const char *name = machine ? map_get_pointer(&machine->thread_names, (uint32_t)tid) : live;
    return arena_strdup(arena, name ? name : "");
}
