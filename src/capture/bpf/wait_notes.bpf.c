/* Notes what the target's threads sleep on, who wakes them, and how long they then wait for a CPU.
 * The scheduler's tracepoints run it for every task, but of one outside the target it takes only
 * the name, and only when that wakes a thread of the target.
 *
 * Notes are written as samples to the CPU's ring, so they are in order with the switch records, and
 * a waker's stack is taken just as any other sample's. It runs on Linux 5.10, without bpf_loop().
 * Functions with loops are global, so that the verifier goes through each only once. */
#include "target_tag.h"
#include "wait_notes_files.h"

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    MOST_POLLED = 16,
    MOST_POLLERS = 4096,
    MOST_PID_LEVELS = 8,
    USUAL_KERNEL_STACK = 16 << 10,
    TASK_ASLEEP = 3, /* interruptibly or not */
    TASK_EXITING = 4,
    TASK_OF_KERNEL = 0x200000,
    FUTEX_PRIVATE = 128,
    POLL_OUT = 4,
};

struct cpu_state {
    __u8 in_timer, in_interrupt;
    __u8 in_softirq; /* its enum noted_context */
    __u64 described[NOTED_FILE_SLOTS];
    struct noted_file file;
};

struct polled {
    __u32 count; /* may be more than are listed */
    struct {
        int fd;
        short events, returned;
    } list[MOST_POLLED];
};

#define MAP(name, kind, key_type, value_type, entries)                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(max_entries, entries);                                                              \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

MAP(settings, ARRAY, __u32, struct note_settings, 1);
MAP(cpus, PERCPU_ARRAY, __u32, struct cpu_state, 1);
MAP(pollers, LRU_HASH, __u64, struct polled, MOST_POLLERS); /* by task */
MAP(copier, PROG_ARRAY, __u32, __u32, 1);
MAP(notes, PERF_EVENT_ARRAY, __u32, __u32, 1);  /* by CPU: events whose samples have no stack */
MAP(wakers, PERF_EVENT_ARRAY, __u32, __u32, 1); /* and those whose samples have one */

static __always_inline void *only_element(void *map)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(map, &zero);
}

static __always_inline bool is_target(const struct note_settings *wanted, kernel_task *task)
{
    if (!wanted->target_tag)
        return BPF_CORE_READ(task, pid);
    return task_has_tagged_event((void *)task, wanted->target_tag);
}

/* Its id in our pid namespace if it is the target's, else 0. */
__noinline int target_tid(__u64 address)
{
    const struct note_settings *wanted = only_element(&settings);
    kernel_task *task = (void *)address;
    if (!wanted || !is_target(wanted, task))
        return 0;
    if (!wanted->namespace_inode)
        return BPF_CORE_READ(task, pid);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    for (__u32 level = 1; level < MOST_PID_LEVELS && level <= deepest; level++) {
        struct upid *id = (void *)&pid->numbers + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(id, ns, ns.inum) == wanted->namespace_inode)
            return BPF_CORE_READ(id, nr);
    }
    return 0;
}

#ifdef FOR_aarch64
#define user_registers struct pt_regs___arm64
#else
#define user_registers struct pt_regs___x86
#endif

/* The helper takes only the current task, but all have them at the same place in their stacks. */
static __always_inline user_registers *registers_of(kernel_task *task)
{
    __u64 offset = USUAL_KERNEL_STACK - bpf_core_type_size(user_registers);
    if (bpf_core_enum_value_exists(enum bpf_func_id___waits, BPF_FUNC_task_pt_regs___waits)) {
        long pointer = bpf_task_pt_regs(bpf_get_current_task_btf());
        bpf_probe_read_kernel(&offset, sizeof offset, &pointer); /* makes it a number */
        kernel_task *current = (void *)bpf_get_current_task();
        offset -= (__u64)BPF_CORE_READ(current, stack);
    }
    return BPF_CORE_READ(task, stack) + offset;
}

/* Negative if it is in none, or in one of a 32-bit program. */
static __always_inline long call_number(user_registers *registers)
{
#ifdef FOR_aarch64
    return BPF_CORE_READ(registers, pstate) & 0x10 ? -1 : BPF_CORE_READ(registers, syscallno);
#else
    __u16 segment = 0;
    bpf_core_read(&segment, sizeof segment, &registers->cs);
    return segment == 0x23 ? -1 : BPF_CORE_READ(registers, orig_ax);
#endif
}

