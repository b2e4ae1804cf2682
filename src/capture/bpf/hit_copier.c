#include "capture/bpf/hit_copier.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "capture/bpf/ebpf_object.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    /* By then the kernel's samples have cost about as much as loading the program does. */
    BUSY_SAMPLES = 4096,
    MOST_CPUS = 128, /* each has a ring of 2 MB */
};

_Static_assert(offsetof(struct hit_ring, head) == offsetof(struct perf_event_mmap_page, data_head),
               "the drain reads it as a ring of the kernel's");
_Static_assert(sizeof(struct sample_head) == HIT_HEAD_WORDS * sizeof(uint64_t), "likewise");

static _Alignas(8) const unsigned char image[] = {
#include "capture/hit_copy_image.h"
};

struct copied_event {
    const struct hit_fetches *fetches; /* NULL if it cannot be served */
    uint64_t samples;
    bool tried;
    int link;
};

struct hit_copier {
    const struct counters *counters;
    VEC(struct copied_event) events; /* by set */
    bool has_news, failed, verbose;
    struct ebpf_object programs;
    struct hit_ring *rings; /* NULL until it is loaded */
    size_t ring_count;
    struct map targets; /* as the eBPF map of that name */
};

static bool parse_register(const char *name, uint32_t *word)
{
#ifdef __aarch64__
    uint64_t number = text_equals(name, "lr") ? 30 : 31;
    bool known = text_equals(name, "sp") || text_equals(name, "lr") ||
                 (*name == 'x' && parse_u64(name + 1, &number) && number <= 30);
    *word = (uint32_t)number;
    return known;
#else
    static const char *const names[] = {"r15", "r14", "r13", "r12", "bp", "bx", "r11",
                                        "r10", "r9",  "r8",  "ax",  "cx", "dx", "si",
                                        "di",  "",    "ip",  "",    "",   "sp"};
    for (*word = 0; *word < COUNT_OF(names); ++*word)
        if (*name && text_equals(name, names[*word]))
            return true;
    return false;
#endif
}

bool hit_field_fetch_parse(const char *fetch, const char *type, struct hit_field_fetch *field)
{
    uint64_t bits = 64;
    if (type && (!*type || !strchr("usx", *type) || !parse_u64(type + 1, &bits) || bits > 64))
        return false;
    *field = (struct hit_field_fetch){.size = (uint8_t)(bits / 8), .is_constant = *fetch == '\\'};
    char *end;
    if (field->is_constant) {
        field->constant = strtoull(fetch + 1, &end, 0);
        return end > fetch + 1 && !*end;
    }
    /* The outermost load is written first and done last. */
    struct hit_value *value = &field->value;
    for (value->last_size = field->size; *fetch == '+' || *fetch == '-'; fetch = end + 1) {
        int64_t offset = strtoll(fetch, &end, 0);
        if (*end != '(' || value->load_count == HIT_MOST_LOADS)
            return false;
        memmove(value->offsets + 1, value->offsets, value->load_count++ * sizeof *value->offsets);
        value->offsets[0] = offset;
    }
    char name[8] = "";
    size_t length = strcspn(fetch, ")");
    if (*fetch != '%' || length >= sizeof name)
        return false;
    memcpy(name, fetch + 1, length - 1);
    return parse_register(name, &value->word);
}

/* The program runs for every thread of a traced process, on every CPU. */
static bool takes_whole_processes(const struct target *target)
{
    return !target->cpus_given && !target->tids.count && !target->by_user &&
           target->kind != TARGET_CPUS && VEC_LAST(&target->online_cpus) < MOST_CPUS;
}

