#include "push/requests.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/protobuf.h"
#include "base/sort.h"
#include "base/text.h"
#include "view/export/pprof.h"

/* Field numbers, by message. */
enum { /* clang-format off */
    REQUEST_SERIES = 1,
    SERIES_LABEL = 1, SERIES_SAMPLE,
    LABEL_NAME = 1, LABEL_VALUE,
    SAMPLE_PROFILE = 1, SAMPLE_ID,
}; /* clang-format on */

enum {
    MOST_STACKS = 4000, /* in a profile, for the oldest servers */
    /* Uncompressed. A request over the server's burst of 2 MB would be refused for ever. */
    MOST_REQUEST_BYTES = 1 << 20,
};

struct request_builder {
    const struct request_maker *maker;
    const struct profile *profile;
    uint32_t event;
    const char *profile_name, *type;
    struct interner series;     /* each one's labels, encoded */
    struct map process_cgroups; /* by pid */
    struct out body;
    size_t plain_size; /* of the profiles in `body` */
    uint64_t parts;    /* of this series so far */
    struct arena arena;
};

static void request_builder_deinit(struct request_builder *builder)
{
    interner_deinit(&builder->series);
    map_deinit(&builder->process_cgroups);
    out_deinit(&builder->body);
    arena_deinit(&builder->arena);
}

static void put_string(struct out *out, unsigned field, const char *text)
{
    AUTO(out_deinit) struct out bytes = {0};
    out_string(&bytes, text);
    protobuf_part(out, field, &bytes);
}

static void learn_processes(struct request_builder *builder)
{
    const struct profile *profile = builder->profile;
    VEC_FOREACH (task, &profile->tasks) {
        const char *cgroup = profile_cgroup(profile, task);
        if (cgroup)
            map_set_pointer(&builder->process_cgroups, (uint32_t)task->pid, cgroup);
    }
}

/* Kernel threads have names such as kworker/3:1, without end. */
static const char *name_of_process(struct request_builder *builder, const struct profile_task *task)
{
    if (!task->pid)
        return "idle";
    struct task_view main = history_task(builder->profile->system.history, task->pid, task->pid,
                                         (struct record_moment){UINT64_MAX, UINT64_MAX});
    if (!main.space)
        return "kernel";
    return task->pid == task->tid || !main.task.comm ? task->comm : main.task.comm;
}

static uint32_t series_of(struct request_builder *builder, const struct profile_task *task)
{
    struct arena *arena = &builder->arena;
    /* Waits and time that was not sampled carry no cgroup. */
    const char *cgroup = profile_cgroup(builder->profile, task);
    cgroup = cgroup ? cgroup : map_get_pointer(&builder->process_cgroups, (uint32_t)task->pid);
    const char *container = cgroup ? cgroup_container(cgroup, arena) : NULL;
    const char *service = builder->maker->service;
    if (!service && cgroup && !container)
        service = cgroup_service(cgroup, arena);

    AUTO_VEC push_label_vec labels = {0};
    VEC_FOREACH (label, builder->maker->labels)
        VEC_PUSH(&labels, *label);
    push_labels_offer(&labels, arena, "__name__", builder->profile_name);
    push_labels_offer(&labels, arena, "service_name", service);
    push_labels_offer(&labels, arena, "service_name", name_of_process(builder, task));
    push_labels_offer(&labels, arena, "service_name", "unknown");
    push_labels_offer(&labels, arena, "host", builder->profile->inputs.items->recording->hostname);
    push_labels_offer(&labels, arena, "container", container);
    if (cgroup && !container)
        push_labels_offer(&labels, arena, "cgroup",
                          cgroup_is_transient(cgroup)
                              ? arena_printf(arena, "%.*s",
                                             (int)MAX(path_basename(cgroup) - cgroup - 1, 1),
                                             cgroup)
                              : cgroup);
    qsort(labels.items, labels.count, sizeof *labels.items, compare_strings);

    AUTO(out_deinit) struct out encoded = {0};
    AUTO(out_deinit) struct out pair = {0};
    VEC_FOREACH (label, &labels) {
        put_string(&pair, LABEL_NAME, label->name);
        put_string(&pair, LABEL_VALUE, label->value);
        protobuf_part(&encoded, SERIES_LABEL, &pair);
    }
    return intern(&builder->series, encoded.data, encoded.length);
}

static struct error *finish_request(struct request_builder *builder)
{
    struct error *error =
        builder->body.length ? builder->maker->take(builder->maker->context, &builder->body) : NULL;
    builder->body.length = builder->plain_size = 0;
    return error;
}