#ifdef FOR_aarch64
#define ARGUMENT_0 orig_x0
#define ARGUMENT_1 regs[1]
#define ARGUMENT_2 regs[2]
#else
#define ARGUMENT_0 di
#define ARGUMENT_1 si
#define ARGUMENT_2 dx
#endif

static __always_inline enum noted_call call_of(const struct note_settings *wanted, __u64 number)
{
    return number < NOTED_CALLS ? wanted->calls[number] : NOTED_OTHER_CALL;
}

/* These lists lie in the thread's memory, which its waker cannot read, so they are kept meanwhile.
 */
__noinline int keep_poll_list(__u64 task, __u64 list, __u32 count)
{
    struct polled polled = {.count = count};
    __u64 listed = count < MOST_POLLED ? count : MOST_POLLED;
    barrier_var(listed);
    if (listed <= MOST_POLLED)
        bpf_probe_read_user(polled.list, listed * sizeof *polled.list, (void *)list);
    return bpf_map_update_elem(&pollers, &task, &polled, BPF_ANY);
}

/* It looks at the word of each set that has the highest descriptors. */
__noinline int keep_select_sets(__u64 task, __u32 limit, __u64 read_set, __u64 write_set)
{
    struct polled polled = {0};
    __u64 read = 0, written = 0, skipped = limit > 64 ? (limit + 7) / 8 - sizeof read : 0;
    bpf_probe_read_user(&read, sizeof read, (void *)(read_set + skipped));
    bpf_probe_read_user(&written, sizeof written, (void *)(write_set + skipped));
    __u64 left = limit ? (read | written) & (~0ULL >> ((8 * skipped - limit) % 64)) : 0;
    polled.count = __builtin_popcountll(left);
    polled.list[0].events = left & -left & ~read ? POLL_OUT : 0;
    for (int i = 0; i < MOST_POLLED; i++, left &= left - 1)
        polled.list[i].fd = 8 * skipped + __builtin_popcountll((left & -left) - 1);
    return bpf_map_update_elem(&pollers, &task, &polled, BPF_ANY);
}

__noinline int descriptor_is_readable(__u64 task, int fd)
{
    kernel_file *file = file_of((void *)task, fd);
    return file && is_readable(file);
}

/* Chooses the descriptor that is ready, or else the first. */
static __always_inline void choose_polled(struct wait_note *note, kernel_task *task)
{
    const struct polled *polled = bpf_map_lookup_elem(&pollers, &task);
    if (!polled)
        return;
    if (!polled->count) {
        note->call = NOTED_SLEEP;
        return;
    }
    note->fd = polled->list[0].fd;
    note->others = polled->count - 1;
    note->call = polled->list[0].events & POLL_OUT ? NOTED_WRITE : NOTED_READ;
    if (note->kind != NOTE_WAKE || !note->others)
        return;
    for (__u32 i = 0; i < MOST_POLLED && i < polled->count; i++)
        if (descriptor_is_readable((__u64)task, polled->list[i].fd)) {
            note->fd = polled->list[i].fd;
            note->others = 0;
            note->call = NOTED_READ;
            return;
        }
}

/* Returns the size of the description. */
__noinline int fill_description(__u64 task, __u64 file, __u64 key)
{
    struct cpu_state *cpu = only_element(&cpus);
    if (!cpu)
        return 0;
    cpu->file.kind = NOTE_FILE;
    cpu->file.key = key;
    return __builtin_offsetof(struct noted_file, names) +
           NOTED_NAME_SIZE * describe_file(&cpu->file, (void *)task, (void *)file);
}

static __always_inline void note_file(void *context, struct wait_note *note, kernel_task *task)
{
    kernel_file *file = file_of(task, note->fd);
    struct cpu_state *cpu = only_element(&cpus);
    if (!file || !cpu)
        return;
    __u64 key = note->object = key_of(file), *slot = &cpu->described[noted_file_slot(key)];
    if (*slot == key)
        return;
    __u64 size = (__u32)fill_description((__u64)task, (__u64)file, key);
    barrier_var(size);
    if (size <= sizeof cpu->file &&
        bpf_perf_event_output(context, &notes, BPF_F_CURRENT_CPU, &cpu->file, size) == 0)
        *slot = key;
}

