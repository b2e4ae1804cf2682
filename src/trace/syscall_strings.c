#include "trace/syscall_strings.h"

#include "capture/bpf/ebpf_object.h"
#include "capture/bpf/ebpf_ring.h"
#include "capture/bpf/syscall_strings_abi.h"

#include <sys/stat.h>

enum {
    RING_SIZE = 16 << 20
};

static _Alignas(8) const unsigned char image[] = {
#include "capture/syscall_strings_image.h"
};

#define FIRST_PID_NAMESPACE 0xEFFFFFFC /* its inode */

/* One thread's strings, oldest first. */
struct queued_string {
    struct queued_string *next, *last; /* `last` is kept in the first */
    struct copied_string *copy;
};

struct syscall_strings {
    struct ebpf_object programs;
    struct ebpf_ring ring;
    struct map queues; /* by kernel_tid */
    struct copied_string *taken[SYSCALL_MOST_ARGUMENTS];
};

static struct error *load_programs(struct syscall_strings *strings, size_t root_count)
{
    struct ebpf_object *programs = &strings->programs;
    TRY(ebpf_object_init(programs, image, sizeof image));
    TRY(ebpf_ring_init(&strings->ring, RING_SIZE));
    TRY(ebpf_object_use_map(programs, "ring", strings->ring.fd));
    ebpf_object_resize(programs, "masks", SYSCALL_LIMIT);
    ebpf_object_resize(programs, "roots", (uint32_t)root_count + 1);
    TRY(ebpf_object_load(programs, "5.8"));
    struct string_settings settings = {.all_tasks = !root_count};
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
        settings.namespace_device = namespace.st_dev;
        settings.namespace_inode = namespace.st_ino;
    }
    return ebpf_object_set(programs, "settings", &(uint32_t){0}, &settings);
}

DEFINE_AUTO(struct syscall_strings, syscall_strings_destroy)

struct error *syscall_strings_create(const uint8_t masks[SYSCALL_LIMIT], const thread_vec *threads,
                                     struct syscall_strings **result)
{
    AUTO_PTR(syscall_strings_destroy) struct syscall_strings *strings = NEW(struct syscall_strings);
    struct ebpf_object *programs = &strings->programs;
    TRY(load_programs(strings, threads->count));
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++)
        if (masks[number])
            TRY(ebpf_object_set(programs, "masks", &number, &masks[number]));
    VEC_FOREACH (thread, threads)
        TRY(ebpf_object_set(programs, "roots", &thread->pid, &(uint8_t){1}));
    if (threads->count)
        TRY(ebpf_object_attach(programs, "on_fork"));
    TRY(ebpf_object_attach(programs, "on_exit"));
    TRY(ebpf_object_attach(programs, "on_enter"));
    *result = STEAL(strings);
    return NULL;
}

/* Unlinks a thread's oldest string if it is older than `time`. The caller frees it. */
static struct copied_string *pop_before(struct syscall_strings *strings, uint64_t tid,
                                        uint64_t time)
{
    struct queued_string *first = map_get_pointer(&strings->queues, tid);
    if (!first || first->copy->time >= time)
        return NULL;
    struct copied_string *copy = first->copy;
    if (first->next) {
        first->next->last = first->last;
        map_set_pointer(&strings->queues, tid, first->next);
    } else {
        map_remove(&strings->queues, tid);
    }
    free(first);
    return copy;
}

static void drop_before(struct syscall_strings *strings, uint64_t time, const struct map *spared)
{
    AUTO_VEC u64_vec tids = {0};
    MAP_FOREACH (slot, &strings->queues)
        if (!map_get(spared, slot->key))
            VEC_PUSH(&tids, slot->key);
    VEC_FOREACH (tid, &tids)
        for (struct copied_string *copy; (copy = pop_before(strings, *tid, time));)
            free(copy);
}

void syscall_strings_destroy(struct syscall_strings *strings)
{
    ebpf_object_deinit(&strings->programs);
    ebpf_ring_deinit(&strings->ring);
    for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        free(strings->taken[i]);
    drop_before(strings, UINT64_MAX, &(struct map){0});
    map_deinit(&strings->queues);
    free(strings);
}

static void enqueue(struct syscall_strings *strings, const void *record, size_t size)
{
    struct queued_string *added = NEW(struct queued_string);
    added->copy = xmemdup(record, size);
    struct queued_string *first = map_get_pointer(&strings->queues, added->copy->kernel_tid);
    if (first)
        first->last->next = added;
    else
        map_set_pointer(&strings->queues, added->copy->kernel_tid, first = added);
    first->last = added;
}

static void drain(struct syscall_strings *strings)
{
    uint64_t position = *strings->ring.consumed, end = ebpf_ring_end(&strings->ring);
    /* Spins at a record that another CPU is still copying: what we want may lie behind it. */
    while (position < end) {
        size_t size;
        const void *record = ebpf_ring_next(&strings->ring, &position, &size);
        if (record && size > sizeof(struct copied_string))
            enqueue(strings, record, size);
    }
    ebpf_ring_consume(&strings->ring, position);
}

void syscall_strings_take(struct syscall_strings *strings, const struct string_request *request,
                          const char *texts[SYSCALL_MOST_ARGUMENTS])
{
    drain(strings);
    uint64_t end = request->end;
    for (struct copied_string *copy; (copy = pop_before(strings, request->kernel_tid, end));) {
        /* A call's strings share one time. Any that follow are of calls whose samples were lost. */
        if (copy->time >= request->start)
            end = copy->time + 1;
        if (copy->time < request->start || (copy->late && request->replaced_memory)) {
            free(copy);
            continue;
        }
        free(strings->taken[copy->argument]);
        strings->taken[copy->argument] = copy;
        texts[copy->argument] = copy->text;
    }
}

void syscall_strings_expire(struct syscall_strings *strings, uint64_t time,
                            const struct map *threads_in_calls)
{
    drain(strings);
    drop_before(strings, time, threads_in_calls);
}
