#include "capture/bpf/stack_copier.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/bpf/copy_ring.h"
#include "capture/bpf/interrupt_registers.h"
#include "capture/bpf/stack_copy_program.h"
#include "capture/bpf/wait_notes.h"
#include "capture/kernel_features.h"
#include "capture/ring/ring_record.h"
#include "event/access.h"
#include "unwind/stack_memory.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    FIRST_GUESS = 64 << 10,
    LARGEST_RING = 16 << 20,
    SMALLEST_RING = 2 << 20,
    ALL_RINGS_SIZE = 256 << 20,
};

_Static_assert(sizeof(struct copy_hints) == sizeof(struct stack_hints) &&
                   COPY_PROBE_NOTES == STACK_PROBE_NOTES && (int)COPY_RED_ZONE == STACK_RED_ZONE,
               "the eBPF program has its own definitions");

struct stack_copier {
    struct stack_copy_program program;
    VEC(struct copy_ring) rings; /* by CPU */
    int ready;                   /* readable when one of them wants draining */
    int_vec holders;             /* events that only hold the program on a tracepoint */
    copy_piece_vec pieces;
};
DEFINE_AUTO(struct stack_copier, stack_copier_destroy)

void stack_copier_destroy(struct stack_copier *copier)
{
    if (!copier)
        return;
    VEC_FOREACH (fd, &copier->holders)
        close(*fd);
    VEC_FOREACH (ring, &copier->rings)
        ebpf_ring_deinit(&ring->buffer);
    close_at(&copier->ready);
    stack_copy_program_deinit(&copier->program);
    VEC_FREE(&copier->holders);
    VEC_FREE(&copier->rings);
    VEC_FREE(&copier->pieces);
    free(copier);
}

void stack_copier_diagnose(struct diagnosis *diagnosis)
{
    AUTO(stack_copy_program_deinit) struct stack_copy_program program = {0};
    AUTO_PTR(error_free)
    struct error *refusal = stack_copy_program_init(&program, 1, true, false, false);
    struct diagnosis_finding finding = {.topic = "deep stacks",
                                        .ok = !refusal,
                                        .detail = "-g copies up to 1 MB of stack with eBPF"};
    if (refusal) {
        finding.detail =
            arena_printf(&diagnosis->arena, "-g uses the kernel's dump, which ends at 64 KB: %s",
                         refusal->message);
        finding.remedy = "for deeper stacks, run as root on Linux 5.17 or later with BTF";
    }
    VEC_PUSH(&diagnosis->findings, finding);
}

/* Its samples are written by wait_notes.bpf.c, which has their stacks copied first. */
static bool is_of_wakeups(const struct counter_set *set)
{
    return text_equals(set->event->name, WALL_WAKERS_NAME);
}

/* Some kernels for arm64 do not step over a breakpoint that has a program, and the output of
 * a program runs no other. */
static bool can_serve(const struct counter_set *set)
{
    if (set->attr.type == PERF_TYPE_SOFTWARE && set->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
        !is_of_wakeups(set))
        return false;
    return set->attr.sample_type & PERF_SAMPLE_STACK_USER && set->attr.type != PERF_TYPE_BREAKPOINT;
}

static bool is_tracing(const struct counter_set *set)
{
    return set->attr.type == PERF_TYPE_TRACEPOINT;
}

/* A tracepoint has one list of programs for all its events, on all CPUs. The kind of program that
 * it takes is found by trying, and a few, such as the function tracer's, take none. */
static bool hold_on_tracepoint(struct stack_copier *copier, const struct counter_set *set)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                   .size = sizeof attr,
                                   .config = set->attr.config,
                                   .disabled = 1};
    int fd = attr_open(&attr, 0, -1, -1, 0);
    if (fd < 0)
        return false;
    VEC_PUSH(&copier->holders, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, copier->program.on_tracepoint) == 0 ||
           errno == EEXIST || ioctl(fd, PERF_EVENT_IOC_SET_BPF, copier->program.on_probe) == 0 ||
           errno == EEXIST;
}

