/* The kernel's PMUs, as sysfs describes them. Files are read when first needed. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "event/abi.h"

/* "/sys", or SYSFS_PATH, which perf honours too. */
const char *sysfs_root(void);

enum {
    HIGHEST_CPU = 65535
};

struct pmu {
    const char *name;
    const char *path;
    /* The rest is valid after pmu_load(). */
    bool loaded;
    uint32_t type;
    bool core;    /* counts the generic hardware events */
    bool uncore;  /* counts for a part of the machine */
    int_vec cpus; /* where it works; empty for everywhere */
};

typedef VEC(struct pmu *) pmu_vec;

struct pmu_set {
    struct arena arena;
    VEC(struct pmu) pmus; /* by name */
    pmu_vec cores;
    bool cores_known;
};

/* Without sysfs the set is empty. */
ALLOCATOR struct pmu_set *pmu_set_create(void);
void pmu_set_destroy(struct pmu_set *set);
DEFINE_AUTO(struct pmu_set, pmu_set_destroy)

struct pmu *pmu_load(struct pmu *pmu);
/* These give loaded PMUs. */
struct pmu *pmu_named(struct pmu_set *set, const char *name);
struct pmu *pmu_with_type(struct pmu_set *set, uint32_t type);
/* By glob, or by a name without its instance number; "uncore_" may be left out of either. */
bool pmu_name_matches(const char *name, const char *pattern);
void pmus_matching(struct pmu_set *set, const char *pattern, pmu_vec *matches);
/* Whether a user's word, in either case, names the PMU. "atom" will do for "cpu_atom". */
bool pmu_name_is(const char *name, const char *word);
/* More than one makes a hybrid CPU. */
const pmu_vec *pmu_cores(struct pmu_set *set);

/* A parameter: the bits of one of the attr's config words that take its value, lowest first. */
struct pmu_field {
    unsigned word; /* 0 for config, up to 4 for config4 */
    uint64_t mask;
};

void pmu_list_fields(const struct pmu *pmu, struct arena *arena, string_vec *names);
/* `field->mask` is 0 if the PMU has no such parameter. */
MUST_USE struct error *pmu_read_field(const struct pmu *pmu, const char *name,
                                      struct pmu_field *field);
uint64_t pmu_field_limit(const struct pmu_field *field);
/* Replaces the field's bits. The value is within the limit. */
void pmu_field_store(const struct pmu_field *field, uint64_t value, __u64 *word);

/* An event that the PMU names. */
struct pmu_alias {
    const char *terms; /* "event=0x3c,umask=0x1"; a value of ? is the user's to give */
    const char *unit;
    double scale;
    bool snapshot;
};

void pmu_list_aliases(const struct pmu *pmu, struct arena *arena, string_vec *names);
/* In either case. One that sysfs lacks is sought in the tables of vendor events. */
MUST_USE bool pmu_read_alias(const struct pmu *pmu, const char *name, struct arena *arena,
                             struct pmu_alias *alias);
