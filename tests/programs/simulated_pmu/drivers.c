/* Which events each PMU takes. The rules are those of Linux 6.12, unless a driver is named after
 * another version. */
#include "simulation.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BIT(n) (UINT64_C(1) << (n))
#define FIXED(n) BIT(32 + (n))
#define METRIC(n) BIT(48 + (n))

enum {
    INTEL_SLOTS = 0x0400,
    INTEL_LOADS = 0x01cd,
    INTEL_LOADS_AUX = 0x8203,
    IBS_COUNT_OPS = 1 << 19,
};

static struct simulated_pmu pmus[64];
static size_t pmu_count;

static bool samples(const struct simulated_event *event)
{
    return event->attr.sample_period != 0;
}

static bool takes_branches(const struct simulated_event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
}

static int translate(struct simulated_event *event)
{
    const struct simulated_driver *driver = event->pmu->driver;
    uint32_t config = (uint32_t)event->attr.config;
    event->counters = BIT(driver->counters) - 1;
    if (event->attr.type == PERF_TYPE_HARDWARE) {
        if (config >= PERF_COUNT_HW_MAX)
            return EINVAL;
        event->code = driver->generic[config];
        return event->code ? 0 : ENOENT;
    }
    if (event->attr.type == PERF_TYPE_HW_CACHE) {
        event->code = BIT(60) | (uint64_t)config << 8 | 0x2e;
        return (config >> 8 & 0xff) == PERF_COUNT_HW_CACHE_OP_READ ? 0 : ENOENT;
    }
    return 0;
}

static uint64_t intel_counters(const struct simulated_event *event)
{
    static const uint64_t fixed[] = {0x00c0, 0x003c, 0x0300, INTEL_SLOTS};
    const struct simulated_driver *driver = event->pmu->driver;
    uint64_t counters = event->counters, code = event->code;
    unsigned select = code & 0xff;
    if (driver->low_events_restricted && select != 0x2e && select != 0x3c &&
        (select < 0x90 || (select & 0xf0) == 0xd0))
        counters = 0xf;
    if (code == 0x0300 || code == INTEL_SLOTS)
        counters = 0;
    for (unsigned i = 0; i < driver->fixed_counters; i++)
        counters |= code == fixed[i] ? FIXED(i) : 0;
    /* Golden Cove distributes samples precisely on its first counter alone. */
    if (driver->loads_need_aux && event->attr.precise_ip == 3 && code != 0x00c0)
        return (code & 0xffff) == INTEL_LOADS ? 0 : counters & 1;
    return counters;
}

static bool follows_loads_aux(const struct simulated_event *event)
{
    for (unsigned i = 0; i < event->leader->member_count; i++)
        if ((event->leader->members[i]->code & 0xffff) == INTEL_LOADS_AUX)
            return true;
    return false;
}

static int intel_init(struct simulated_event *event)
{
    const struct simulated_driver *driver = event->pmu->driver;
    if (event->attr.precise_ip && !samples(event))
        return EINVAL;
    int code = translate(event);
    if (code)
        return code;
    event->counters = intel_counters(event);
    uint64_t metric = (event->code >> 8 & 0xff) - 0x80;
    if (!(event->code & 0xff) && metric < driver->topdown_metrics) {
        const struct simulated_event *leader = event->leader;
        event->counters = METRIC(metric);
        if (event->code >> 16 || event->attr.config1 || samples(event) || samples(leader) ||
            leader->code != INTEL_SLOTS)
            return EINVAL;
    }
    if (driver->loads_need_aux && (event->code & 0xffff) == INTEL_LOADS &&
        event->attr.sample_type & PERF_SAMPLE_DATA_SRC && !follows_loads_aux(event))
        return ENODATA;
    return 0;
}

static int ibs_init(struct simulated_event *event)
{
    if (takes_branches(event))
        return EOPNOTSUPP;
    event->counters = 1;
    if (!samples(event) || (!event->attr.freq && event->attr.sample_period & 0xf))
        return EINVAL;
    return 0;
}

static int forward_to_ibs(struct simulated_event *event)
{
    bool generic = event->attr.type == PERF_TYPE_HARDWARE;
    bool cycles = event->code == (generic ? PERF_COUNT_HW_CPU_CYCLES : 0x76);
    if (event->attr.precise_ip > 2)
        return EOPNOTSUPP;
    if (event->attr.type == PERF_TYPE_HW_CACHE || !(cycles || (!generic && event->code == 0xc1)))
        return ENOENT;
    for (size_t i = 0; i < pmu_count; i++) {
        if (strcmp(pmus[i].name, "ibs_op") == 0) {
            event->pmu = &pmus[i];
            event->code = cycles ? 0 : IBS_COUNT_OPS;
            return ibs_init(event);
        }
    }
    return EOPNOTSUPP;
}

