#include "perfdata/host_features.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "event/pmu.h"
#include "perfdata/core_kinds.h"
#include "perfdata/feature_writer.h"
#include "perfdata/header_parser.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

static void keep(struct recording *recording, enum feature_id id, struct out *contents)
{
    recording_set_feature(recording, id, contents->data, contents->length);
    contents->length = 0;
}

static void set_string(struct recording *recording, enum feature_id id, const char *text)
{
    AUTO(out_deinit) struct out out = {0};
    if (text && *text) {
        put_feature_string(&out, text);
        keep(recording, id, &out);
    }
}

/* The value of "KEY : VALUE" in /proc/cpuinfo's text. */
static const char *cpu_fact(struct arena *arena, const char *text, const char *key)
{
    for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
        const char *rest = text_after(line, key);
        if (rest && (rest += strspn(rest, " \t"))[0] == ':')
            return text_trim(arena_copy(arena, rest + 1, strcspn(rest + 1, "\n")));
    }
    return NULL;
}

static char *read_midr(int cpu)
{
    return file_read_trimmed("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
                             sysfs_root(), cpu);
}

/* Only the first processor is read: the kernel takes long over each. */
static void describe_processor(struct recording *recording, struct arena *arena)
{
    char text[1024] = "";
    AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return;
    set_string(recording, FEATURE_CPUDESC, cpu_fact(arena, text, "model name"));
    const char *vendor = cpu_fact(arena, text, "vendor_id");
    const char *family = cpu_fact(arena, text, "cpu family");
    const char *model = cpu_fact(arena, text, "model");
    const char *stepping = cpu_fact(arena, text, "stepping");
    AUTO_FREE char *id = read_midr(0);
    if (!id && vendor && family && model && stepping)
        id = xasprintf("%s,%s,%s,%s", vendor, family, model, stepping);
    set_string(recording, FEATURE_CPUID, id);
}

static void put_distinct_lists(struct out *out, int cpus, const char *name)
{
    AUTO(interner_deinit) struct interner lists = {0};
    for (int cpu = 0; cpu < cpus; cpu++) {
        AUTO_FREE char *list = file_read_trimmed(CPUS "/cpu%d/topology/%s", cpu, name);
        if (list)
            intern_string(&lists, list);
    }
    put_u32(out, (uint32_t)lists.keys.count);
    VEC_FOREACH (list, &lists.keys)
        put_feature_string(out, list->bytes);
}

static void describe_cpus(struct recording *recording)
{
    AUTO(out_deinit) struct out out = {0};
    int cpus = get_nprocs_conf();
    put_u32(&out, (uint32_t)cpus);
    put_u32(&out, (uint32_t)get_nprocs());
    keep(recording, FEATURE_NRCPUS, &out);

    put_distinct_lists(&out, cpus, "core_siblings_list");
    put_distinct_lists(&out, cpus, "thread_siblings_list");
    for (int cpu = 0; cpu < cpus; cpu++) {
        put_u32(&out, (uint32_t)file_read_number(-1, CPUS "/cpu%d/topology/core_id", cpu));
        put_u32(&out,
                (uint32_t)file_read_number(-1, CPUS "/cpu%d/topology/physical_package_id", cpu));
    }
    keep(recording, FEATURE_CPU_TOPOLOGY, &out);
}

static void keep_list(struct recording *recording, enum feature_id id, uint32_t count,
                      struct out *items)
{
    AUTO(out_deinit) struct out out = {0};
    put_u32(&out, count);
    out_move(&out, items);
    if (count)
        keep(recording, id, &out);
}

/* Returns how many there are. `midr` may be NULL. */
static uint32_t put_capabilities(struct out *out, const struct pmu *pmu, const char *midr,
                                 struct arena *arena)
{
    AUTO_VEC string_vec names = {0};
    error_free(file_list(arena_printf(arena, "%s/caps", pmu->path), arena, &names));
    uint32_t count = (uint32_t)names.count + (midr != NULL);
    if (count)
        put_u32(out, count);
    VEC_FOREACH (name, &names) {
        AUTO_FREE char *value = file_read_trimmed("%s/caps/%s", pmu->path, *name);
        put_feature_string(out, *name);
        put_feature_string(out, value ? value : "");
    }
    if (midr) {
        put_feature_string(out, CAPABILITY_MIDR);
        put_feature_string(out, midr);
    }
    return count;
}

