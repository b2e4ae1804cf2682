/* Runs in the kernel just before a sample is written, and copies the thread's live stack into a
 * ring. It only copies: the sample itself is the kernel's, and unwinding is done in user space. */
#include "python_copy.h"
#include "stack_copy_abi.h"
#include "stack_copy_kernel.h"
#include "stack_copy_ring.h"
#include "target_tag.h"
#include "user_memory.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Words of struct pt_regs, and the distance in a signal frame from uc_stack to the saved sp. */
#ifdef FOR_aarch64
enum {
    SP_WORD = 31,
    GOROUTINE_WORD = 28,
    SAVED_SP_OFFSET = 416,
    RED_ZONE = 0
};
#else
enum {
    SP_WORD = 19,
    GOROUTINE_WORD = 1,
    SAVED_SP_OFFSET = 144,
    RED_ZONE = COPY_RED_ZONE
};
#endif

enum {
    MAIN_STACK_GAP = 128 << 20, /* the kernel maps nothing else this close below the main stack */
    SHALLOW_STACK = 32 << 10,   /* not worth a closer look */
    LARGEST_STACK_MAPPING = 16 << 20,
    LARGEST_SIGNAL_FRAME = 32 << 10,
    MOST_STACKS = 6,
    MOST_PROBED_RETURNS = 64,
    OWN_STACK_GUESS = 8 << 10, /* of the thread's own stack, while it runs on another */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct copy_settings);
} settings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct copy_cpu);
} cpus SEC(".maps");

struct stack_copy {
    __u64 position, sp;
    __u64 next, top;
    __u32 cpu, ring_size;
    __u64 sampled_top;
    __u8 first, guessed, in_uprobe;
    __u8 in_hole; /* then the next page is tried before room is taken for it */
};

static __always_inline __u64 kernel_word(const void *address)
{
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof word, address);
    return word;
}

static __always_inline __u64 user_word(__u64 address, bool in_uprobe)
{
    __u64 word = 0;
    return read_user(&word, sizeof word, address, in_uprobe) ? word : 0;
}

static __always_inline void describe(struct copy_piece *piece, const struct stack_copy *copy,
                                     __u64 address, __u64 size)
{
    *piece = (struct copy_piece){.position = copy->position,
                                 .sp = copy->sp,
                                 .address = address,
                                 .size = size,
                                 .first = copy->first,
                                 .guessed = copy->guessed,
                                 .at_top = address + size == copy->sampled_top};
}

/* The verifier wants a constant `room`. A page that was never touched cannot be read, and is left
 * out. */
static __always_inline void send(struct stack_copy *copy, void *ring, __u64 used, __u64 size,
                                 const __u64 room)
{
    struct copy_piece *piece = bpf_ringbuf_reserve(ring, sizeof *piece + room, 0);
    if (!piece)
        return;
    barrier_var(size);
    if (size > room || (room && !read_user(piece->bytes, size, copy->next, copy->in_uprobe)))
        size = 0;
    describe(piece, copy, copy->next, size);
    copy->first = 0;
    copy->in_hole = !size;
    bpf_ringbuf_submit(piece, ring_wakeup(copy->ring_size, used, sizeof *piece + room));
}

/* Returns 1 after the last. It is global, so that the verifier checks it once and not for each
 * loop. */
__noinline int copy_next_page(struct stack_copy *copy)
{
    if (!copy)
        return 1;
    __u32 cpu = copy->cpu;
    void *ring = bpf_map_lookup_elem(&rings, &cpu);
    if (!ring)
        return 1;
    __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    __u64 end = (copy->next | (COPY_PAGE - 1)) + 1;
    __u64 size = (end < copy->top ? end : copy->top) - copy->next;
    bool full = ring_is_full(copy->ring_size, used);
    char byte;
    if (full || (copy->in_hole && !read_user(&byte, 1, copy->next, copy->in_uprobe))) {
        if (copy->first)
            send(copy, ring, used, 0, 0);
    } else if (size <= COPY_PAGE / 16) {
        send(copy, ring, used, size, COPY_PAGE / 16);
    } else if (size <= COPY_PAGE / 4) {
        send(copy, ring, used, size, COPY_PAGE / 4);
    } else {
        send(copy, ring, used, size, COPY_PAGE);
    }
    copy->next = end;
    return full || copy->first || end >= copy->top;
}

