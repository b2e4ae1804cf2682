#include "event/pmu.h"

#include "base/file.h"
#include "base/text.h"
#include "event/tables/pmu_events.h"

#include <fnmatch.h>
#include <strings.h>
#include <unistd.h>

const char *sysfs_root(void)
{
    const char *chosen = getenv("SYSFS_PATH");
    return chosen && *chosen ? chosen : "/sys";
}

struct pmu_set *pmu_set_create(void)
{
    struct pmu_set *set = NEW(struct pmu_set);
    const char *devices = arena_printf(&set->arena, "%s/bus/event_source/devices", sysfs_root());
    AUTO_VEC string_vec names = {0};
    error_free(file_list(devices, &set->arena, &names));
    VEC_FOREACH (name, &names)
        VEC_PUSH(&set->pmus,
                 (struct pmu){*name, arena_printf(&set->arena, "%s/%s", devices, *name)});
    return set;
}

void pmu_set_destroy(struct pmu_set *set)
{
    if (!set)
        return;
    VEC_FOREACH (pmu, &set->pmus)
        VEC_FREE(&pmu->cpus);
    VEC_FREE(&set->pmus);
    VEC_FREE(&set->cores);
    arena_deinit(&set->arena);
    free(set);
}

static bool read_cpus(struct pmu *pmu, const char *file)
{
    AUTO_FREE char *text = file_read_trimmed("%s/%s", pmu->path, file);
    if (text && !parse_number_list(text, HIGHEST_CPU, &pmu->cpus))
        pmu->cpus.count = 0;
    return text != NULL;
}

struct pmu *pmu_load(struct pmu *pmu)
{
    if (!pmu->loaded) {
        pmu->loaded = true;
        pmu->type = file_read_number(UINT32_MAX, "%s/type", pmu->path);
        pmu->core = read_cpus(pmu, "cpus") || text_equals(pmu->name, "cpu");
        pmu->uncore = !pmu->core && read_cpus(pmu, "cpumask");
    }
    return pmu;
}

struct pmu *pmu_named(struct pmu_set *set, const char *name)
{
    VEC_FOREACH (pmu, &set->pmus)
        if (strcasecmp(pmu->name, name) == 0)
            return pmu_load(pmu);
    return NULL;
}

struct pmu *pmu_with_type(struct pmu_set *set, uint32_t type)
{
    VEC_FOREACH (pmu, &set->pmus)
        if (pmu_load(pmu)->type == type)
            return pmu;
    return NULL;
}

bool pmu_name_is(const char *name, const char *word)
{
    const char *bare = text_after(name, "cpu_");
    return strcasecmp(name, word) == 0 || (bare && strcasecmp(bare, word) == 0);
}

static bool is_instance(const char *name, const char *pattern)
{
    if (strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
                                : strcasecmp(pattern, name) == 0)
        return true;
    size_t size = strlen(pattern);
    if (strncasecmp(name, pattern, size) != 0)
        return false;
    /* An instance is a number, or on arm64 an address or several numbers. */
    const char *instance = name + size;
    const char *digits = *instance == '_' ? "_0123456789abcdef" : "_0123456789";
    return !instance[strspn(instance, digits)] && strpbrk(instance, "0123456789");
}

bool pmu_name_matches(const char *name, const char *pattern)
{
    const char *bare = text_after(name, "uncore_");
    return is_instance(name, pattern) || (bare && is_instance(bare, pattern));
}

void pmus_matching(struct pmu_set *set, const char *pattern, pmu_vec *matches)
{
    VEC_FOREACH (pmu, &set->pmus)
        if (pmu_name_matches(pmu->name, pattern))
            VEC_PUSH(matches, pmu_load(pmu));
}

static int compare_first_cpus(const void *a, const void *b)
{
    const int_vec *left = &(*(struct pmu *const *)a)->cpus;
    const int_vec *right = &(*(struct pmu *const *)b)->cpus;
    return COMPARE(left->count ? left->items[0] : 0, right->count ? right->items[0] : 0);
}

