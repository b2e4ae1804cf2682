/* Notes what the target's threads sleep on, who wakes them, and how long they then wait for a CPU.
 * The scheduler's tracepoints run it for every task, but of one outside the target it takes only
 * the name, and only when that wakes a thread of the target.
 *
 * Notes are written as samples to the CPU's ring, so they are in order with the other records, and
 * a waker's stack is taken just as any other sample's. It runs on Linux 5.10, without bpf_loop().
 * Functions with loops are global, so that the verifier goes through each only once. */
#include "ebpf_map.h"
#include "target_tag.h"
#include "wait_notes_files.h"

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    MOST_POLLED = 16,
    MOST_POLLERS = 4096,
    KNOWN_THREADS = 256, /* of the target, on each CPU */
    MOST_PID_LEVELS = 8,
    USUAL_KERNEL_STACK = 16 << 10,
    TASK_EXITING = 4,
    TASK_OF_KERNEL = 0x200000,
    FUTEX_PRIVATE = 128,
    POLL_OUT = 4,
};

struct known_thread {
    __u64 born;
    int pid, tid;
};

struct cpu_state {
    __u8 in_timer, in_interrupt;
    __u8 in_softirq;   /* its enum noted_context */
    __u8 awaits_stack; /* `note` is a wake-up that has not been written yet */
    struct wait_note note;
    struct known_thread threads[KNOWN_THREADS];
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

/* From Linux 5.15 on, the verifier knows the types of all these pointers, and a plain load costs a
 * tenth of a helper's call. */
#define IS_TYPED bpf_core_enum_value_exists(enum bpf_func_id___waits, BPF_FUNC_task_pt_regs___waits)
#define FIELD(pointer, field) (IS_TYPED ? (pointer)->field : BPF_CORE_READ(pointer, field))

/* A global function takes only numbers. */
static __always_inline __u64 address_of(kernel_task *task)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &task);
    return address;
}