static long copy_page(__u32 index, void *context)
{
    if (copy_next_page(context))
        return 1;
    return 0;
}

static __always_inline void copy_range(struct stack_copy *copy, __u64 sp, __u64 top, __u64 limit)
{
    copy->next = sp - RED_ZONE;
    copy->in_hole = 0;
    copy->top = top - sp < limit ? top : sp + limit;
    bpf_loop(limit / COPY_PAGE + 3, copy_page, copy, 0);
}

struct bounds {
    __u64 low, high;
};

static long note_mapping(struct task_struct *task, struct vm_area_struct *mapping, void *context)
{
    *(struct bounds *)context =
        (struct bounds){BPF_CORE_READ(mapping, vm_start), BPF_CORE_READ(mapping, vm_end)};
    return 0;
}

/* Where the stack that `sp` is on began, or 0 if it lies somewhere in a heap. */
static __always_inline __u64 top_of_stack(struct task_struct *task, __u64 sp, __u64 limit,
                                          bool in_uprobe, bool *is_go)
{
    struct mm_struct *memory = task->mm;
    __u64 top = memory->start_stack;
    if (top - sp < MAIN_STACK_GAP)
        return top + 8;
    /* C libraries put a thread's own data at the top of its stack. */
    top = task->THREAD_POINTER;
    bool below_thread_data = task->pid != task->tgid && top - sp - 1 < limit;
    if (below_thread_data && top - sp < SHALLOW_STACK)
        return top;
    /* Go keeps the goroutine in a register, and that starts with its stack's bounds. */
    __u64 goroutine = kernel_word((const __u64 *)bpf_task_pt_regs(task) + GOROUTINE_WORD);
    struct bounds bounds = {0};
    if (goroutine > COPY_PAGE && read_user(&bounds, sizeof bounds, goroutine, in_uprobe) &&
        bounds.low <= sp && sp < bounds.high && bounds.high - bounds.low >= 2048 &&
        ((bounds.high - bounds.low) & (bounds.high - bounds.low - 1)) == 0) {
        *is_go = true;
        return bounds.high;
    }
    if (below_thread_data)
        return top;
    if ((sp >= memory->start_brk && sp < memory->brk) ||
        bpf_find_vma(task, sp, note_mapping, &bounds, 0) != 0 ||
        bounds.high - bounds.low > LARGEST_STACK_MAPPING)
        return 0;
    return bounds.high;
}

struct signal_search {
    __u64 base, size, sp;
    __u64 interrupted_sp;
    __u8 in_uprobe;
};

/* The outermost signal frame is near the top, and holds a description of the stack that it is on.
 */
static long find_signal_frame(__u32 index, void *context)
{
    struct signal_search *search = context;
    __u64 at = ((search->base + search->size) & ~15ULL) - 16ULL * index - 256;
    if (at < search->sp)
        return 1;
    if (user_word(at, search->in_uprobe) != search->base ||
        user_word(at + 16, search->in_uprobe) != search->size)
        return 0;
    search->interrupted_sp = user_word(at + SAVED_SP_OFFSET, search->in_uprobe);
    return 1;
}

/* It is global to keep its search off the program's own frame: with those of the deepest chain of
 * calls, in python_walk.h, that must fit in 512 bytes. */
__noinline __u64 find_interrupted_sp(__u64 base, __u64 size, __u64 sp, __u32 in_uprobe)
{
    struct signal_search search = {.base = base, .size = size, .sp = sp, .in_uprobe = in_uprobe};
    bpf_loop(LARGEST_SIGNAL_FRAME / 16, find_signal_frame, &search, 0);
    return search.interrupted_sp;
}

