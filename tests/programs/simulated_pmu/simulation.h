/* For LD_PRELOAD: hardware PMUs on a machine that has none. A hardware event must pass the rules of
 * its kernel driver, and is then backed by a real cpu-clock event, which gives it an id, a ring and
 * samples. tests/support/simulated.py describes the machines and the environment. */
#pragma once

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *real;                                                             \
        real ? real : (real = dlsym(RTLD_NEXT, #name));                                            \
    })

enum {
    MOST_MEMBERS = 64,
    MOST_ADDED_BYTES = 1024, /* to a sample */
    RUN_NS = 10000000,
};

struct simulated_event;

struct simulated_driver {
    const char *name;
    /* Returns 0 or an errno value. It may hand the event to another PMU. */
    int (*init)(struct simulated_event *event);
    const uint64_t *generic; /* by PERF_COUNT_HW_*, with 0 for none; NULL if not a core PMU */
    unsigned counters;       /* general ones */
    unsigned fixed_counters, topdown_metrics, branch_records;
    bool low_events_restricted, loads_need_aux, adaptive_pebs, no_extended_type, no_exclude;
};

struct simulated_pmu {
    char name[64];
    uint32_t type;
    uint64_t cpus; /* a mask */
    const struct simulated_driver *driver;
};

struct simulated_event {
    bool open;
    int fd, pid, cpu;
    uint64_t id;
    struct perf_event_attr attr;     /* as it was asked for */
    const struct simulated_pmu *pmu; /* NULL for one of the real kernel's */
    uint64_t code;                   /* the config, with a generic event translated */
    uint64_t counters;               /* a mask of those that can count it */
    struct simulated_event *leader;
    struct simulated_event *members[MOST_MEMBERS]; /* a leader's, itself first */
    unsigned member_count;
    uint64_t samples, last_ip, last_registers[64];
    uint64_t ring_sample_type; /* of the events that write to its ring */
};

/* NULL for a descriptor or an id that is not an event's. */
struct simulated_event *simulated_event_of(int fd);
struct simulated_event *simulated_event_with_id(uint64_t id);

/* Chooses the event's PMU as the kernel would, and returns 0 or an errno value. */
int simulated_init(struct simulated_event *event);
/* What the event counts in a run, if it is on its kind of core all the time. */
uint64_t simulated_count(const struct simulated_event *event);
/* How many kinds of core share the run. */
unsigned simulated_core_kinds(void);
/* Whether it samples by PEBS or IBS. */
bool simulated_is_precise(const struct simulated_event *event);

void simulated_move_records(void);
void simulated_rewrite(struct simulated_event *event, const uint64_t *sample, uint64_t *rewritten);