__noinline int find_target_tid(__u64 address)
{
    const struct note_settings *wanted = only_element(&settings);
    kernel_task *task = (void *)address;
    if (!wanted || (wanted->target_tag && !task_has_tagged_event((void *)task, wanted->target_tag)))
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

/* Its id in our pid namespace if it is the target's, else 0. */
static __always_inline int target_tid(const struct note_settings *wanted, struct cpu_state *cpu,
                                      kernel_task *task)
{
    int pid = FIELD(task, pid);
    if (!pid || (wanted->target_tag && bpf_core_field_exists(task->perf_event_ctxp) &&
                 !FIELD(task, perf_event_ctxp)))
        return 0;
    struct known_thread *known = &cpu->threads[pid & (KNOWN_THREADS - 1)];
    __u64 born = FIELD(task, start_time);
    if (known->pid == pid && known->born == born)
        return known->tid;
    int tid = find_target_tid(address_of(task));
    if (tid)
        *known = (struct known_thread){.born = born, .pid = pid, .tid = tid};
    return tid;
}

#ifdef FOR_aarch64
#define user_registers struct pt_regs___arm64
#else
#define user_registers struct pt_regs___x86
#endif

static __always_inline user_registers *registers_of(kernel_task *task)
{
    if (IS_TYPED)
        return (void *)bpf_task_pt_regs((void *)task);
    return BPF_CORE_READ(task, stack) + USUAL_KERNEL_STACK - bpf_core_type_size(user_registers);
}

/* Negative if it is in none, or in one of a 32-bit program. */
static __always_inline long call_number(user_registers *registers)
{
#ifdef FOR_aarch64
    return FIELD(registers, pstate) & 0x10 ? -1 : FIELD(registers, syscallno);
#else
    return (__u16)FIELD(registers, cs) == 0x23 ? -1 : FIELD(registers, orig_ax);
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
    if (FIELD(task, flags) & (TASK_OF_KERNEL | TASK_EXITING))
        return;
    user_registers *registers = registers_of(task);
    enum noted_call call = note->call = call_of(wanted, call_number(registers));
    __u64 first = FIELD(registers, ARGUMENT_0);
    if (call == NOTED_FUTEX) {
        note->object = first;
        if (!(FIELD(registers, ARGUMENT_1) & FUTEX_PRIVATE))
            note->flags |= NOTED_SHARED_FUTEX;
    }
    if (call < NOTED_READ || call > NOTED_SELECT)
        return;
    note->fd = first;
    __u64 address = address_of(task);
    if (call == NOTED_POLL || call == NOTED_SELECT) {
        note->fd = -1;
        __u64 second = FIELD(registers, ARGUMENT_1);
        if (note->kind == NOTE_SWITCH && call == NOTED_POLL)
            keep_poll_list(address, first, second);
        else if (note->kind == NOTE_SWITCH)
            keep_select_sets(address, first, second, FIELD(registers, ARGUMENT_2));
        choose_polled(note, (void *)address);
    } else if (call == NOTED_EPOLL && note->kind == NOTE_WAKE) {
        int ready = ready_in_epoll(file_of(task, first));
        note->fd = ready < 0 ? note->fd : ready;
    }
    note_file(context, note, (void *)address);
}

static __always_inline bool falls_asleep(kernel_task *task)
{
    if (bpf_core_field_exists(task->__state))
        return FIELD(task, __state);
    return BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
}

/* The scheduler is about to add this wait to the sum, by the clock of the run queue. */
static __always_inline void note_run(struct noted_run *run, kernel_task *task)
{
    if (!bpf_core_field_exists(task->sched_info.run_delay) ||
        !bpf_core_field_exists(task->se.cfs_rq) || !bpf_core_field_exists(struct cfs_rq, rq))
        return;
    struct cfs_rq *queue = FIELD(task, se.cfs_rq);
    struct rq *cpu = FIELD(queue, rq);
    __u64 since = FIELD(task, sched_info.last_queued), now = FIELD(cpu, clock);
    run->is_counted = true;
    run->queued_ns = FIELD(task, sched_info.run_delay) + (since && now > since ? now - since : 0);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    const struct note_settings *wanted = only_element(&settings);
    struct cpu_state *cpu = only_element(&cpus);
    if (!wanted || !cpu)
        return 0;
    bool preempted = arguments[0];
    kernel_task *previous = (void *)arguments[1], *next = (void *)arguments[2];
    struct wait_note *note = &cpu->note;
    *note = (struct wait_note){.kind = NOTE_SWITCH};
    note->run.tid = target_tid(wanted, cpu, next);
    if (note->run.tid)
        note_run(&note->run, next);
    note->tid = target_tid(wanted, cpu, previous);
    if (note->tid && (preempted || !falls_asleep(previous)))
        note->flags = NOTED_PREEMPTED;
    else if (note->tid)
        note_object(arguments, wanted, note, previous);
    if (note->tid || note->run.tid)
        bpf_perf_event_output(arguments, &notes, BPF_F_CURRENT_CPU, note, sizeof *note);
    return 0;
}

static __always_inline enum noted_context context_of(const struct cpu_state *cpu,
                                                     kernel_task *current)
{
    if (cpu->in_timer)
        return NOTED_IN_TIMER;
    if (cpu->in_interrupt)
        return NOTED_IN_INTERRUPT;
    if (cpu->in_softirq)
        return cpu->in_softirq;
    return FIELD(current, pid) ? NOTED_IN_TASK : NOTED_IN_INTERRUPT;
}

static __always_inline void note_name(struct wait_note *note, kernel_task *task)
{
    bpf_core_read(note->wake.name, sizeof note->wake.name, &task->comm);
}

/* Returns whether the current thread's stack is wanted. A packet for this machine is received
 * within its sender's system call, so there the reader decides whether the thread is the waker. */
static __always_inline bool note_waker(const struct note_settings *wanted, struct cpu_state *cpu,
                                       kernel_task *current)
{
    struct wait_note *note = &cpu->note;
    enum noted_context context = note->context = context_of(cpu, current);
    if (context != NOTED_IN_TASK && context != NOTED_IN_NETWORK)
        return false;
    __u32 flags = FIELD(current, flags);
    if (flags & TASK_OF_KERNEL) {
        note_name(note, current);
        return false;
    }
    long number = call_number(registers_of(current));
    if (number < 0 && context == NOTED_IN_NETWORK)
        return false;
    enum noted_call call = call_of(wanted, number);
    bool exits = flags & TASK_EXITING || call == NOTED_EXIT_GROUP;
    note->flags |= NOTED_WAKER_IS_PROGRAM | (exits ? NOTED_WAKER_EXITS : 0);
    if (!target_tid(wanted, cpu, current)) {
        note_name(note, BPF_CORE_READ(current, group_leader));
        return false;
    }
    note_name(note, current);
    note->flags |= NOTED_WAKER_IN_TARGET | (call == NOTED_FUTEX ? NOTED_WAKER_IN_FUTEX : 0);
    return !exits;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    const struct note_settings *wanted = only_element(&settings);
    struct cpu_state *cpu = only_element(&cpus);
    kernel_task *task = (void *)arguments[0];
    if (!wanted || !cpu)
        return 0;
    cpu->awaits_stack = false;
    int tid = target_tid(wanted, cpu, task);
    if (!tid)
        return 0;
    struct wait_note *note = &cpu->note;
    *note = (struct wait_note){.kind = NOTE_WAKE, .tid = tid};
    if (bpf_core_field_exists(task->sched_info.run_delay))
        note->wake.queued_ns = FIELD(task, sched_info.run_delay);
    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
        note->flags |= NOTED_IO_WAIT;
    note_object(arguments, wanted, note, task);
    kernel_task *current =
        IS_TYPED ? (void *)bpf_get_current_task_btf() : (void *)bpf_get_current_task();
    if (note_waker(wanted, cpu, current))
        cpu->awaits_stack = true;
    else
        bpf_perf_event_output(arguments, &notes, BPF_F_CURRENT_CPU, note, sizeof *note);
    return 0;
}

/* A stack has to be copied ahead of its sample, and a tail call does not return. So these two are
 * programs of their own, which are attached after on_waking(). Interrupts stay off between them. */
SEC("raw_tp/sched_waking")
int copy_waker(void *arguments)
{
    const struct cpu_state *cpu = only_element(&cpus);
    if (cpu && cpu->awaits_stack)
        bpf_tail_call(arguments, &copier, 0);
    return 0;
}

SEC("raw_tp/sched_waking")
int sample_waker(void *arguments)
{
    struct cpu_state *cpu = only_element(&cpus);
    if (cpu && cpu->awaits_stack) {
        cpu->awaits_stack = false;
        bpf_perf_event_output(arguments, &wakers, BPF_F_CURRENT_CPU, &cpu->note, sizeof cpu->note);
    }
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