/* A sleeping thread's registers and files lie still, so this serves its waker too. */
static __always_inline void note_object(void *context, const struct note_settings *wanted,
                                        struct wait_note *note, kernel_task *task)
{
    if (BPF_CORE_READ(task, flags) & (TASK_OF_KERNEL | TASK_EXITING))
        return;
    user_registers *registers = registers_of(task);
    enum noted_call call = note->call = call_of(wanted, call_number(registers));
    __u64 first = BPF_CORE_READ(registers, ARGUMENT_0);
    if (call == NOTED_FUTEX) {
        note->object = first;
        if (!(BPF_CORE_READ(registers, ARGUMENT_1) & FUTEX_PRIVATE))
            note->flags |= NOTED_SHARED_FUTEX;
    }
    if (call < NOTED_READ || call > NOTED_SELECT)
        return;
    note->fd = first;
    if (call == NOTED_POLL || call == NOTED_SELECT) {
        note->fd = -1;
        __u64 second = BPF_CORE_READ(registers, ARGUMENT_1);
        if (note->kind == NOTE_SLEEP && call == NOTED_POLL)
            keep_poll_list((__u64)task, first, second);
        else if (note->kind == NOTE_SLEEP)
            keep_select_sets((__u64)task, first, second, BPF_CORE_READ(registers, ARGUMENT_2));
        choose_polled(note, task);
    } else if (call == NOTED_EPOLL && note->kind == NOTE_WAKE) {
        int ready = ready_in_epoll(file_of(task, first));
        note->fd = ready < 0 ? note->fd : ready;
    }
    note_file(context, note, task);
}

static __always_inline bool falls_asleep(kernel_task *task)
{
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state) & TASK_ASLEEP;
    return BPF_CORE_READ((struct task_struct___before_5_14 *)task, state) & TASK_ASLEEP;
}

/* The scheduler is about to add this wait to the sum, by the clock of the run queue. */
static __always_inline void note_run(void *context, kernel_task *task, int tid)
{
    if (!bpf_core_field_exists(task->sched_info.run_delay) ||
        !bpf_core_field_exists(task->se.cfs_rq) || !bpf_core_field_exists(struct cfs_rq, rq))
        return;
    struct wait_note note = {
        .kind = NOTE_RUN, .tid = tid, .queued_ns = BPF_CORE_READ(task, sched_info.run_delay)};
    __u64 since = BPF_CORE_READ(task, sched_info.last_queued);
    __u64 now = BPF_CORE_READ(task, se.cfs_rq, rq, clock);
    if (since && now > since)
        note.queued_ns += now - since;
    bpf_perf_event_output(context, &notes, BPF_F_CURRENT_CPU, &note,
                          __builtin_offsetof(struct wait_note, object));
}

SEC("raw_tp/sched_switch")
int on_switch(__u64 *arguments)
{
    const struct note_settings *wanted = only_element(&settings);
    if (!wanted)
        return 0;
    bool preempted = arguments[0];
    kernel_task *previous = (void *)arguments[1], *next = (void *)arguments[2];
    int tid = target_tid((__u64)next);
    if (tid)
        note_run(arguments, next, tid);
    if (!preempted && falls_asleep(previous) && (tid = target_tid((__u64)previous))) {
        struct wait_note note = {.kind = NOTE_SLEEP, .tid = tid};
        note_object(arguments, wanted, &note, previous);
        bpf_perf_event_output(arguments, &notes, BPF_F_CURRENT_CPU, &note, sizeof note);
    }
    return 0;
}

static __always_inline enum noted_context context_of(kernel_task *current)
{
    const struct cpu_state *cpu = only_element(&cpus);
    if (!cpu || cpu->in_timer)
        return NOTED_IN_TIMER;
    if (cpu->in_interrupt)
        return NOTED_IN_INTERRUPT;
    if (cpu->in_softirq)
        return cpu->in_softirq;
    return BPF_CORE_READ(current, pid) ? NOTED_IN_TASK : NOTED_IN_INTERRUPT;
}

/* Returns whether the current thread's stack is wanted. A packet for this machine is received
 * within its sender's system call, so there the reader decides whether the thread is the waker. */