static struct error *open_rings(struct stack_copier *copier, const struct counters *counters)
{
    const struct target *target = counters->target;
    uint64_t size = counters_stack_ring_size(counters, LARGEST_RING);
    while (size > SMALLEST_RING && size * target->cpus.count > ALL_RINGS_SIZE)
        size /= 2;
    *copier->program.settings =
        (struct copy_settings){.hints.guess = FIRST_GUESS, .ring_size = (uint32_t)size};
    copier->ready = epoll_create1(EPOLL_CLOEXEC);
    VEC_FOREACH (cpu, &target->cpus) {
        struct ebpf_ring *ring = &copier->rings.items[*cpu].buffer;
        TRY(ebpf_ring_init(ring, size));
        ebpf_object_insert_map(&copier->program.object, "rings", (uint32_t)*cpu, ring->fd);
        /* By edge, because the last copy always stays in the ring. */
        if (epoll_ctl(copier->ready, EPOLL_CTL_ADD, ring->fd,
                      &(struct epoll_event){EPOLLIN | EPOLLET}) < 0)
            return error_errno(errno, "cannot watch a ring for stacks");
    }
    return NULL;
}

/* A hit is skipped if it interrupts the program, which those of user space cannot. Before Linux 6.7
 * the count of them is there but stays at zero, so only the version tells. */
static bool skips_uncounted(const struct counter_set *set)
{
    struct utsname system;
    BUG_UNLESS(uname(&system) == 0);
    if (!is_tracing(set) || !set->stack_copy_limit || strverscmp(system.release, "6.7") >= 0)
        return false;
    static const char *const never_in_interrupts[] = {"raw_syscalls:", "sched:sched_switch",
                                                      "sched:sched_process_e",
                                                      "sched:sched_process_fork", "task:"};
    for (size_t i = 0; set->event->tracepoint && i < COUNT_OF(never_in_interrupts); i++)
        if (text_after(set->event->tracepoint, never_in_interrupts[i]))
            return false;
    return event_needs_kernel(set->event);
}

static void warn_of_skips(const struct counters *counters)
{
    VEC_FOREACH (set, &counters->sets)
        if (skips_uncounted(set)) {
            notice("if '%s' fires in interrupts, hits may be skipped while eBPF copies a stack, "
                   "and Linux before 6.7 does not count them (set SONDE_STACKS=dump)",
                   set->name);
            return;
        }
}

static void take_over(struct stack_copier *copier, struct counters *counters,
                      const struct sampling_options *options)
{
    const struct counter_set *first_tracing = NULL;
    VEC_FOREACH (set, &counters->sets) {
        if (!can_serve(set))
            continue;
        if (is_tracing(set)) {
            /* The program knows of one cgroup. */
            first_tracing = first_tracing ? first_tracing : set;
            if (!text_equals(set->cgroup ? set->cgroup : "",
                             first_tracing->cgroup ? first_tracing->cgroup : "") ||
                !hold_on_tracepoint(copier, set))
                continue;
        }
        uint32_t asked = sampling_call_graph(options, set->event).stack_size;
        set->stack_copy_limit = asked ? asked : STACK_COPY_LIMIT;
        set->attr.sample_stack_user = WORD;
        /* The kernel's walk adds nothing to a whole copy, and these two come at every switch. */
        if (!asked && (is_of_wakeups(set) || text_equals(set->event->name, WALL_SWITCH_NAME)))
            set->attr.exclude_callchain_user = 1;
        copier->program.settings->with_registers |= set_needs_interrupt_registers(set);
        copier->program.settings->limit =
            MAX(copier->program.settings->limit, set->stack_copy_limit);
    }
}

