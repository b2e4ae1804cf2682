#include "trace/syscall_strings.h"

#include "base/file.h"
#include "trace/syscall_program.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RING_SIZE = 16 << 20,
    MOST_TASKS = 32768, /* beyond these, the longest idle ones are forgotten */
    MOST_UNREAD = 1024,
    PROGRAM_COUNT = 3,
};

#define FIRST_PID_NAMESPACE 0xEFFFFFFC /* its inode */

/* One thread's strings, oldest first. */
struct queued_string {
    struct queued_string *next, *last; /* `last` is kept in the first */
    struct copied_string *copy;
};

struct syscall_strings {
    struct syscall_program_setup setup;
    int links[PROGRAM_COUNT];
    size_t page_size;
    uint64_t *read_position;
    const uint8_t *ring; /* a page with the write position, then the data twice in a row */
    struct map queues;   /* by kernel_tid */
    struct copied_string *taken[SYSCALL_MOST_ARGUMENTS];
};

static size_t ring_mapping_size(const struct syscall_strings *strings)
{
    return strings->page_size + 2 * (size_t)RING_SIZE;
}

static struct error *open_maps(struct syscall_strings *strings, size_t root_count)
{
    const struct {
        enum bpf_map_type type;
        uint32_t key_size, value_size, capacity;
    } shapes[] = {
        [MAP_MASKS] = {BPF_MAP_TYPE_ARRAY, 4, 1, SYSCALL_LIMIT},
        [MAP_ROOTS] = {BPF_MAP_TYPE_HASH, 4, 1, (uint32_t)root_count + 1},
        [MAP_DESCENDANTS] = {BPF_MAP_TYPE_LRU_HASH, 8, 1, MOST_TASKS},
        [MAP_UNREAD] = {BPF_MAP_TYPE_LRU_HASH, 4, sizeof(struct unread_strings), MOST_UNREAD},
        [MAP_SCRATCH] = {BPF_MAP_TYPE_PERCPU_ARRAY, 4, sizeof(struct copied_string) + PATH_MAX, 2},
        [MAP_RING] = {BPF_MAP_TYPE_RINGBUF, 0, 0, RING_SIZE},
    };
    for (int i = 0; i < SYSCALL_MAP_COUNT; i++)
        TRY(bpf_map_open(shapes[i].type, shapes[i].key_size, shapes[i].value_size,
                         shapes[i].capacity, &strings->setup.maps[i]));
    int fd = strings->setup.maps[MAP_RING];
    strings->read_position =
        mmap(NULL, strings->page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    strings->ring = mmap(NULL, ring_mapping_size(strings), PROT_READ, MAP_SHARED, fd,
                         (off_t)strings->page_size);
    if (strings->read_position == MAP_FAILED || strings->ring == MAP_FAILED)
        return error_errno(errno, "cannot map an eBPF ring");
    return NULL;
}

static struct error *attach_programs(struct syscall_strings *strings)
{
    static const struct {
        void (*write)(struct bpf_code *, const struct syscall_program_setup *);
        const char *tracepoint;
    } programs[PROGRAM_COUNT] = {{write_fork_program, "sched_process_fork"},
                                 {write_exit_program, "sys_exit"},
                                 {write_entry_program, "sys_enter"}};
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
        strings->setup.namespace_device = namespace.st_dev;
        strings->setup.namespace_inode = namespace.st_ino;
    }
    for (int i = strings->setup.all_tasks; i < PROGRAM_COUNT; i++) {
        AUTO(bpf_code_deinit) struct bpf_code code = {0};
        programs[i].write(&code, &strings->setup);
        TRY(bpf_attach_raw(&code, programs[i].tracepoint, &strings->links[i]));
    }
    return NULL;
}

DEFINE_AUTO(struct syscall_strings, syscall_strings_destroy)

struct error *syscall_strings_create(const uint8_t masks[SYSCALL_LIMIT], const thread_vec *threads,
                                     struct syscall_strings **result)
{
    AUTO_PTR(syscall_strings_destroy) struct syscall_strings *strings = NEW(struct syscall_strings);
    memset(strings->setup.maps, -1, sizeof strings->setup.maps);
    memset(strings->links, -1, sizeof strings->links);
    strings->read_position = MAP_FAILED;
    strings->ring = MAP_FAILED;
    strings->page_size = (size_t)getpagesize();
    strings->setup.all_tasks = !threads->count;
    TRY(open_maps(strings, threads->count));
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++)
        if (masks[number])
            TRY(bpf_map_set(strings->setup.maps[MAP_MASKS], &number, &masks[number]));
    VEC_FOREACH (thread, threads)
        TRY(bpf_map_set(strings->setup.maps[MAP_ROOTS], &thread->pid, &(uint8_t){1}));
    TRY(attach_programs(strings));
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
    for (int i = 0; i < PROGRAM_COUNT; i++)
        close_at(&strings->links[i]);
    for (int i = 0; i < SYSCALL_MAP_COUNT; i++)
        close_at(&strings->setup.maps[i]);
    if (strings->read_position != MAP_FAILED)
        munmap(strings->read_position, strings->page_size);
    if (strings->ring != MAP_FAILED)
        munmap((void *)strings->ring, ring_mapping_size(strings));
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
    uint64_t position = *strings->read_position;
    uint64_t end = __atomic_load_n((const uint64_t *)strings->ring, __ATOMIC_ACQUIRE);
    while (position < end) {
        const uint8_t *record = strings->ring + strings->page_size + position % RING_SIZE;
        uint32_t size = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
        /* Another CPU is copying it, which takes a moment; what we want may lie behind it. */
        if (size & BPF_RINGBUF_BUSY_BIT)
            continue;
        if (size > sizeof(struct copied_string))
            enqueue(strings, record + BPF_RINGBUF_HDR_SZ, size);
        position += ALIGN_UP(BPF_RINGBUF_HDR_SZ + (uint64_t)size, 8);
    }
    __atomic_store_n(strings->read_position, position, __ATOMIC_RELEASE);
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