static void describe_cores(struct recording *recording, const pmu_vec *cores, struct arena *arena)
{
    AUTO(out_deinit) struct out kinds = {0};
    AUTO(out_deinit) struct out capabilities = {0};
    uint32_t capable = 0;
    VEC_FOREACH (core, cores) {
        AUTO_FREE char *cpus = file_read_trimmed("%s/cpus", (*core)->path);
        put_feature_string(&kinds, (*core)->name);
        put_feature_string(&kinds, cpus ? cpus : "");
        AUTO_FREE char *midr =
            cores->count > 1 && (*core)->cpus.count ? read_midr((*core)->cpus.items[0]) : NULL;
        if (!put_capabilities(&capabilities, *core, midr, arena))
            continue;
        if (text_equals((*core)->name, "cpu")) {
            keep(recording, FEATURE_CPU_PMU_CAPS, &capabilities);
        } else {
            put_feature_string(&capabilities, (*core)->name);
            capable++;
        }
    }
    keep_list(recording, FEATURE_PMU_CAPS, capable, &capabilities);
    keep_list(recording, FEATURE_HYBRID_TOPOLOGY, cores->count > 1 ? (uint32_t)cores->count : 0,
              &kinds);
}

static void describe_pmus(struct recording *recording, struct arena *arena)
{
    AUTO_PTR(pmu_set_destroy) struct pmu_set *set = pmu_set_create();
    AUTO(out_deinit) struct out types = {0};
    VEC_FOREACH (pmu, &set->pmus) {
        put_u32(&types, (uint32_t)file_read_number(-1, "%s/type", pmu->path));
        put_feature_string(&types, pmu->name);
    }
    keep_list(recording, FEATURE_PMU_MAPPINGS, (uint32_t)set->pmus.count, &types);
    describe_cores(recording, pmu_cores(set), arena);
}

void recording_put_clock_data(const struct recording *recording, struct out *out)
{
    clockid_t clock = recording->events.items[0]->attr.base.clockid;
    put_u32(out, 1);
    put_u32(out, (uint32_t)clock);
    put_u64(out, clock_ns(CLOCK_REALTIME));
    put_u64(out, clock_ns(clock));
}

static void describe_clock(struct recording *recording)
{
    const struct perf_event_attr *attr = &recording->events.items[0]->attr.base;
    struct timespec resolution;
    if (!attr->use_clockid || clock_getres(attr->clockid, &resolution) != 0)
        return;
    AUTO(out_deinit) struct out out = {0};
    put_u64(&out, (uint64_t)resolution.tv_nsec);
    keep(recording, FEATURE_CLOCKID, &out);
    recording_put_clock_data(recording, &out);
    keep(recording, FEATURE_CLOCK_DATA, &out);
    recording->origin.monotonic = attr->clockid == CLOCK_MONOTONIC;
}

void recording_describe_machine(struct recording *recording, char *const *command_line)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(out_deinit) struct out out = {0};
    struct utsname system = {0};
    uname(&system);
    set_string(recording, FEATURE_HOSTNAME, system.nodename);
    set_string(recording, FEATURE_OSRELEASE, system.release);
    set_string(recording, FEATURE_ARCH, system.machine);
    set_string(recording, FEATURE_VERSION, "sonde " SONDE_VERSION);
    recording->origin.arch = ARCH_HOST;
    recording->origin.kernel_release = recording_feature_string(recording, FEATURE_OSRELEASE);
    recording->origin.hostname = recording_feature_string(recording, FEATURE_HOSTNAME);
    recording->hostname = recording->origin.hostname;

    put_u64(&out, (uint64_t)get_phys_pages() * (uint64_t)getpagesize() / 1024);
    keep(recording, FEATURE_TOTAL_MEM, &out);
    uint32_t words = 0;
    for (; command_line && command_line[words]; words++)
        put_feature_string(&out, command_line[words]);
    keep_list(recording, FEATURE_CMDLINE, words, &out);

    describe_processor(recording, &arena);
    describe_cpus(recording);
    describe_pmus(recording, &arena);
    if (recording->events.count)
        describe_clock(recording);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

void recording_describe_dies_and_nodes(struct recording *recording)
{
    AUTO(out_deinit) struct out out = {0};
    const struct recording_feature *topology = &recording->features[FEATURE_CPU_TOPOLOGY];
    out_bytes(&out, topology->data, topology->size);
    int cpus = get_nprocs_conf();
    put_distinct_lists(&out, cpus, "die_cpus_list");
    for (int cpu = 0; cpu < cpus; cpu++)
        put_u32(&out, (uint32_t)file_read_number(0, CPUS "/cpu%d/topology/die_id", cpu));
    keep(recording, FEATURE_CPU_TOPOLOGY, &out);

    AUTO_FREE char *online = file_read_trimmed(NODES "/online");
    AUTO_VEC int_vec nodes = {0};
    if (!online || !parse_number_list(online, UINT16_MAX, &nodes))
        return;
    VEC_FOREACH (node, &nodes) {
        AUTO_FREE char *list = file_read_trimmed(NODES "/node%d/cpulist", *node);
        AUTO_FREE char *memory = file_read_trimmed(NODES "/node%d/meminfo", *node);
        put_u32(&out, (uint32_t)*node);
        put_u64(&out, number_after(memory, "MemTotal:"));
        put_u64(&out, number_after(memory, "MemFree:"));
        put_feature_string(&out, list ? list : "");
    }
    keep_list(recording, FEATURE_NUMA_TOPOLOGY, (uint32_t)nodes.count, &out);
}
