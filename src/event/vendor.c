#include "event/vendor.h"

#include "base/library.h"
#include "base/text.h"

#include <perfmon/pfmlib.h>

/* pfm_perf_encode_arg_t. Its header brings a second definition of the kernel's ABI. */
struct encoding {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

struct vendor_events {
    LIBRARY_FUNCTION(pfm_initialize);
    LIBRARY_FUNCTION(pfm_strerror);
    LIBRARY_FUNCTION(pfm_find_event);
    LIBRARY_FUNCTION(pfm_get_os_event_encoding);
    LIBRARY_FUNCTION(pfm_get_pmu_info);
    LIBRARY_FUNCTION(pfm_get_event_info);
    LIBRARY_FUNCTION(pfm_get_event_attr_info);
    LIBRARY_FUNCTION(pfm_get_event_next);
    struct error *failure;
};

struct vendor_events *vendor_events_create(void)
{
    static const struct library_symbol symbols[] = {
        LIBRARY_SYMBOL(struct vendor_events, pfm_initialize),
        LIBRARY_SYMBOL(struct vendor_events, pfm_strerror),
        LIBRARY_SYMBOL(struct vendor_events, pfm_find_event),
        LIBRARY_SYMBOL(struct vendor_events, pfm_get_os_event_encoding),
        LIBRARY_SYMBOL(struct vendor_events, pfm_get_pmu_info),
        LIBRARY_SYMBOL(struct vendor_events, pfm_get_event_info),
        LIBRARY_SYMBOL(struct vendor_events, pfm_get_event_attr_info),
        LIBRARY_SYMBOL(struct vendor_events, pfm_get_event_next),
    };
    struct vendor_events *vendor = NEW(struct vendor_events);
    vendor->failure = library_load("libpfm.so.4", "libpfm4", symbols, COUNT_OF(symbols), vendor);
    if (vendor->failure)
        return vendor;
    /* Its own "perf" PMU repeats the kernel's names, and reads every tracepoint's id to start. */
    static const char disabled[] = "LIBPFM_DISABLED_PMUS";
    bool ours = !getenv(disabled) && setenv(disabled, "perf", 0) == 0;
    int status = vendor->pfm_initialize();
    if (ours)
        unsetenv(disabled);
    if (status != PFM_SUCCESS)
        vendor->failure = error_new("libpfm4 knows no PMU of this machine");
    return vendor;
}

void vendor_events_destroy(struct vendor_events *vendor)
{
    if (vendor)
        error_free(vendor->failure);
    free(vendor);
}

const char *vendor_load_failure(const struct vendor_events *vendor)
{
    return vendor->failure ? vendor->failure->message : NULL;
}

static int encode(const struct vendor_events *vendor, const char *name,
                  struct perf_event_attr *attr)
{
    struct perf_event_attr full = {0};
    struct encoding encoding = {.attr = &full, .size = sizeof encoding};
    int status = vendor->pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                                   PFM_OS_PERF_EVENT, &encoding);
    bool narrowed = full.exclude_user || full.exclude_kernel;
    *attr = (struct perf_event_attr){
        .type = full.type,
        .config = full.config,
        .config1 = full.config1,
        .config2 = full.config2,
        .exclude_user = full.exclude_user,
        .exclude_kernel = full.exclude_kernel,
        .exclude_hv = narrowed && full.exclude_hv,
    };
    return status;
}

static bool event_info(const struct vendor_events *vendor, int index, pfm_event_info_t *info)
{
    *info = (pfm_event_info_t){.size = sizeof *info};
    return index >= 0 && vendor->pfm_get_event_info(index, PFM_OS_PERF_EVENT, info) == PFM_SUCCESS;
}

static bool unit_mask_info(const struct vendor_events *vendor, const pfm_event_info_t *event,
                           int index, pfm_event_attr_info_t *info)
{
    *info = (pfm_event_attr_info_t){.size = sizeof *info};
    return vendor->pfm_get_event_attr_info(event->idx, index, PFM_OS_PERF_EVENT, info) ==
               PFM_SUCCESS &&
           info->type == PFM_ATTR_UMASK;
}

