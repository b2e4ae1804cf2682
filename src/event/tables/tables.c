#include "event/tables/tables.h"

#include "base/file.h"
#include "base/once.h"
#include "base/text.h"
#include "event/tables/cpu_id.h"

#include <libgen.h>
#include <strings.h>
#include <unistd.h>

enum {
    TABLES_VERSION = 1
};

/* The file's layout. Texts are offsets from the header's `texts`. */
struct packed_list {
    uint32_t offset, count;
};

struct table_model {
    uint32_t pattern, name, counters;
    struct packed_list events, metrics, groups;
};

struct packed_header {
    char magic[8];
    uint32_t version, texts, origin, model_count;
    struct table_model models[];
};

struct packed_entry {
    uint32_t name, pmu, compat, description, long_description, scale_unit;
};

struct packed_event {
    struct packed_entry entry;
    uint32_t terms, topic, latency, deprecated;
};

struct packed_metric {
    struct packed_entry entry;
    uint32_t formula, threshold, groups, constraint;
};

struct packed_group {
    uint32_t name, description;
};

static struct {
    struct once loaded;
    struct mapped_file file;
    const struct packed_header *header; /* NULL if there is a failure */
    struct error *failure;
} tables;

static const char remedy[] = "install the package sonde-event-tables, or run scripts/event-tables "
                             "in sonde's source";

static char *locate(void)
{
    const char *chosen = getenv("SONDE_EVENT_TABLES");
    if (chosen && *chosen)
        return xstrdup(chosen);
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    const char *home = program ? dirname(program) : "/usr/bin";
    const char *const places[][2] = {{home, ""},
                                     {home, "/../share/sonde"},
                                     {"/usr/local/share/sonde", ""},
                                     {"/usr/share/sonde", ""}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = xasprintf("%s%s/event-tables", places[i][0], places[i][1]);
        if (access(path, F_OK) == 0)
            return STEAL(path);
    }
    return NULL;
}

static bool list_fits(struct packed_list list, size_t item_size)
{
    return list.offset % sizeof(uint32_t) == 0 &&
           list.offset + (uint64_t)list.count * item_size <= tables.file.size;
}

/* The last byte is zero, so a text that starts in the file ends in it. */
static bool is_whole(const struct packed_header *header, size_t size)
{
    bool whole = !tables.file.data[size - 1] && header->texts < size && header->model_count &&
                 header->model_count <= (size - sizeof *header) / sizeof *header->models;
    for (size_t i = 0; whole && i < header->model_count; i++)
        whole = list_fits(header->models[i].events, sizeof(struct packed_event)) &&
                list_fits(header->models[i].metrics, sizeof(struct packed_metric)) &&
                list_fits(header->models[i].groups, sizeof(struct packed_group));
    return whole;
}

static struct error *load(void)
{
    AUTO_FREE char *path = locate();
    if (!path)
        return error_new("the tables of vendor events and metrics are not installed");
    TRY(error_context(mapped_file_init(&tables.file, path), "no tables of vendor events"));
    const struct packed_header *header = (const void *)tables.file.data;
    if (tables.file.size < sizeof *header || memcmp(header->magic, "SONDEPMU", 8) != 0)
        return error_new("%s does not hold tables of vendor events", path);
    if (header->version != TABLES_VERSION)
        return error_new("the tables in %s are for another version of sonde", path);
    if (!is_whole(header, tables.file.size))
        return error_new("the tables in %s are damaged", path);
    tables.header = header;
    return NULL;
}

static const struct packed_header *loaded_header(void)
{
    ONCE (&tables.loaded)
        tables.failure = load();
    return tables.header;
}

struct error *tables_check(void)
{
    return loaded_header() ? NULL : error_new("%s; %s", tables.failure->message, remedy);
}

static const char *text_at(uint32_t offset)
{
    uint64_t at = (uint64_t)tables.header->texts + offset;
    return at < tables.file.size ? (const char *)tables.file.data + at : "";
}

static const void *items_of(struct packed_list list)
{
    return tables.file.data + list.offset;
}

const struct table_model *table_model_at(size_t index)
{
    const struct packed_header *header = loaded_header();
    return header && index < header->model_count ? &header->models[index] : NULL;
}

const struct table_model *table_model_common(void)
{
    return table_model_at(0);
}

const struct table_model *table_model_find(const char *cpu_id)
{
    const struct table_model *model;
    for (size_t i = 1; (model = table_model_at(i)); i++)
        if (cpu_id_matches(cpu_id, text_at(model->pattern)))
            return model;
    return NULL;
}

const char *table_model_name(const struct table_model *model)
{
    return text_at(model->name);
}

unsigned table_model_counters(const struct table_model *model)
{
    return model ? model->counters : 0;
}

static struct table_entry unpack_entry(const struct packed_entry *packed)
{
    struct table_entry entry = {.name = text_at(packed->name),
                                .pmu = text_at(packed->pmu),
                                .compat = text_at(packed->compat),
                                .description = text_at(packed->description),
                                .long_description = text_at(packed->long_description),
                                .scale_unit = text_at(packed->scale_unit)};
    char *unit;
    entry.scale = strtod(entry.scale_unit, &unit);
    entry.scale = unit == entry.scale_unit ? 1 : entry.scale;
    entry.unit = unit + strspn(unit, " ");
    return entry;
}

bool table_event_at(const struct table_model *model, size_t index, struct table_event *event)
{
    if (!model || index >= model->events.count)
        return false;
    const struct packed_event *packed =
        (const struct packed_event *)items_of(model->events) + index;
    *event = (struct table_event){.entry = unpack_entry(&packed->entry),
                                  .terms = text_at(packed->terms),
                                  .topic = text_at(packed->topic),
                                  .latency = strtod(text_at(packed->latency), NULL),
                                  .deprecated = packed->deprecated};
    return true;
}

bool table_metric_at(const struct table_model *model, size_t index, struct table_metric *metric)
{
    if (!model || index >= model->metrics.count)
        return false;
    const struct packed_metric *packed =
        (const struct packed_metric *)items_of(model->metrics) + index;
    *metric = (struct table_metric){.entry = unpack_entry(&packed->entry),
                                    .formula = text_at(packed->formula),
                                    .threshold = text_at(packed->threshold),
                                    .groups = text_at(packed->groups),
                                    .constraint = text_at(packed->constraint)};
    return true;
}

static int compare_with_event(const void *name, const void *event)
{
    return strcasecmp(name, text_at(((const struct packed_event *)event)->entry.name));
}

size_t table_events_named(const struct table_model *model, const char *name, size_t *first)
{
    *first = 0;
    if (!model)
        return 0;
    const struct packed_event *events = items_of(model->events);
    const struct packed_event *found =
        bsearch(name, events, model->events.count, sizeof *events, compare_with_event);
    if (!found)
        return 0;
    size_t end = *first = found - events;
    while (*first && compare_with_event(name, &events[*first - 1]) == 0)
        --*first;
    while (end < model->events.count && compare_with_event(name, &events[end]) == 0)
        end++;
    return end;
}

const char *table_group_description(const struct table_model *model, const char *group)
{
    const struct packed_group *groups = model ? items_of(model->groups) : NULL;
    for (size_t i = 0; groups && i < model->groups.count; i++)
        if (text_equals(text_at(groups[i].name), group))
            return text_at(groups[i].description);
    return "";
}