static int amd_init(struct simulated_event *event)
{
    if (event->attr.precise_ip)
        return forward_to_ibs(event);
    if (takes_branches(event) && event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return EOPNOTSUPP;
    return translate(event);
}

/* Neither of Arm's drivers looks at precise_ip. */
static int arm_init(struct simulated_event *event)
{
    if (takes_branches(event))
        return EOPNOTSUPP;
    int code = translate(event);
    event->counters |= event->code == event->pmu->driver->generic[0] ? FIXED(0) : 0;
    return !code && event->attr.exclude_idle ? EOPNOTSUPP : code;
}

static int apple_init(struct simulated_event *event)
{
    if (takes_branches(event))
        return EOPNOTSUPP;
    int code = event->attr.type == PERF_TYPE_HW_CACHE ? ENOENT : translate(event);
    for (unsigned i = 0; i < 2; i++)
        event->counters |= event->code == event->pmu->driver->generic[i] ? FIXED(i) : 0;
    return !code && !event->attr.exclude_guest ? EOPNOTSUPP : code;
}

static int msr_init(struct simulated_event *event)
{
    return samples(event) ? EINVAL : 0;
}

static int uncore_init(struct simulated_event *event)
{
    event->counters = BIT(event->pmu->driver->counters) - 1;
    return samples(event) || event->cpu < 0 ? EINVAL : 0;
}

static const uint64_t INTEL[PERF_COUNT_HW_MAX] = {0x3c, 0xc0,  0x4f2e, 0x412e, 0xc4,
                                                  0xc5, 0x13c, 0,      0,      0x300};
static const uint64_t ZEN[PERF_COUNT_HW_MAX] = {0x76, 0xc0, 0xff60, 0x964, 0xc2,
                                                0xc3, 0,    0xa9,   0,     0x100000120};
static const uint64_t ARM[PERF_COUNT_HW_MAX] = {0x11, 0x08, 0x04, 0x03, 0x21,
                                                0x10, 0x1d, 0x23, 0x24};
static const uint64_t APPLE[PERF_COUNT_HW_MAX] = {0x02, 0x8c};

static const struct simulated_driver DRIVERS[] = {
    {"skylake", intel_init, INTEL, .counters = 4, .fixed_counters = 3, .branch_records = 32},
    {"icelake", intel_init, INTEL, .counters = 8, .fixed_counters = 4, .topdown_metrics = 4,
     .branch_records = 32, .low_events_restricted = true, .adaptive_pebs = true},
    {"golden-cove", intel_init, INTEL, .counters = 8, .fixed_counters = 4, .topdown_metrics = 8,
     .branch_records = 32, .low_events_restricted = true, .loads_need_aux = true,
     .adaptive_pebs = true},
    {"gracemont", intel_init, INTEL, .counters = 6, .fixed_counters = 3, .branch_records = 32,
     .adaptive_pebs = true},
    {"zen", amd_init, ZEN, .counters = 6, .branch_records = 16},
    {"ibs", ibs_init, .no_exclude = true},
    {"pmuv3", arm_init, ARM, .counters = 6},
    {"pmuv3-6.1", arm_init, ARM, .counters = 6, .no_extended_type = true},
    {"apple", apple_init, APPLE, .counters = 8},
    {"msr", msr_init, .no_exclude = true},
    {"uncore", uncore_init, .counters = 4, .no_exclude = true},
};

__attribute__((constructor)) static void read_pmus(void)
{
    char path[4096], driver[64];
    const char *sysfs = getenv("SYSFS_PATH");
    snprintf(path, sizeof path, "%s/simulated", sysfs ? sysfs : "");
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    struct simulated_pmu pmu = {0};
    while (pmu_count < sizeof pmus / sizeof *pmus &&
           fscanf(file, "%63s %" SCNu32 " %63s %" SCNx64, pmu.name, &pmu.type, driver, &pmu.cpus) ==
               4) {
        for (size_t i = 0; i < sizeof DRIVERS / sizeof *DRIVERS; i++)
            pmu.driver = strcmp(DRIVERS[i].name, driver) == 0 ? &DRIVERS[i] : pmu.driver;
        pmus[pmu_count++] = pmu;
    }
    fclose(file);
}

static bool find_counters(const uint64_t *masks, unsigned count, uint64_t taken)
{
    if (!count)
        return true;
    for (uint64_t left = masks[0] & ~taken; left; left &= left - 1)
        if (find_counters(masks + 1, count - 1, taken | (left & -left)))
            return true;
    return false;
}

/* A group is on one PMU, and each member needs a counter of its own. */
static bool fits_in_group(const struct simulated_event *event)
{
    uint64_t masks[MOST_MEMBERS + 1] = {event->counters};
    unsigned count = 1;
    for (unsigned i = 0; i < event->leader->member_count; i++) {
        const struct simulated_event *member = event->leader->members[i];
        if (!member->pmu || member->pmu->driver->init == msr_init)
            continue;
        if (member->pmu != event->pmu)
            return false;
        masks[count++] = member->counters;
    }
    return find_counters(masks, count, 0);
}

static int try_pmu(struct simulated_event *event, const struct simulated_pmu *pmu, uint64_t config)
{
    const struct perf_event_attr *attr = &event->attr;
    if (pmu->driver->generic && event->cpu >= 0 && !(pmu->cpus >> event->cpu % 64 & 1))
        return ENOENT;
    event->pmu = pmu;
    event->code = config;
    int code = pmu->driver->init(event);
    if (code)
        return code;
    if (event->pmu->driver->no_exclude &&
        (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
         attr->exclude_host || attr->exclude_guest))
        return EINVAL;
    return pmu->driver->init == msr_init || fits_in_group(event) ? 0 : EINVAL;
}

int simulated_init(struct simulated_event *event)
{
    uint32_t type = event->attr.type;
    uint64_t config = event->attr.config;
    bool generic = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
    if (generic) {
        type = config >> 32 ? (uint32_t)(config >> 32) : PERF_TYPE_RAW;
        config = (uint32_t)config;
    }
    for (const struct simulated_pmu *pmu = pmus; pmu < pmus + pmu_count; pmu++) {
        if (pmu->type != type)
            continue;
        if (generic && (!pmu->driver->generic || pmu->driver->no_extended_type))
            return ENOENT;
        return try_pmu(event, pmu, config);
    }
    if (!generic && type != PERF_TYPE_RAW)
        return 0;
    /* No PMU has the type, so the first that takes the event gets it. */
    int code = ENOENT;
    for (size_t i = 0; i < pmu_count && code == ENOENT; i++)
        if (pmus[i].driver->generic)
            code = try_pmu(event, &pmus[i], config);
    return code;
}

bool simulated_is_precise(const struct simulated_event *event)
{
    const struct simulated_driver *driver = event->pmu->driver;
    return driver->init == ibs_init || (driver->init == intel_init && event->attr.precise_ip);
}

unsigned simulated_core_kinds(void)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < pmu_count; i++)
        kinds += pmus[i].driver->generic != NULL;
    return kinds;
}