/* A UUID of version 4. */
static void put_id(struct out *out, struct arena *arena)
{
    uint16_t part[8];
    arc4random_buf(part, sizeof part);
    put_string(out, SAMPLE_ID,
               arena_printf(arena, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", part[0], part[1],
                            part[2], part[3] >> 4, 0x8000 | part[4] >> 2, part[5], part[6],
                            part[7]));
}

static struct error *add_series(struct request_builder *builder, uint32_t series,
                                const struct pprof_stack *stacks, size_t count)
{
    AUTO(out_deinit) struct out profile = {0};
    for (size_t taken, most = MOST_STACKS; count; stacks += taken, count -= taken) {
        taken = MIN(count, most);
        profile.length = 0;
        /* The server takes profiles of one series and time for copies of one. */
        size_t size = pprof_write_part(&profile, builder->profile, builder->event,
                                       &(struct pprof_part){.stacks = stacks,
                                                            .count = taken,
                                                            .type = builder->type,
                                                            .delay = builder->parts * NS_PER_MS});
        if (size > MOST_REQUEST_BYTES && taken > 1) {
            most = taken / 2;
            taken = 0;
            continue;
        }
        if (builder->plain_size + size > MOST_REQUEST_BYTES)
            TRY(finish_request(builder));
        builder->plain_size += size;
        builder->parts++;
        AUTO(out_deinit) struct out sample = {0};
        protobuf_part(&sample, SAMPLE_PROFILE, &profile);
        put_id(&sample, &builder->arena);
        AUTO(out_deinit) struct out message = {0};
        out_bytes(&message, builder->series.keys.items[series].bytes,
                  builder->series.keys.items[series].size);
        protobuf_part(&message, SERIES_SAMPLE, &sample);
        protobuf_part(&builder->body, REQUEST_SERIES, &message);
    }
    builder->parts = 0;
    return NULL;
}

static bool repeats_a_type(const struct profile *profile, const struct profile_event *event)
{
    for (const struct profile_event *other = profile->events.items; other < event; other++)
        if (text_equals(pprof_type(other), pprof_type(event)))
            return true;
    return false;
}

/* Grafana knows process_cpu and wall. A colon or a hyphen in a type breaks its queries. */
static void name_profile(struct request_builder *builder)
{
    const struct profile_event *event = &builder->profile->events.items[builder->event];
    /* The server would take a second clock for a copy of the first, or add the two up. */
    bool is_known = event->in_nanoseconds &&
                    !(builder->maker->every_event && repeats_a_type(builder->profile, event));
    builder->type = push_name_of(is_known ? pprof_type(event) : event->name, &builder->arena);
    builder->profile_name = "perf";
    if (is_known)
        builder->profile_name = text_equals(builder->type, "cpu") ? "process_cpu" : builder->type;
}

struct error *push_requests_make(const struct request_maker *maker, const struct profile *profile,
                                 uint32_t event)
{
    AUTO(request_builder_deinit)
    struct request_builder builder = {.maker = maker, .profile = profile, .event = event};
    name_profile(&builder);
    learn_processes(&builder);
    AUTO_FREE uint32_t *series_of_task = NEW_ARRAY(uint32_t, profile->tasks.count);
    for (size_t i = 0; i < profile->tasks.count; i++)
        series_of_task[i] = series_of(&builder, &profile->tasks.items[i]);
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, profile->entries.count);
    size_t count = 0;
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event == event)
            order[count++] =
                (struct keyed){key_pair(series_of_task[entry->key.task], entry->key.stack),
                               (uint64_t)(entry - profile->entries.items)};
    sort_keyed(order, count);

    AUTO_VEC VEC(struct pprof_stack) stacks = {0};
    for (size_t i = 0; i < count; i++) {
        const struct profile_entry *entry = &profile->entries.items[order[i].value];
        if (!i || order[i].key != order[i - 1].key)
            VEC_PUSH(&stacks, (struct pprof_stack){.stack = entry->key.stack});
        VEC_LAST(&stacks).samples += entry->samples;
        VEC_LAST(&stacks).weight += entry->weight;
        uint32_t series = (uint32_t)(order[i].key >> 32);
        if (i + 1 == count || order[i + 1].key >> 32 != series) {
            TRY(add_series(&builder, series, stacks.items, stacks.count));
            stacks.count = 0;
        }
    }
    return finish_request(&builder);
}