static __always_inline bool note_waker(const struct note_settings *wanted, struct wait_note *note,
                                       kernel_task *current, bool in_target)
{
    note->context = context_of(current);
    if (note->context != NOTED_IN_TASK && note->context != NOTED_IN_NETWORK)
        return false;
    __u32 flags = BPF_CORE_READ(current, flags);
    if (flags & TASK_OF_KERNEL) {
        note->flags |= NOTED_WAKER_IS_KERNEL;
        return false;
    }
    long number = call_number(registers_of(current));
    if (number < 0 && note->context == NOTED_IN_NETWORK)
        return false;
    note->flags |= NOTED_WAKER_IS_PROGRAM;
    enum noted_call call = call_of(wanted, number);
    bool exits = flags & TASK_EXITING || call == NOTED_EXIT_GROUP;
    if (exits)
        note->flags |= NOTED_WAKER_EXITS;
    if (!in_target)
        return false;
    note->flags |= NOTED_WAKER_IN_TARGET;
    if (call == NOTED_FUTEX)
        note->flags |= NOTED_WAKER_IN_FUTEX;
    return !exits;
}

/* The stack has to be copied ahead of its sample, and a tail call does not return. So this is a
 * program of its own, which is attached before the next. Older kernels let it call no function. */
SEC("raw_tp/sched_waking")
int copy_waker(__u64 *arguments)
{
    const struct note_settings *wanted = only_element(&settings);
    kernel_task *task = (void *)arguments[0], *current = (void *)bpf_get_current_task();
    struct wait_note note = {0};
    if (wanted && task != current && is_target(wanted, task) && is_target(wanted, current) &&
        note_waker(wanted, &note, current, true))
        bpf_tail_call(arguments, &copier, 0);
    return 0;
}

SEC("raw_tp/sched_waking")
int on_waking(__u64 *arguments)
{
    const struct note_settings *wanted = only_element(&settings);
    kernel_task *task = (void *)arguments[0], *current = (void *)bpf_get_current_task();
    int tid = target_tid((__u64)task);
    if (!wanted || !tid)
        return 0;
    struct wait_note note = {.kind = NOTE_WAKE, .tid = tid};
    if (bpf_core_field_exists(task->sched_info.run_delay))
        note.queued_ns = BPF_CORE_READ(task, sched_info.run_delay);
    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
        note.flags |= NOTED_IO_WAIT;
    note_object(arguments, wanted, &note, task);
    bool has_stack =
        note_waker(wanted, &note, current, target_tid((__u64)current)) && task != current;
    if (note.flags & (NOTED_WAKER_IS_PROGRAM | NOTED_WAKER_IS_KERNEL)) {
        kernel_task *named =
            note.flags & NOTED_WAKER_IN_TARGET ? current : BPF_CORE_READ(current, group_leader);
        bpf_core_read_str(note.waker, sizeof note.waker, &named->comm);
    }
    if (has_stack)
        bpf_perf_event_output(arguments, &wakers, BPF_F_CURRENT_CPU, &note, sizeof note);
    else
        bpf_perf_event_output(arguments, &notes, BPF_F_CURRENT_CPU, &note, sizeof note);
    return 0;
}

/* Where the kernel keeps its own count of interrupts differs by version and architecture, and it
 * would not say which kind it is in. */
#define FOLLOW(tracepoint, field, value)                                                           \
    SEC("raw_tp/" #tracepoint)                                                                     \
    int on_##tracepoint(__u64 *arguments)                                                          \
    {                                                                                              \
        struct cpu_state *cpu = only_element(&cpus);                                               \
        if (cpu)                                                                                   \
            cpu->field = value;                                                                    \
        return 0;                                                                                  \
    }

static __always_inline enum noted_context context_of_softirq(__u32 vector)
{
    enum {
        TIMER = 1,
        NET_TX,
        NET_RX,
        BLOCK,
        IRQ_POLL,
        HRTIMER = 8
    };
    if (vector == TIMER || vector == HRTIMER)
        return NOTED_IN_TIMER;
    if (vector == NET_TX || vector == NET_RX)
        return NOTED_IN_NETWORK;
    return vector == BLOCK || vector == IRQ_POLL ? NOTED_IN_BLOCK_LAYER : NOTED_IN_INTERRUPT;
}

FOLLOW(hrtimer_expire_entry, in_timer, true)
FOLLOW(hrtimer_expire_exit, in_timer, false)
FOLLOW(irq_handler_entry, in_interrupt, true)
FOLLOW(irq_handler_exit, in_interrupt, false)
FOLLOW(softirq_entry, in_softirq, context_of_softirq(arguments[0]))
FOLLOW(softirq_exit, in_softirq, NOTED_IN_TASK)
