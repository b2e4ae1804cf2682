#include "trace/syscall_strings.h"

#include "capture/bpf/ebpf_object.h"
#include "capture/bpf/ebpf_ring.h"
#include "capture/bpf/kernel_offsets.h"
#include "trace/copy_text.h"

enum {
    RING_SIZE = 16 << 20
};

static _Alignas(8) const unsigned char image[] = {
#include "capture/syscall_strings_image.h"
};

struct syscall_strings {
    struct ebpf_object programs;
    struct ebpf_ring ring;
    struct kernel_offsets offsets;
    struct out spelled;
};

static uint32_t kinds_in_use(const struct copy_kinds kinds[SYSCALL_LIMIT])
{
    uint32_t used = 0;
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++)
        for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
            used |= 1U << kinds[number].arguments[i];
    return used;
}

/* A descriptor's path is done with on entry. */
static bool needs_exits(uint32_t used_kinds)
{
    return used_kinds & ~(1U << COPY_NOTHING | 1U << COPY_DESCRIPTOR);
}

static struct error *load_programs(struct syscall_strings *strings, size_t root_count,
                                   uint32_t used_kinds)
{
    struct ebpf_object *programs = &strings->programs;
    TRY(ebpf_object_init(programs, image, sizeof image));
    TRY(ebpf_ring_init(&strings->ring, RING_SIZE));
    TRY(ebpf_object_use_map(programs, "ring", strings->ring.fd));
    ebpf_object_resize(programs, "kinds", SYSCALL_LIMIT);
    ebpf_object_resize(programs, "roots", (uint32_t)root_count + 1);
    ebpf_object_want(programs, "on_exit", needs_exits(used_kinds));
    ebpf_object_define(programs, ".rodata.kinds", used_kinds);
    TRY(ebpf_object_load(programs, "5.8"));
    struct string_settings settings = {.all_tasks = !root_count, .offsets = strings->offsets};
    ebpf_pid_namespace(&settings.namespace_device, &settings.namespace_inode);
    return ebpf_object_set(programs, "settings", &(uint32_t){0}, &settings);
}

static struct error *start(struct syscall_strings *strings,
                           const struct copy_kinds kinds[SYSCALL_LIMIT],
                           const struct counter_set *set)
{
    AUTO_VEC thread_vec threads = {0};
    VEC_FOREACH (counter, &set->counters)
        if (counter->thread.tid >= 0)
            VEC_PUSH(&threads, counter->thread);
    struct ebpf_object *programs = &strings->programs;
    uint32_t used_kinds = kinds_in_use(kinds);
    TRY(load_programs(strings, threads.count, used_kinds));
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++)
        if (kinds[number].any)
            TRY(ebpf_object_set(programs, "kinds", &number, &kinds[number]));
    VEC_FOREACH (thread, &threads)
        TRY(ebpf_object_set(programs, "roots", &thread->pid, &(uint8_t){1}));
    if (threads.count)
        TRY(ebpf_object_attach(programs, "on_fork"));
    if (needs_exits(used_kinds))
        TRY(ebpf_object_attach(programs, "on_exit"));
    return ebpf_object_attach(programs, "on_enter");
}

static bool has_descriptors(const hit_type_vec *types)
{
    VEC_FOREACH (type, types)
        if ((*type)->shape == HIT_SYSCALL && memchr(syscall_type_of(*type)->copies.arguments,
                                                    COPY_DESCRIPTOR, SYSCALL_MOST_ARGUMENTS))
            return true;
    return false;
}

/* False if there is nothing to copy. */
static bool choose_copies(const hit_type_vec *types, bool with_paths,
                          struct copy_kinds kinds[SYSCALL_LIMIT])
{
    bool any = false;
    VEC_FOREACH (type, types) {
        if ((*type)->shape != HIT_SYSCALL)
            continue;
        const struct syscall_type *call = syscall_type_of(*type);
        for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
            enum copy_kind kind = call->copies.arguments[i];
            if (kind && (with_paths || kind != COPY_DESCRIPTOR)) {
                kinds[call->number].arguments[i] = kind;
                kinds[call->number].any = true;
                any = true;
            }
        }
    }
    return any;
}

struct syscall_strings *syscall_strings_create(const hit_type_vec *types,
                                               const struct counter_set *set, bool with_paths)
{
    AUTO_PTR(syscall_strings_destroy) struct syscall_strings *strings = NEW(struct syscall_strings);
    AUTO_PTR(error_free)
    struct error *unknown =
        with_paths && has_descriptors(types) ? kernel_offsets_read(&strings->offsets) : NULL;
    if (unknown)
        notice("descriptors are shown without their paths: %s", unknown->message);
    struct copy_kinds kinds[SYSCALL_LIMIT] = {0};
    if (!choose_copies(types, with_paths && !unknown, kinds))
        return NULL;
    AUTO_PTR(error_free) struct error *error = start(strings, kinds, set);
    if (error)
        notice(
            "paths are shown as addresses: %s\ncopying them needs Linux 5.8, and root or CAP_BPF",
            error->message);
    return error ? NULL : STEAL(strings);
}

void syscall_strings_destroy(struct syscall_strings *strings)
{
    ebpf_object_deinit(&strings->programs);
    ebpf_ring_deinit(&strings->ring);
    out_deinit(&strings->spelled);
    free(strings);
}

void syscall_strings_drain(void *context, string_consumer *take, void *consumer)
{
    struct syscall_strings *strings = context;
    uint64_t position = *strings->ring.consumed, end = ebpf_ring_end(&strings->ring);
    if (position == end)
        return;
    /* Spins at a record that another CPU is still copying: what we want may lie behind it. */
    while (position < end) {
        size_t size;
        const void *record = ebpf_ring_next(&strings->ring, &position, &size);
        const struct copied_string *copy = record;
        if (!copy || size < sizeof *copy)
            continue;
        if (copy->form == FORM_TEXT)
            take(consumer, copy, size);
        else if (copied_string_to_text(copy, size, &strings->spelled))
            take(consumer, strings->spelled.data, strings->spelled.length);
    }
    ebpf_ring_consume(&strings->ring, position);
}