const pmu_vec *pmu_cores(struct pmu_set *set)
{
    if (set->cores_known)
        return &set->cores;
    set->cores_known = true;
    struct pmu *only = pmu_named(set, "cpu");
    if (only) {
        VEC_PUSH(&set->cores, only);
        return &set->cores;
    }
    /* A kind of core whose CPUs are all offline has an empty list. */
    VEC_FOREACH (pmu, &set->pmus)
        if (access(arena_printf(&set->arena, "%s/cpus", pmu->path), F_OK) == 0 &&
            pmu_load(pmu)->cpus.count)
            VEC_PUSH(&set->cores, pmu);
    VEC_SORT(&set->cores, compare_first_cpus);
    return &set->cores;
}

void pmu_list_fields(const struct pmu *pmu, struct arena *arena, string_vec *names)
{
    error_free(file_list(arena_printf(arena, "%s/format", pmu->path), arena, names));
}

struct error *pmu_read_field(const struct pmu *pmu, const char *name, struct pmu_field *field)
{
    static const char *const words[] = {"config:", "config1:", "config2:", "config3:", "config4:"};
    *field = (struct pmu_field){0};
    AUTO_FREE char *text = file_read_trimmed("%s/format/%s", pmu->path, name);
    if (!text)
        return NULL;
    for (unsigned word = 0; word < COUNT_OF(words); word++) {
        const char *ranges = text_after(text, words[word]);
        AUTO_VEC int_vec bits = {0};
        if (!ranges || !parse_number_list(ranges, 63, &bits))
            continue;
        field->word = word;
        VEC_FOREACH (bit, &bits)
            field->mask |= UINT64_C(1) << *bit;
    }
    return field->mask ? NULL
                       : error_new("cannot understand '%s' in %s/format/%s", text, pmu->path, name);
}

uint64_t pmu_field_limit(const struct pmu_field *field)
{
    int width = __builtin_popcountll(field->mask);
    return width == 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

void pmu_field_store(const struct pmu_field *field, uint64_t value, __u64 *word)
{
    *word &= ~field->mask;
    for (uint64_t left = field->mask; left; left &= left - 1, value >>= 1)
        if (value & 1)
            *word |= left & -left;
}

void pmu_list_aliases(const struct pmu *pmu, struct arena *arena, string_vec *names)
{
    AUTO_VEC string_vec files = {0};
    error_free(file_list(arena_printf(arena, "%s/events", pmu->path), arena, &files));
    VEC_FOREACH (file, &files)
        if (!text_ends_with(*file, ".scale") && !text_ends_with(*file, ".unit") &&
            !text_ends_with(*file, ".per-pkg") && !text_ends_with(*file, ".snapshot"))
            VEC_PUSH(names, *file);
}

static const char *find_alias_file(const struct pmu *pmu, const char *name, struct arena *arena)
{
    const char *path = arena_printf(arena, "%s/events/%s", pmu->path, name);
    if (!strchr(name, '.') && access(path, F_OK) == 0)
        return path;
    AUTO_VEC string_vec names = {0};
    pmu_list_aliases(pmu, arena, &names);
    VEC_FOREACH (file, &names)
        if (strcasecmp(*file, name) == 0)
            return arena_printf(arena, "%s/events/%s", pmu->path, *file);
    return NULL;
}

bool pmu_read_alias(const struct pmu *pmu, const char *name, struct arena *arena,
                    struct pmu_alias *alias)
{
    /* Most vendors' names have a dot, which in sysfs only starts a suffix. */
    bool dotted = strchr(name, '.');
    if (dotted && tables_read_alias(pmu, name, alias))
        return true;
    AUTO(arena_deinit) struct arena scratch = {0};
    const char *path = find_alias_file(pmu, name, &scratch);
    AUTO_FREE char *terms = path ? file_read_trimmed("%s", path) : NULL;
    if (!terms)
        return !dotted && tables_read_alias(pmu, name, alias);
    AUTO_FREE char *unit = file_read_trimmed("%s.unit", path);
    AUTO_FREE char *scale = file_read_trimmed("%s.scale", path);
    *alias = (struct pmu_alias){
        .terms = arena_strdup(arena, terms),
        .unit = arena_strdup(arena, unit ? unit : ""),
        .snapshot = file_read_number(0, "%s.snapshot", path) != 0,
    };
    if (!scale || !parse_double(scale, &alias->scale))
        alias->scale = 1;
    return true;
}
