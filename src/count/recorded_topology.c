#include "count/recorded_topology.h"

#include "base/text.h"
#include "perfdata/header_parser.h"

static void skip_strings(struct cursor *data)
{
    for (uint32_t left = cursor_u32(data); left && !data->overrun; left--)
        feature_string(data);
}

static void read_cores(const struct recording *recording, struct count_machine *machine)
{
    struct cursor counts = recording_feature(recording, FEATURE_NRCPUS);
    struct cursor data = recording_feature(recording, FEATURE_CPU_TOPOLOGY);
    skip_strings(&data);
    skip_strings(&data);
    struct cursor places = cursor_take(&data, (uint64_t)cursor_u32(&counts) * 2 * sizeof(uint32_t));
    skip_strings(&data);
    for (int cpu = 0; cursor_left(&places); cpu++) {
        struct cpu_position position = {.cpu = cpu, .cluster = UNKNOWN_POSITION};
        position.core = (int32_t)cursor_u32(&places);
        position.socket = (int32_t)cursor_u32(&places);
        position.die = (int32_t)cursor_u32(&data);
        position.last_level = UNKNOWN_POSITION;
        VEC_PUSH(&machine->cpus, position);
    }
}

/* Replaces `cpus` with those of the list that follows. */
static void read_list(struct cursor *data, const struct count_machine *machine, int_vec *cpus)
{
    cpus->count = 0;
    if (!parse_number_list(feature_string(data), (int)machine->cpus.count - 1, cpus))
        cpus->count = 0;
}

void recorded_topology_read(const struct recording *recording, struct count_machine *machine)
{
    read_cores(recording, machine);
    if (!machine->cpus.count)
        return;
    AUTO_VEC int_vec cpus = {0};
    struct cursor data = recording_feature(recording, FEATURE_NUMA_TOPOLOGY);
    for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--) {
        int32_t node = (int32_t)cursor_u32(&data);
        cursor_array(&data, 2, sizeof(uint64_t)); /* its memory */
        read_list(&data, machine, &cpus);
        VEC_FOREACH (cpu, &cpus)
            machine->cpus.items[*cpu].node = node;
    }
    data = recording_feature(recording, FEATURE_CACHE);
    cursor_u32(&data);
    for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--) {
        uint32_t level = cursor_u32(&data);
        cursor_array(&data, 3, sizeof(uint32_t)); /* its geometry, then its type and its size */
        feature_string(&data);
        feature_string(&data);
        read_list(&data, machine, &cpus);
        for (size_t i = 0; level && level <= CACHE_LEVELS && i < cpus.count; i++) {
            struct cpu_position *position = &machine->cpus.items[cpus.items[i]];
            position->caches[level - 1] = cpus.items[0];
            position->last_level = MAX(position->last_level, (int32_t)level);
        }
    }
}
