#include "event/inventory_tables.h"

#include "base/out.h"
#include "base/text.h"
#include "event/tables/cpu_id.h"

#include <errno.h>

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static struct listed_event describe(enum event_kind kind, const struct table_entry *entry)
{
    return (struct listed_event){.kind = kind,
                                 .name = entry->name,
                                 .description = unless_empty(entry->description),
                                 .long_description = unless_empty(entry->long_description),
                                 .unit = unless_empty(entry->unit),
                                 .scale = entry->scale};
}

bool inventory_add_table_events(struct event_inventory *inventory, bool deprecated)
{
    AUTO_VEC machine_event_vec events = {0};
    tables_list_events(inventory->pmus, &events);
    AUTO(out_deinit) struct out encoding = {0};
    VEC_FOREACH (found, &events) {
        if (found->event.deprecated && !deprecated)
            continue;
        struct listed_event listed = describe(KIND_VENDOR, &found->event.entry);
        encoding.length = 0;
        out_string(&encoding, found->pmu->name);
        out_char(&encoding, '/');
        out_string(&encoding, found->event.terms);
        out_char(&encoding, '/');
        listed.encoding = arena_copy(&inventory->arena, encoding.data, encoding.length);
        listed.pmu = found->pmu->name;
        listed.topic = found->event.topic;
        VEC_PUSH(&inventory->events, listed);
    }
    return events.count;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct listed_event *)a)->name, ((const struct listed_event *)b)->name);
}

static void add_groups(struct event_inventory *inventory)
{
    AUTO(map_deinit) struct map seen = {0};
    AUTO_VEC string_vec names = {0};
    size_t first = inventory->events.count;
    VEC_FOREACH (metric, &inventory->metrics.metrics) {
        names.count = 0;
        text_split(metric->table.groups, ";", &inventory->arena, &names);
        VEC_FOREACH (name, &names)
            if (!(*map_at(&seen, hash_text(*name)))++)
                VEC_PUSH(&inventory->events,
                         (struct listed_event){.kind = KIND_METRIC_GROUP,
                                               .name = *name,
                                               .description = unless_empty(
                                                   table_group_description(metric->model, *name))});
    }
    qsort(inventory->events.items + first, inventory->events.count - first,
          sizeof *inventory->events.items, compare_names);
}

struct error *inventory_add_metrics(struct event_inventory *inventory)
{
    AUTO_FREE char *cpu_id = cpu_id_read(0);
    TRY(metric_library_init(&inventory->metrics,
                            &(struct metric_machine){.cpu_id = cpu_id, .pmus = inventory->pmus}));
    bool has_counters = pmu_cores(inventory->pmus)->count;
    VEC_FOREACH (metric, &inventory->metrics.metrics) {
        struct listed_event listed = describe(KIND_METRIC, &metric->table.entry);
        listed.metric = metric;
        listed.pmu = metric->core;
        listed.failure = has_counters || metric->model == table_model_common() ? 0 : ENOENT;
        VEC_PUSH(&inventory->events, listed);
    }
    add_groups(inventory);
    return NULL;
}
