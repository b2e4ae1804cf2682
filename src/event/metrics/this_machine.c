#include "event/metrics/this_machine.h"

#include "base/file.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/tables/cpu_id.h"

#include <math.h>
#include <strings.h>
#include <unistd.h>

#define CPUS "%s/devices/system/cpu"

void this_machine_deinit(struct this_machine *machine)
{
    map_deinit(&machine->counters);
    map_deinit(&machine->facts);
}

static void read_cpu_list(const char *file, int_vec *cpus)
{
    AUTO_FREE char *text = file_read_trimmed(CPUS "/%s", sysfs_root(), file);
    if (text && !parse_number_list(text, HIGHEST_CPU, cpus))
        cpus->count = 0;
}

static double count_cpus(const char *file)
{
    AUTO_VEC int_vec cpus = {0};
    read_cpu_list(file, &cpus);
    return cpus.count ? (double)cpus.count : NAN;
}

static uint64_t place_id(int cpu, size_t levels)
{
    static const char *const files[] = {"physical_package_id", "die_id", "core_id"};
    uint64_t id = 0;
    for (size_t i = 0; i < levels; i++)
        id = id << 20 ^
             (uint64_t)file_read_number(0, CPUS "/cpu%d/topology/%s", sysfs_root(), cpu, files[i]);
    return id;
}

/* The packages, dies or cores that have an online CPU, for 1, 2 or 3 levels. */
static double count_places(size_t levels)
{
    AUTO_VEC int_vec cpus = {0};
    AUTO(map_deinit) struct map places = {0};
    read_cpu_list("online", &cpus);
    VEC_FOREACH (cpu, &cpus)
        *map_at(&places, place_id(*cpu, levels)) = 1;
    return places.count ? (double)places.count : NAN;
}

static bool smt_is_on(void)
{
    return file_read_number(0, CPUS "/smt/active", sysfs_root()) > 0;
}

/* Whether every core that is counted has all of its threads counted. */
static bool counts_whole_cores(const struct this_machine *machine)
{
    if (!machine->counts_cpus || !smt_is_on())
        return machine->counts_cpus;
    AUTO_VEC int_vec threads = {0};
    VEC_FOREACH (cpu, machine->cpus) {
        AUTO_FREE char *file = xasprintf("cpu%d/topology/thread_siblings_list", *cpu);
        read_cpu_list(file, &threads);
    }
    return threads.count == machine->cpus->count;
}

static double read_slots(const struct this_machine *machine)
{
    const pmu_vec *cores = pmu_cores(machine->list->pmus);
    int64_t slots = cores->count ? file_read_number(0, "%s/caps/slots", cores->items[0]->path) : 0;
    return slots > 0 ? (double)slots : NAN;
}