static bool can_serve(const struct counter_set *set, const struct hit_fetches *fetches)
{
    const struct perf_event_attr *attr = &set->attr;
    size_t values = 0;
    for (size_t i = 0; i < fetches->field_count; i++)
        values += !fetches->fields[i].is_constant;
    return attr->type == PERF_TYPE_TRACEPOINT && attr->config == fetches->tracepoint_id &&
           (attr->sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD) ==
               (RING_SAMPLE_TYPE | PERF_SAMPLE_RAW) &&
           !attr->freq && attr->sample_period == 1 && attr->inherit && attr->use_clockid &&
           attr->clockid == CLOCK_MONOTONIC && !set->cgroup && set->counters.count &&
           values <= HIT_MOST_VALUES;
}

/* A copied hit would not reach the other set. */
static bool is_opened_twice(const struct counters *counters, const struct counter_set *set)
{
    VEC_FOREACH (other, &counters->sets) {
        if (other != set && other->attr.type == set->attr.type &&
            other->attr.config == set->attr.config && other->attr.sample_period)
            return true;
    }
    return false;
}

struct hit_copier *hit_copier_create(const hit_fetches_vec *fetches,
                                     const struct counters *counters, bool verbose)
{
    if (!fetches->count || !takes_whole_processes(counters->target))
        return NULL;
    /* Those who drain stack dumps hold on to the list of rings. */
    VEC_FOREACH (set, &counters->sets) {
        if (set->attr.sample_type & PERF_SAMPLE_STACK_USER)
            return NULL;
    }
    struct hit_copier *copier = NEW(struct hit_copier);
    copier->verbose = verbose;
    copier->counters = counters;
    VEC_FOREACH (set, &counters->sets) {
        struct copied_event event = {.link = -1};
        VEC_FOREACH (candidate, fetches) {
            if (can_serve(set, candidate) && !is_opened_twice(counters, set))
                event.fetches = candidate;
        }
        VEC_PUSH(&copier->events, event);
    }
    return copier;
}

void hit_copier_detach(struct hit_copier *copier)
{
    for (size_t i = 0; copier && i < copier->events.count; i++)
        close_at(&copier->events.items[i].link);
}

void hit_copier_destroy(struct hit_copier *copier)
{
    if (!copier)
        return;
    map_deinit(&copier->targets);
    if (copier->rings)
        munmap(copier->rings, copier->ring_count * sizeof *copier->rings);
    ebpf_object_deinit(&copier->programs);
    VEC_FREE(&copier->events);
    free(copier);
}

void hit_copier_note_sample(struct hit_copier *copier, size_t set_index, pid_t pid)
{
    struct copied_event *event = &copier->events.items[set_index];
    copier->has_news |= ++event->samples == BUSY_SAMPLES;
    if (event->link < 0 || !event->fetches->is_return || map_get(&copier->targets, (uint32_t)pid))
        return;
    *map_at(&copier->targets, (uint32_t)pid) = true;
    /* If the map is full, the kernel goes on sampling this process. */
    error_free(ebpf_object_set(&copier->programs, "targets", &pid, &(uint8_t){true}));
}

void hit_copier_note_exit(struct hit_copier *copier, pid_t pid)
{
    if (!map_get(&copier->targets, (uint32_t)pid))
        return;
    map_remove(&copier->targets, (uint32_t)pid);
    bpf_map_delete_elem(ebpf_object_map(&copier->programs, "targets"), &pid);
}

static struct error *load(struct hit_copier *copier, struct rings *rings)
{
    struct ebpf_object *programs = &copier->programs;
    const int_vec *cpus = &copier->counters->target->online_cpus;
    copier->ring_count = (size_t)VEC_LAST(cpus) + 1;
    TRY(ebpf_object_init(programs, image, sizeof image));
    ebpf_object_resize(programs, "recipes", (uint32_t)copier->events.count);
    ebpf_object_resize(programs, "rings", (uint32_t)copier->ring_count);
    TRY(ebpf_object_load(programs, "5.15"));
    struct hit_ring *mapped =
        mmap(NULL, copier->ring_count * sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED,
             ebpf_object_map(programs, "rings"), 0);
    if (mapped == MAP_FAILED)
        return error_errno(errno, "cannot map the eBPF rings");
    copier->rings = mapped;
    VEC_FOREACH (cpu, cpus) {
        VEC_PUSH(&rings->all, (struct ring){.fd = -1,
                                            .cpu = *cpu,
                                            .of_copier = true,
                                            .control = (void *)&mapped[*cpu],
                                            .data = (const uint8_t *)mapped[*cpu].words,
                                            .size = sizeof mapped->words});
    }
    return NULL;
}