struct stack_search {
    struct stack_copy copy;
    __u64 sp; /* of the stack to copy next */
    __u64 first_sp, first_end;
};

struct link_search {
    __u64 sp, end;
    __u64 to;
};

static long find_link(__u32 index, void *context)
{
    struct link_search *search = context;
    __u32 zero = 0;
    const struct copy_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    if (!wanted)
        return 1;
    __u64 slot = index & (COPY_LINKS - 1), from = wanted->hints.links[slot].from;
    if (from < search->sp || from > search->end)
        return 0;
    search->to = wanted->hints.links[slot].to;
    return 1;
}

/* Tables may lead from one stack to another. The unwinder says where they have so far. Until it
 * has, the likely place is the outer end of the thread's own stack. */
static __always_inline bool copy_one_stack(__u32 index, struct stack_search *search)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 zero = 0;
    const struct copy_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    if (!wanted)
        return 1;
    bool is_go = false;
    __u64 sp = search->sp,
          top = top_of_stack(task, sp, wanted->limit, search->copy.in_uprobe, &is_go);
    search->copy.guessed |= !top;
    if (!index)
        search->copy.sampled_top = top;
    copy_range(&search->copy, sp, top ? top : sp + wanted->hints.guess, wanted->limit);
    struct link_search link = {.sp = sp, .end = search->copy.top};
    __u32 links = wanted->hints.link_count;
    bpf_loop(links < COPY_LINKS ? links : COPY_LINKS, find_link, &link, 0);
    if (!index) {
        __u64 own = task->pid == task->tgid ? task->mm->start_stack : task->THREAD_POINTER;
        search->first_sp = sp;
        search->first_end = link.end;
        if (!link.to && !is_go && own && (own < sp || own > top))
            link.to = own - OWN_STACK_GUESS;
    }
    search->sp = link.to;
    return !link.to || (link.to >= sp && link.to < link.end) ||
           (link.to >= search->first_sp && link.to < search->first_end);
}

/* Returns 1 after the last. The verifier checks a global function once, by itself. As the body of
 * a loop, its own loops would be more than Linux 6.12 can check. */
__noinline int copy_stack(__u32 index, struct stack_search *shared)
{
    if (!shared)
        return 1;
    struct stack_search search = *shared;
    bool is_last = copy_one_stack(index, &search);
    *shared = search;
    return is_last;
}

/* `data` is the kernel's or ours. */
static __always_inline void send_data(struct stack_copy *copy, __u64 address, const void *data,
                                      const __u32 size)
{
    __u32 cpu = copy->cpu;
    void *ring = bpf_map_lookup_elem(&rings, &cpu);
    struct copy_piece *piece = ring ? bpf_ringbuf_reserve(ring, sizeof *piece + size, 0) : 0;
    if (!piece)
        return;
    describe(piece, copy, address, size);
    bpf_probe_read_kernel(piece->bytes, size, data);
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
}

static __always_inline void send_note(struct stack_copy *copy, __u64 key, __u64 value)
{
    send_data(copy, COPY_PROBE_NOTES | key, &value, sizeof value);
}

static long note_probed_return(__u32 index, void *context)
{
    struct stack_search *search = context;
    struct return_instance *pending = (void *)search->sp;
    if (!pending)
        return 1;
    send_note(&search->copy, BPF_CORE_READ(pending, stack), BPF_CORE_READ(pending, orig_ret_vaddr));
    search->sp = (__u64)BPF_CORE_READ(pending, next);
    return 0;
}

/* What user probes have taken out of the thread's registers and stack. */
static __always_inline void note_probes(struct task_struct *task, struct stack_search *search)
{
    if (!bpf_core_field_exists(task->utask) || search->copy.first)
        return;
    struct uprobe_task *probed = task->utask;
    if (!probed)
        return;
    __u64 slot = BPF_CORE_READ(probed, xol_vaddr);
    if (slot)
        send_note(&search->copy, 0, BPF_CORE_READ(probed, vaddr) - slot);
    search->sp = (__u64)BPF_CORE_READ(probed, return_instances);
    bpf_loop(MOST_PROBED_RETURNS, note_probed_return, search, 0);
}