static double read_fact(const struct this_machine *machine, const char *name)
{
    static const char *const places[] = {"#num_packages", "#num_dies", "#num_cores"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (strcasecmp(name, places[i]) == 0)
            return count_places(i + 1);
    if (strcasecmp(name, "#num_cpus") == 0)
        return count_cpus("present");
    if (strcasecmp(name, "#num_cpus_online") == 0)
        return machine->counts_cpus ? (double)machine->cpus->count : count_cpus("online");
    if (strcasecmp(name, "#smt_on") == 0)
        return smt_is_on();
    if (strcasecmp(name, "#core_wide") == 0)
        return counts_whole_cores(machine);
    if (strcasecmp(name, "#target_cpu") == 0)
        return machine->counts_cpus;
    if (strcasecmp(name, "#slots") == 0)
        return read_slots(machine);
    if (strcasecmp(name, "#has_pmem") == 0) {
        AUTO_FREE char *path = xasprintf("%s/firmware/acpi/tables/NFIT", sysfs_root());
        return access(path, F_OK) == 0;
    }
    double hertz = strcasecmp(name, "#system_tsc_freq") == 0 ? cpu_tsc_frequency() : 0;
    return hertz > 0 ? hertz : NAN;
}

double this_machine_fact(struct this_machine *machine, const char *name)
{
    double *fact = map_get_pointer(&machine->facts, hash_text(name));
    if (!fact) {
        fact = ARENA_NEW(&machine->list->arena, double);
        *fact = read_fact(machine, name);
        map_set_pointer(&machine->facts, hash_text(name), fact);
    }
    return *fact;
}

/* The parser takes long to word its refusal of a name, and formulas try many that are missing. */
static bool head_is_known(struct event_list *list, const char *text)
{
    const char *head = arena_copy(&list->arena, text, strcspn(text, ":/"));
    uint64_t config;
    struct pmu_alias alias;
    if (generic_event_named(head) || cache_event_parse(head, &config))
        return true;
    VEC_FOREACH (pmu, &list->pmus->pmus)
        if (strchr(text, '/') && pmu_name_matches(pmu->name, head))
            return true;
    VEC_FOREACH (pmu, &list->pmus->pmus)
        if (pmu_read_alias(pmu, head, &list->arena, &alias))
            return true;
    return false;
}

/* "cpu/NAME/k" for "NAME:k", if the only kind of core has it: a server has hundreds of other PMUs,
 * which the parser would ask too. Otherwise NULL. */
static const char *on_the_core(struct event_list *list, const char *text)
{
    const pmu_vec *cores = pmu_cores(list->pmus);
    size_t size = strcspn(text, ":");
    const char *name = arena_copy(&list->arena, text, size);
    struct pmu_alias alias;
    if (cores->count != 1 || strchr(text, '/') || generic_event_named(name) ||
        !pmu_read_alias(cores->items[0], name, &list->arena, &alias))
        return NULL;
    return arena_printf(&list->arena, "%s/%s/%s", cores->items[0]->name, name,
                        text + size + (text[size] != 0));
}

static void resolve(struct event_list *list, const char *text, struct machine_counter *counter)
{
    /* "msr/tsc,cpu=cpu_core/" is counted on the CPUs of one kind of core. */
    const char *term = strstr(text, ",cpu="), *plain = text;
    const struct pmu *core = NULL;
    if (term) {
        const char *name = term + strlen(",cpu="), *end = name + strcspn(name, ",/");
        core = pmu_named(list->pmus, arena_copy(&list->arena, name, end - name));
        plain = arena_printf(&list->arena, "%.*s%s", (int)(term - text), text, end);
    }
    counter->failure = "this machine has no such event";
    const char *direct = on_the_core(list, plain);
    if ((!direct && !head_is_known(list, plain)) || (term && !core))
        return;
    const struct event_list before = *list;
    AUTO_PTR(error_free) struct error *error = event_list_parse(list, direct ? direct : plain);
    if (error)
        counter->failure = arena_copy(&list->arena, error->message, strcspn(error->message, "\n"));
    size_t added = list->events.count - before.events.count;
    counter->events = ARENA_ARRAY(&list->arena, struct event, added + 1);
    for (size_t i = before.events.count; i < list->events.count; i++) {
        struct event event = list->events.items[i];
        /* The parser may have put a leader before it, which the planner does for itself. */
        if (event.logical != VEC_LAST(&list->events).logical)
            continue;
        if (core || direct)
            event.name = event.logical_name = text;
        if (core) {
            event.cpus = core->cpus.items;
            event.cpu_count = core->cpus.count;
        }
        counter->events[counter->count++] = event;
    }
    list->events.count = before.events.count;
    list->last_text_start = before.last_text_start;
    list->asked = before.asked;
}

const struct machine_counter *this_machine_counter(struct this_machine *machine, const char *text)
{
    struct machine_counter *counter = map_get_pointer(&machine->counters, hash_text(text));
    if (counter)
        return counter;
    counter = ARENA_NEW(&machine->list->arena, struct machine_counter);
    if (*text == '#')
        counter->failure = "this machine does not give that figure";
    else
        resolve(machine->list, arena_strdup(&machine->list->arena, text), counter);
    map_set_pointer(&machine->counters, hash_text(text), counter);
    return counter;
}

static double fact_of(void *machine, const char *name)
{
    return this_machine_fact(machine, name);
}

static size_t count_sources(void *machine, const char *event)
{
    return this_machine_counter(machine, event)->count;
}

struct error *this_machine_library(struct this_machine *machine, struct metric_library *library)
{
    if (!machine->list->pmus)
        machine->list->pmus = pmu_set_create();
    AUTO_FREE char *cpu_id = cpu_id_read(0);
    return metric_library_init(library, &(struct metric_machine){.cpu_id = cpu_id,
                                                                 .pmus = machine->list->pmus,
                                                                 .fact = fact_of,
                                                                 .count_sources = count_sources,
                                                                 .context = machine});
}