/* A program belongs to the tracepoint, so one of its counters is enough. */
static struct error *attach(struct hit_copier *copier, uint32_t index)
{
    struct copied_event *event = &copier->events.items[index];
    const struct counter_set *set = &copier->counters->sets.items[index];
    struct hit_recipe recipe = {.id = set->first_id, .is_return = event->fetches->is_return};
    ebpf_pid_namespace(&recipe.namespace_device, &recipe.namespace_inode);
    for (size_t i = 0; i < event->fetches->field_count; i++)
        if (!event->fetches->fields[i].is_constant)
            recipe.values[recipe.value_count++] = event->fetches->fields[i].value;
    TRY(ebpf_object_set(&copier->programs, "recipes", &index, &recipe));
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);
    event->link = bpf_link_create(ebpf_object_program(&copier->programs, "on_hit"),
                                  set->counters.items->fd, BPF_PERF_EVENT, &options);
    return event->link < 0 ? error_errno(errno, "cannot attach to '%s'", set->name) : NULL;
}

void hit_copier_adapt(struct hit_copier *copier, struct rings *rings)
{
    for (uint32_t i = 0; copier->has_news && !copier->failed && i < copier->events.count; i++) {
        struct copied_event *event = &copier->events.items[i];
        if (!event->fetches || event->tried || event->samples < BUSY_SAMPLES)
            continue;
        event->tried = true;
        AUTO_PTR(error_free) struct error *error = copier->rings ? NULL : load(copier, rings);
        error = error ? error : attach(copier, i);
        copier->failed = error;
        if (copier->verbose && error)
            notice("the kernel goes on sampling busy probes: %s", error->message);
        else if (copier->verbose)
            notice("eBPF now copies the hits of %s", copier->counters->sets.items[i].name);
    }
    copier->has_news = false;
}

/* The kernel's raw data is its common fields, the probe's addresses and then its own fields. */
static void write_raw(const struct hit_fetches *fetches, struct record_view view, struct out *out)
{
    uint64_t ip = record_view_word(view, offsetof(struct sample_head, ip));
    uint64_t tid = record_view_word(view, offsetof(struct sample_head, pid)) >> 32;
    size_t start = out->length, at = sizeof(struct sample_head);
    out_repeat(out, '\0', sizeof(uint32_t));
    put_u64(out, fetches->tracepoint_id | tid << 32);
    if (fetches->is_return)
        put_u64(out, 0); /* only the kernel knows which function returns */
    put_u64(out, ip);
    for (size_t i = 0; i < fetches->field_count; i++) {
        const struct hit_field_fetch *field = &fetches->fields[i];
        uint64_t value = field->is_constant ? field->constant : record_view_word(view, at);
        at += field->is_constant ? 0 : sizeof value;
        out_bytes(out, &value, field->size);
    }
    out_repeat(out, '\0', (ptrdiff_t)((start - out->length) % sizeof(uint64_t)));
    uint32_t size = (uint32_t)(out->length - start - sizeof size);
    memcpy(out->data + start, &size, sizeof size);
}

void hit_copier_write(const struct hit_copier *copier, size_t set_index, const struct ring *ring,
                      struct record_view view, struct out *out)
{
    size_t start = out->length;
    record_view_copy(view, 0, sizeof(struct sample_head), out);
    put_u64(out, (uint64_t)ring->cpu);
    if (copier->counters->sets.items[set_index].attr.sample_type & PERF_SAMPLE_PERIOD)
        put_u64(out, 1);
    write_raw(copier->events.items[set_index].fetches, view, out);
    record_set_size(out, start);
}