/* The event that `name` starts with, whatever follows it. */
static bool find_event(const struct vendor_events *vendor, const char *name, pfm_event_info_t *info)
{
    const char *pmu_end = strstr(name, "::");
    size_t start = pmu_end ? pmu_end + 2 - name : 0;
    AUTO_FREE char *bare = xstrndup(name, start + strcspn(name + start, ":."));
    return event_info(vendor, vendor->pfm_find_event(bare), info);
}

struct error *vendor_encode(const struct vendor_events *vendor, const char *name,
                            struct perf_event_attr *attr, bool *found)
{
    if (vendor->failure)
        return NULL;
    int status = encode(vendor, name, attr);
    *found = status == PFM_SUCCESS;
    pfm_event_info_t event;
    if (*found || !find_event(vendor, name, &event))
        return NULL;

    AUTO(arena_deinit) struct arena arena = {0};
    struct nearest_name nearest = {.wanted = name};
    const char *masks = "";
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask;
        if (unit_mask_info(vendor, &event, i, &mask)) {
            masks = arena_printf(&arena, "%s %s", masks, mask.name);
            nearest_offer(&nearest, arena_printf(&arena, "%s:%s", event.name, mask.name));
        }
    }
    struct error *error =
        error_usage("bad vendor event '%s': %s", name, vendor->pfm_strerror(status));
    if (*masks)
        error = error_hint(error, "expected one of the unit masks:%s", masks);
    return nearest_hint(&nearest, error);
}

bool vendor_has_attribute(const struct vendor_events *vendor, const char *event,
                          const char *attribute)
{
    pfm_event_info_t info;
    if (vendor->failure || !find_event(vendor, event, &info))
        return false;
    pfm_event_attr_info_t mask;
    for (int i = 0; i < info.nattrs; i++)
        if (unit_mask_info(vendor, &info, i, &mask) && text_equals(mask.name, attribute))
            return true;
    return text_equals(attribute, "e");
}

struct vendor_lister {
    const struct vendor_events *vendor;
    struct arena *arena;
    vendor_event_vec *events;
    pfm_pmu_info_t pmu;
};

static void list_if_valid(const struct vendor_lister *lister, const char *name,
                          const char *description)
{
    struct perf_event_attr attr;
    if (encode(lister->vendor, name, &attr) == PFM_SUCCESS)
        VEC_PUSH(lister->events, (struct vendor_event){.name = name,
                                                       .description = description,
                                                       .pmu = lister->pmu.name,
                                                       .type = attr.type,
                                                       .config = attr.config});
}

static void list_event(const struct vendor_lister *lister, const pfm_event_info_t *event)
{
    struct arena *arena = lister->arena;
    bool unambiguous = lister->vendor->pfm_find_event(event->name) == event->idx;
    const char *name = unambiguous && lister->pmu.type == PFM_PMU_TYPE_CORE
                           ? event->name
                           : arena_printf(arena, "%s::%s", lister->pmu.name, event->name);
    list_if_valid(lister, name, event->desc);
    pfm_event_attr_info_t mask;
    for (int i = 0; i < event->nattrs; i++)
        if (unit_mask_info(lister->vendor, event, i, &mask))
            list_if_valid(lister, arena_printf(arena, "%s:%s", name, mask.name), mask.desc);
}

void vendor_list(const struct vendor_events *vendor, struct arena *arena, vendor_event_vec *events)
{
    /* The installed library may know more PMUs than the header that we were built with. */
    const int most_pmus = 4 * PFM_PMU_MAX;
    struct vendor_lister lister = {.vendor = vendor, .arena = arena, .events = events};
    for (int pmu = 0; !vendor->failure && pmu < most_pmus; pmu++) {
        lister.pmu = (pfm_pmu_info_t){.size = sizeof lister.pmu};
        if (vendor->pfm_get_pmu_info(pmu, &lister.pmu) != PFM_SUCCESS || !lister.pmu.is_present ||
            lister.pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        pfm_event_info_t event;
        for (int index = lister.pmu.first_event; event_info(vendor, index, &event);
             index = vendor->pfm_get_event_next(index))
            list_event(&lister, &event);
    }
}
