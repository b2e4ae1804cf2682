#include "record/memory_events.h"

#include "base/file.h"
#include "base/out.h"
#include "event/pmu.h"

#include <inttypes.h>

enum {
    USUAL_LATENCY = 30,
    IBS_LEAST_LATENCY = 128,
    IBS_MOST_LATENCY = 2048,
};

static bool has_alias(const struct pmu *pmu, const char *name, struct arena *arena)
{
    return pmu_read_alias(pmu, name, arena, &(struct pmu_alias){0});
}

static struct error *add_pebs(struct event_list *list, const struct pmu *pmu,
                              const struct memory_event_choice *choice)
{
    struct arena *arena = &list->arena;
    uint64_t latency =
        choice->least_latency != LATENCY_NOT_CHOSEN ? choice->least_latency : USUAL_LATENCY;
    if (choice->loads)
        TRY(event_list_parse(
            list, arena_printf(arena, "%s/mem-loads,ldlat=%" PRIu64 "/P", pmu->name, latency)));
    if (choice->stores && has_alias(pmu, "mem-stores", arena))
        return event_list_parse(list, arena_printf(arena, "%s/mem-stores/P", pmu->name));
    return choice->loads ? NULL : error_new("this CPU can sample loads, but not stores");
}

static struct error *add_ibs(struct event_list *list, const struct pmu *pmu,
                             const struct memory_event_choice *choice)
{
    if (!choice->loads || !choice->stores)
        return error_hint(error_new("AMD's IBS cannot sample only loads or only stores"),
                          "record both");
    AUTO(out_deinit) struct out terms = {0};
    uint64_t latency = choice->least_latency != LATENCY_NOT_CHOSEN ? choice->least_latency : 0;
    if (latency && file_read_number(0, "%s/caps/ldlat", pmu->path) != 1)
        return error_hint(error_new("this CPU's IBS cannot choose loads by their latency"),
                          "leave out --ldlat");
    if (latency && (latency < IBS_LEAST_LATENCY || latency > IBS_MOST_LATENCY))
        return error_usage("--ldlat: IBS takes from %d to %d cycles", IBS_LEAST_LATENCY,
                           IBS_MOST_LATENCY);
    if (latency)
        out_printf(&terms, "ldlat=%" PRIu64, latency);
    /* The hardware cannot leave a level out, but newer kernels do it on request. */
    struct pmu_field filter;
    TRY(pmu_read_field(pmu, "swfilt", &filter));
    if (choice->one_level && filter.mask)
        out_string(&terms, latency ? ",swfilt=1" : "swfilt=1");
    return event_list_parse(list, arena_printf(&list->arena, "ibs_op/%s/", out_peek(&terms)));
}

static struct error *explain_absence(struct pmu_set *pmus)
{
    const char *cause = pmu_cores(pmus)->count
                            ? "this CPU's counters have neither"
                            : "this machine has no hardware counters, as is usual in a virtual one";
    return error_hint(error_new("sampling loads and stores needs Intel's PEBS (the event "
                                "mem-loads) or AMD's IBS (the PMU ibs_op); %s",
                                cause),
                      "record on a machine that has one; here, 'sonde record -e page-faults -d' "
                      "samples the addresses that fault");
}

struct error *memory_events_add(struct event_list *list, const struct memory_event_choice *choice,
                                bool *has_latencies)
{
    AUTO_PTR(pmu_set_destroy) struct pmu_set *pmus = pmu_set_create();
    const struct pmu *ibs = pmu_named(pmus, "ibs_op");
    *has_latencies = ibs;
    if (ibs)
        return add_ibs(list, ibs, choice);
    size_t count = list->events.count;
    VEC_FOREACH (core, pmu_cores(pmus)) {
        if (!has_alias(*core, "mem-loads", &list->arena))
            continue;
        /* The CPUs that need this event are those that also time the whole instruction. */
        *has_latencies |= has_alias(*core, "mem-loads-aux", &list->arena);
        TRY(add_pebs(list, *core, choice));
    }
    return list->events.count > count ? NULL : explain_absence(pmus);
}