uint64_t simulated_count(const struct simulated_event *event)
{
    /* The first four share out the slots, and the others are parts of them. */
    static const uint64_t topdown_percent[] = {30, 10, 20, 40, 5, 8, 12, 25};
    const uint64_t slots = 60000000;
    char key[32];
    int size = snprintf(key, sizeof key, ",%" PRIx64 "=", event->code);
    const char *chosen = getenv("SIMULATED_COUNTS");
    if (chosen && (chosen = strstr(chosen, key)))
        return strtoull(chosen + size, NULL, 10);
    const struct simulated_driver *driver = event->pmu->driver;
    if (driver->generic && event->code == driver->generic[PERF_COUNT_HW_CPU_CYCLES])
        return 10000000;
    if (driver->generic && event->code == driver->generic[PERF_COUNT_HW_INSTRUCTIONS])
        return 15000000;
    if (driver->topdown_metrics && event->code == INTEL_SLOTS)
        return slots;
    if (driver->generic && event->code == driver->generic[PERF_COUNT_HW_BRANCH_MISSES])
        return 50000;
    if (event->counters >= METRIC(0))
        return slots / 100 * topdown_percent[__builtin_ctzll(event->counters) - 48];
    uint64_t mixed = (event->code + event->attr.config1 * 1000003 + 1) * 0x9e3779b97f4a7c15;
    return 100000 + (mixed >> 32) % 9000 * 1000;
}