static __always_inline void copy_stacks(const struct copy_settings *wanted,
                                        const struct copy_cpu *cpu, __u64 sp, bool in_uprobe)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->mm)
        return;
    if ((__s64)sp <= 0 || wanted->with_registers)
        sp = kernel_word((const __u64 *)bpf_task_pt_regs(task) + SP_WORD);
    struct perf_buffer *sample_ring = (void *)cpu->sample_ring;
    struct stack_search search = {.copy = {.position = kernel_word(&sample_ring->head),
                                           .sp = sp,
                                           .cpu = bpf_get_smp_processor_id(),
                                           .ring_size = wanted->ring_size,
                                           .first = 1,
                                           .in_uprobe = in_uprobe},
                                  .sp = sp};
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        copy_range(&search.copy, sp, task->sas_ss_sp + task->sas_ss_size, wanted->limit);
        search.sp = find_interrupted_sp(task->sas_ss_sp, task->sas_ss_size, sp, in_uprobe);
    }
    for (__u32 i = 0; i < MOST_STACKS && search.sp && !copy_stack(i, &search); i++)
        continue;
    note_probes(task, &search);
    if (!search.copy.first)
        copy_python(search.copy.position, sp, search.copy.guessed, wanted->ring_size, in_uprobe);
    if (wanted->with_registers && !search.copy.first)
        send_data(&search.copy, COPY_REGISTERS, (const void *)bpf_task_pt_regs(task),
                  (SP_WORD + 1) * 8);
}

/* A tracepoint's program runs for every task that passes it. The target's are those with our
 * events. */
static __always_inline bool is_target(const struct copy_settings *wanted,
                                      const struct copy_cpu *cpu)
{
    struct perf_event *witness = (void *)cpu->witness;
    if (witness)
        return BPF_CORE_READ(witness, state) == PERF_EVENT_STATE_ACTIVE;
    return cpu->all_tasks || has_tagged_event(wanted->target_tag);
}

/* Returns 1, which lets the kernel write the sample. */
static __always_inline int sample(__u64 sp, bool runs_for_all_tasks, bool in_uprobe)
{
    __u32 zero = 0, number = bpf_get_smp_processor_id();
    const struct copy_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    const struct copy_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    if (wanted && cpu && cpu->sample_ring && (!runs_for_all_tasks || is_target(wanted, cpu)))
        copy_stacks(wanted, cpu, sp, in_uprobe);
    return 1;
}

SEC("perf_event")
int on_overflow(const __u64 *registers)
{
    return sample(registers[SP_WORD], false, false);
}

SEC("tracepoint")
int on_tracepoint(void *context)
{
    return sample(0, true, false);
}

SEC("kprobe")
int on_probe(const __u64 *registers)
{
    return sample(0, true, (__s64)registers[SP_WORD] > 0);
}

/* wait_notes.bpf.c goes on with this when a thread of the target wakes another. */
SEC("raw_tp")
int on_wakeup(void *context)
{
    return sample(0, false, false);
}

/* The loader runs this itself, to tell which of its descriptors is the event for a CPU. */
SEC("raw_tp")
int register_event(const __u64 *arguments)
{
    __u32 number = arguments[0], fd = arguments[1], role = arguments[2];
    struct copy_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    if (!cpu)
        return 0;
    struct task_struct *task = (void *)bpf_get_current_task();
    struct file *file = (void *)kernel_word(BPF_CORE_READ(task, files, fdt, fd) + fd);
    struct perf_event *event = BPF_CORE_READ(file, private_data);
    if (role == COPY_ROLE_WITNESS)
        cpu->witness = (__u64)event;
    cpu->all_tasks |= role == COPY_ROLE_RING_OF_ALL_TASKS;
    cpu->sample_ring = (__u64)BPF_CORE_READ(event, rb);
    return cpu->sample_ring != 0;
}
