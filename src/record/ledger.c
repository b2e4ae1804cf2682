#include "record/ledger.h"

#include "base/vec.h"
#include "capture/ring/ring_record.h"

enum {
    NAME_SIZE = 16,
    SMALLEST_COMPACTED = 16 << 10,
    KERNEL_PID = -1
};

struct thread {
    int32_t pid, tid;
    char name[NAME_SIZE];
};

struct process {
    int32_t pid;
    size_t thread_count;
    struct out mappings; /* records, oldest first */
    size_t compacted_length;
};

/* What follows the header. */
union body {
    struct {
        int32_t pid, parent_pid, tid, parent_tid;
    } task;
    struct {
        int32_t pid, tid;
        char name[sizeof(uint64_t)]; /* or longer */
    } comm;
    struct {
        int32_t pid, tid;
        uint64_t start, size;
    } mapping;
    struct {
        uint64_t start;
        uint32_t size;
    } symbol;
};

static const union body *body_of(const void *record)
{
    return (const void *)((const struct perf_event_header *)record + 1);
}

static void process_destroy(struct process *process)
{
    if (process)
        out_deinit(&process->mappings);
    free(process);
}

void ledger_deinit(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->threads.capacity; i++)
        free((void *)(uintptr_t)ledger->threads.slots[i].value);
    for (size_t i = 0; i < ledger->processes.capacity; i++)
        process_destroy((void *)(uintptr_t)ledger->processes.slots[i].value);
    map_deinit(&ledger->threads);
    map_deinit(&ledger->processes);
}

static struct process *process_at(struct ledger *ledger, int32_t pid)
{
    struct process *process = map_get_pointer(&ledger->processes, (uint32_t)pid);
    if (!process) {
        process = NEW(struct process);
        process->pid = pid;
        map_set_pointer(&ledger->processes, (uint32_t)pid, process);
    }
    return process;
}

static void remove_thread(struct ledger *ledger, int32_t tid)
{
    AUTO_FREE struct thread *thread = map_get_pointer(&ledger->threads, (uint32_t)tid);
    if (!thread)
        return;
    map_remove(&ledger->threads, (uint32_t)tid);
    struct process *process = process_at(ledger, thread->pid);
    if (--process->thread_count == 0) {
        map_remove(&ledger->processes, (uint32_t)thread->pid);
        process_destroy(process);
    }
}

static void name_thread(struct ledger *ledger, int32_t pid, int32_t tid, const char *name)
{
    struct thread *thread = map_get_pointer(&ledger->threads, (uint32_t)tid);
    if (thread && thread->pid != pid) {
        remove_thread(ledger, tid);
        thread = NULL;
    }
    if (!thread) {
        thread = xmemdup(&(struct thread){.pid = pid, .tid = tid}, sizeof *thread);
        map_set_pointer(&ledger->threads, (uint32_t)tid, thread);
        process_at(ledger, pid)->thread_count++;
    }
    size_t length = strnlen(name, NAME_SIZE - 1);
    memmove(thread->name, name, length);
    thread->name[length] = '\0';
}

static uint64_t range_key(const void *record)
{
    const union body *body = body_of(record);
    return record_header(record).type == PERF_RECORD_KSYMBOL
               ? hash_u64(body->symbol.start) ^ body->symbol.size
               : hash_u64(body->mapping.start) ^ body->mapping.size;
}

/* Keeps the last record for each range. JIT compilers map the same ranges over and over. */
static void compact(struct process *process)
{
    struct out *mappings = &process->mappings;
    AUTO(map_deinit) struct map last = {0};
    for (size_t at = 0; at < mappings->length; at += record_header(mappings->data + at).size)
        *map_at(&last, range_key(mappings->data + at)) = at + 1;
    size_t kept = 0;
    for (size_t at = 0, size; at < mappings->length; at += size) {
        size = record_header(mappings->data + at).size;
        if (map_get(&last, range_key(mappings->data + at)) == at + 1) {
            memmove(mappings->data + kept, mappings->data + at, size);
            kept += size;
        }
    }
    mappings->length = process->compacted_length = kept;
}

static void add_mapping(struct process *process, const void *record, size_t size)
{
    out_bytes(&process->mappings, record, size);
    if (process->mappings.length > MAX(2 * process->compacted_length, SMALLEST_COMPACTED))
        compact(process);
}

static void apply_fork(struct ledger *ledger, const union body *body, bool made_up)
{
    const struct thread *parent =
        map_get_pointer(&ledger->threads, (uint32_t)body->task.parent_tid);
    name_thread(ledger, body->task.pid, body->task.tid, parent ? parent->name : "");
    if (body->task.pid == body->task.parent_pid || made_up)
        return;
    struct process *child = process_at(ledger, body->task.pid);
    const struct process *from =
        map_get_pointer(&ledger->processes, (uint32_t)body->task.parent_pid);
    child->mappings.length = 0;
    if (from)
        out_bytes(&child->mappings, from->mappings.data, from->mappings.length);
    child->compacted_length = child->mappings.length;
}

void ledger_apply(struct ledger *ledger, const void *record)
{
    struct perf_event_header header = record_header(record);
    const union body *body = body_of(record);
    switch (header.type) {
    case PERF_RECORD_MMAP2:
        add_mapping(process_at(ledger, body->mapping.pid), record, header.size);
        break;
    case PERF_RECORD_KSYMBOL:
        add_mapping(process_at(ledger, KERNEL_PID), record, header.size);
        break;
    case PERF_RECORD_COMM:
        name_thread(ledger, body->comm.pid, body->comm.tid,
                    (const char *)body + offsetof(union body, comm.name));
        if (header.misc & PERF_RECORD_MISC_COMM_EXEC)
            process_at(ledger, body->comm.pid)->mappings.length = 0;
        break;
    case PERF_RECORD_FORK:
        apply_fork(ledger, body, header.misc & PERF_RECORD_MISC_FORK_EXEC);
        break;
    case PERF_RECORD_EXIT:
        remove_thread(ledger, body->task.tid);
        break;
    default:
        break;
    }
}

static void write_mappings(const struct process *process, struct out *records)
{
    const struct out *mappings = &process->mappings;
    struct record_trailer trailer = {.pid = process->pid,
                                     .tid = process->pid == KERNEL_PID ? 0 : process->pid};
    for (size_t at = 0; at < mappings->length;) {
        struct perf_event_header header = record_header(mappings->data + at);
        size_t start = records->length;
        out_bytes(records, mappings->data + at, header.size);
        /* An inherited mapping still names the process that made it. */
        if (header.type == PERF_RECORD_MMAP2)
            memcpy(records->data + start + sizeof header, &trailer, 2 * sizeof(int32_t));
        memcpy(records->data + records->length - sizeof trailer, &trailer, sizeof trailer);
        at += header.size;
    }
}

void ledger_write(const struct ledger *ledger, struct out *records)
{
    for (size_t i = 0; i < ledger->threads.capacity; i++) {
        const struct thread *thread = (void *)(uintptr_t)ledger->threads.slots[i].value;
        if (thread && *thread->name)
            record_put(records, PERF_RECORD_COMM, 0, thread, offsetof(struct thread, name),
                       thread->name,
                       &(struct record_trailer){.pid = thread->pid, .tid = thread->tid});
    }
    for (size_t i = 0; i < ledger->processes.capacity; i++)
        if (ledger->processes.slots[i].value)
            write_mappings((void *)(uintptr_t)ledger->processes.slots[i].value, records);
}