struct error *stack_copier_create(struct counters *counters, const struct sampling_options *options,
                                  struct stack_copier **created)
{
    bool overflows = false, tracing = false, wakeups = false;
    VEC_FOREACH (set, &counters->sets) {
        overflows |= can_serve(set) && !is_tracing(set);
        tracing |= can_serve(set) && is_tracing(set);
        wakeups |= can_serve(set) && is_of_wakeups(set);
    }
    if (options->keep_stacks || (!overflows && !tracing))
        return NULL;
    AUTO_PTR(stack_copier_destroy) struct stack_copier *copier = NEW(struct stack_copier);
    copier->ready = -1;
    VEC_EXTEND(&copier->rings, (size_t)VEC_LAST(&counters->target->online_cpus) + 1);
    raise_descriptor_limit();
    TRY(stack_copy_program_init(&copier->program, (unsigned)copier->rings.count, overflows, tracing,
                                wakeups));
    TRY(open_rings(copier, counters));
    copier->program.settings->target_tag = VEC_LAST(&counters->sets).attr.config1;
    take_over(copier, counters, options);
    if (!copier->program.settings->limit)
        return error_new("these events take no eBPF program");
    warn_of_skips(counters);
    *created = STEAL(copier);
    return NULL;
}

void stack_copier_describe(struct recording *recording, const struct counters *counters,
                           const struct error *refusal)
{
    AUTO(out_deinit) struct out text = {0};
    uint32_t copied = 0, dumped = 0;
    VEC_FOREACH (set, &counters->sets) {
        copied = MAX(copied, set->stack_copy_limit);
        dumped = MAX(dumped, set->stack_copy_limit ? 0 : set->attr.sample_stack_user);
    }
    if (copied)
        out_printf(&text, "eBPF, up to %u bytes%s", copied,
                   dumped ? "; for events that take no eBPF program, " : "");
    if (dumped)
        out_printf(&text, "the kernel's dump, up to %u bytes%s%s", dumped, refusal ? ": " : "",
                   refusal ? refusal->message : "");
    if (text.length)
        recording_set_feature(recording, FEATURE_SONDE_STACKS, out_peek(&text), text.length + 1);
}

struct error *stack_copier_connect(struct stack_copier *copier, const struct rings *rings,
                                   const struct target *target)
{
    VEC_FOREACH (ring, &rings->all)
        if (!ring->tracking)
            TRY(stack_copy_program_register_event(
                &copier->program, ring->cpu, ring->fd,
                target->kind == TARGET_CPUS ? COPY_ROLE_RING_OF_ALL_TASKS : COPY_ROLE_RING));
    if (!rings_watch(rings, copier->ready))
        return error_errno(errno, "cannot watch the rings for stacks");
    return ebpf_object_await_maps(&copier->program.object);
}

struct error *stack_copier_attach(struct stack_copier *copier, const struct counter_set *set,
                                  const struct counter *counter)
{
    if (!set->stack_copy_limit || is_of_wakeups(set))
        return NULL;
    if (is_tracing(set))
        return set->cgroup ? stack_copy_program_register_event(&copier->program, counter->cpu,
                                                               counter->fd, COPY_ROLE_WITNESS)
                           : NULL;
    if (ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, copier->program.on_overflow) < 0)
        return error_hint(error_errno(errno, "cannot copy stacks for '%s'", set->name),
                          "set SONDE_STACKS=dump to use the kernel's stack dump");
    return NULL;
}

struct error *stack_copier_add_python(struct stack_copier *copier, struct python_process_key key,
                                      const struct python_process *process)
{
    return ebpf_object_set(&copier->program.object, "python_processes", &key, process);
}

int stack_copier_overflow_program(const struct stack_copier *copier)
{
    return copier->program.on_overflow;
}

int stack_copier_wakeup_program(const struct stack_copier *copier)
{
    return ebpf_object_program(&copier->program.object, "on_wakeup");
}

uint64_t stack_copier_skipped(const struct stack_copier *copier)
{
    return stack_copy_program_misses(&copier->program);
}

void stack_copier_release(struct stack_copier *copier, const struct rings *rings)
{
    struct epoll_event events[64];
    while (epoll_wait(copier->ready, events, COUNT_OF(events), 0) == COUNT_OF(events))
        continue;
    VEC_FOREACH (ring, &rings->all)
        if (!ring->tracking)
            copy_ring_release(&copier->rings.items[ring->cpu], ring->control->data_tail);
}

/* The parts, then their bytes, in one allocation. Neighbouring pieces become one part. */
static size_t gather(const struct copy_piece *const *pieces, size_t count, uint64_t budget,
                     struct stack_overflow *overflow)
{
    size_t size = count * sizeof(struct stack_part);
    for (size_t i = 0; i < count; i++)
        size += pieces[i]->size;
    struct stack_part *parts = xmalloc(size), *last = NULL;
    uint8_t *bytes = (uint8_t *)(parts + count);
    for (size_t i = 0; i < count; i++) {
        const struct copy_piece *piece = pieces[i];
        bool is_note = piece->address & STACK_PROBE_NOTES;
        uint64_t taken = is_note ? piece->size : MIN(piece->size, budget);
        if (!taken)
            continue;
        if (!last || last->address + last->size != piece->address) {
            last = &parts[overflow->count++];
            *last = (struct stack_part){.address = piece->address, .size = 0, .bytes = bytes};
        }
        bytes = mempcpy(bytes, piece->bytes, taken);
        last->size += taken;
        budget -= is_note ? 0 : taken;
    }
    overflow->parts = parts;
    return size;
}

/* Fills `copier->pieces`, and returns the stack pointer that they start from. */
static uint64_t claim_copy(struct stack_copier *copier, const struct copied_sample *sample)
{
    copy_piece_vec *pieces = &copier->pieces;
    bool precise = set_needs_interrupt_registers(sample->set);
    pieces->count = 0;
    copy_ring_claim(&copier->rings.items[sample->cpu], sample->position,
                    precise ? COPY_ANY_SP : sample->sp, sample->set_index, pieces);
    if (!copier->program.settings->with_registers)
        return sample->sp;
    uint64_t mask = precise ? sample->set->attr.sample_regs_user : 0;
    if (!interrupt_registers_take(pieces, mask, sample->registers) && precise)
        pieces->count = 0;
    return pieces->count ? pieces->items[0]->sp : sample->sp;
}

size_t stack_copier_write(struct stack_copier *copier, const struct copied_sample *sample,
                          struct out *out, void **allocated)
{
    struct stack_overflow overflow = {0};
    uint64_t sp = claim_copy(copier, sample);
    const struct copy_piece *const *piece = copier->pieces.items;
    size_t left = copier->pieces.count, start = out->length, size = 0;
    if (left) {
        overflow.hints = (struct stack_hints *)&copier->program.settings->hints;
        overflow.guessed = piece[left - 1]->guessed;
    }
    for (size_t i = 0; i < left; i++)
        overflow.reaches_top |=
            piece[i]->at_top && piece[i]->address - sp + piece[i]->size <= sample->limit;

    uint8_t red_zone[STACK_RED_ZONE];
    uint64_t room = MIN(sample->room - 3 * WORD - sizeof overflow - sizeof red_zone, sample->limit);
    uint64_t copied = 0;
    put_u64(out, 0);
    for (; left; piece++, left--) {
        uint64_t below = sp - (*piece)->address;
        bool in_red_zone = below - 1 < sizeof red_zone - overflow.red_zone_size;
        below = in_red_zone ? MIN(below, (*piece)->size) : 0;
        uint64_t above = (*piece)->size - below;
        if ((!in_red_zone && (*piece)->address != sp + copied) || copied + above > room)
            break;
        memcpy(red_zone + overflow.red_zone_size, (*piece)->bytes, below);
        overflow.red_zone_size += below;
        out_bytes(out, (*piece)->bytes + below, above);
        copied += above;
    }
    if (overflow.red_zone_size && !copied)
        overflow.red_zone_size = 0; /* it may not reach up to the stack pointer */
    if (left)
        size = gather(piece, left, sample->limit - copied, &overflow);
    *allocated = (void *)overflow.parts;
    out_bytes(out, &overflow, sizeof overflow);
    out_bytes(out, red_zone, overflow.red_zone_size);
    out_repeat(out, '\0', (ptrdiff_t)(-(copied + overflow.red_zone_size) % WORD));
    uint64_t field_size = out->length - start - WORD;
    memcpy(out->data + start, &field_size, sizeof field_size);
    put_u64(out, copied);
    return size;
}
