#include "capture/bpf/wait_notes.h"

#include "base/text.h"
#include "capture/bpf/ebpf_object.h"
#include "capture/ring/ring_record.h"
#include "perfdata/wait_mark.h"

#include <sys/syscall.h>
#include <unistd.h>

static _Alignas(8) const unsigned char image[] = {
#include "capture/wait_notes_image.h"
};

struct wait_notes {
    struct ebpf_object object;
};
DEFINE_AUTO(struct wait_notes, wait_notes_destroy)

static const uint8_t calls[NOTED_CALLS] = {
    [SYS_futex] = NOTED_FUTEX,
    [SYS_read] = NOTED_READ,
    [SYS_readv] = NOTED_READ,
    [SYS_pread64] = NOTED_READ,
    [SYS_preadv] = NOTED_READ,
    [SYS_preadv2] = NOTED_READ,
    [SYS_recvfrom] = NOTED_READ,
    [SYS_recvmsg] = NOTED_READ,
    [SYS_recvmmsg] = NOTED_READ,
    [SYS_accept] = NOTED_READ,
    [SYS_accept4] = NOTED_READ,
    [SYS_getdents64] = NOTED_READ,
    [SYS_splice] = NOTED_READ,
    [SYS_copy_file_range] = NOTED_READ,
    [SYS_mq_timedreceive] = NOTED_READ,
    [SYS_io_uring_enter] = NOTED_READ,
    [SYS_write] = NOTED_WRITE,
    [SYS_writev] = NOTED_WRITE,
    [SYS_pwrite64] = NOTED_WRITE,
    [SYS_pwritev] = NOTED_WRITE,
    [SYS_pwritev2] = NOTED_WRITE,
    [SYS_sendto] = NOTED_WRITE,
    [SYS_sendmsg] = NOTED_WRITE,
    [SYS_sendmmsg] = NOTED_WRITE,
    [SYS_sendfile] = NOTED_WRITE,
    [SYS_connect] = NOTED_WRITE,
    [SYS_fsync] = NOTED_WRITE,
    [SYS_fdatasync] = NOTED_WRITE,
    [SYS_syncfs] = NOTED_WRITE,
    [SYS_sync_file_range] = NOTED_WRITE,
    [SYS_fallocate] = NOTED_WRITE,
    [SYS_ftruncate] = NOTED_WRITE,
    [SYS_flock] = NOTED_WRITE,
    [SYS_fcntl] = NOTED_WRITE,
    [SYS_ioctl] = NOTED_WRITE,
    [SYS_mq_timedsend] = NOTED_WRITE,
    [SYS_epoll_pwait] = NOTED_EPOLL,
    [SYS_epoll_pwait2] = NOTED_EPOLL,
    [SYS_ppoll] = NOTED_POLL,
    [SYS_pselect6] = NOTED_SELECT,
    [SYS_wait4] = NOTED_CHILD,
    [SYS_waitid] = NOTED_CHILD,
    [SYS_clone] = NOTED_CHILD,
    [SYS_clone3] = NOTED_CHILD,
    [SYS_nanosleep] = NOTED_SLEEP,
    [SYS_clock_nanosleep] = NOTED_SLEEP,
    [SYS_rt_sigtimedwait] = NOTED_SIGNAL,
    [SYS_rt_sigsuspend] = NOTED_SIGNAL,
    [SYS_semop] = NOTED_SEMAPHORE,
    [SYS_semtimedop] = NOTED_SEMAPHORE,
    [SYS_exit_group] = NOTED_EXIT_GROUP,
#ifdef SYS_poll
    [SYS_epoll_wait] = NOTED_EPOLL,
    [SYS_poll] = NOTED_POLL,
    [SYS_select] = NOTED_SELECT,
    [SYS_vfork] = NOTED_CHILD,
    [SYS_pause] = NOTED_SIGNAL,
#endif
};

enum noted_call noted_call_of(uint64_t number)
{
    return number < NOTED_CALLS ? calls[number] : NOTED_OTHER_CALL;
}

void wait_notes_destroy(struct wait_notes *notes)
{
    if (notes)
        ebpf_object_deinit(&notes->object);
    free(notes);
}

static struct counter_set *set_named(const struct counters *counters, const char *name)
{
    VEC_FOREACH (set, &counters->sets)
        if (text_equals(set->event->name, name))
            return set;
    BUG_UNLESS(false);
}

static struct error *load(struct wait_notes *notes, const struct counters *counters)
{
    const struct target *target = counters->target;
    struct ebpf_object *object = &notes->object;
    TRY(ebpf_object_init(object, image, sizeof image));
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_new("this kernel has no BTF");
    ebpf_object_resize(object, "notes", (uint32_t)VEC_LAST(&target->online_cpus) + 1);
    ebpf_object_resize(object, "wakers", (uint32_t)VEC_LAST(&target->online_cpus) + 1);
    TRY(ebpf_object_load(object, "5.10"));
    struct note_settings settings = {
        .target_tag = target->kind == TARGET_CPUS ? 0 : VEC_LAST(&counters->sets).attr.config1};
    ebpf_pid_namespace(&(unsigned long long){0}, &settings.namespace_inode);
    memcpy(settings.calls, calls, sizeof calls);
    return ebpf_object_set(object, "settings", &(uint32_t){0}, &settings);
}

/* An eBPF program can write only to an event of its CPU, so these are opened as an uncore PMU's
 * are. The tracking set stays the last. */
static void add_sets(struct counters *counters)
{
    static const struct event events[] = {
        {.name = WALL_NOTES_NAME, .logical_name = WALL_NOTES_NAME, .uncore = true},
        {.name = WALL_WAKERS_NAME, .logical_name = WALL_WAKERS_NAME, .uncore = true},
    };
    set_named(counters, WALL_CLOCK_NAME)->attr.sample_type |= PERF_SAMPLE_RAW;
    struct counter_set tracking = counters->sets.items[--counters->sets.count];
    const struct perf_event_attr switches = set_named(counters, WALL_SWITCH_NAME)->attr;
    const uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        struct perf_event_attr *attr = &counters_add(counters, &events[i])->attr;
        *attr = switches;
        attr->config = PERF_COUNT_SW_BPF_OUTPUT;
        attr->sample_type &= RING_SAMPLE_TYPE | (i ? stacks : 0);
        attr->sample_type |= PERF_SAMPLE_RAW;
        attr->branch_sample_type = attr->sample_regs_intr = 0;
        attr->exclude_callchain_kernel = 1;
        if (!i)
            attr->sample_regs_user = attr->sample_stack_user = 0;
    }
    tracking.leader = (uint32_t)counters->sets.count;
    VEC_PUSH(&counters->sets, tracking);
}

struct error *wait_notes_create(struct counters *counters, const struct sampling_options *options,
                                struct wait_notes **created)
{
    if (!options->wall)
        return NULL;
    if (options->user_only ||
        set_named(counters, WALL_SWITCH_NAME)->attr.sample_type & PERF_SAMPLE_READ)
        return error_new("context switches are not sampled by themselves");
    AUTO_PTR(wait_notes_destroy) struct wait_notes *notes = NEW(struct wait_notes);
    TRY(load(notes, counters));
    add_sets(counters);
    set_named(counters, WALL_CLOCK_NAME)->attr.context_switch = options->switch_events;
    *created = STEAL(notes);
    return NULL;
}

static struct error *connect_set(struct wait_notes *notes, const struct counter_set *set,
                                 const char *map)
{
    VEC_FOREACH (counter, &set->counters)
        TRY(ebpf_object_set(&notes->object, map, &counter->cpu, &counter->fd));
    return NULL;
}

struct error *wait_notes_attach(struct wait_notes *notes, const struct counters *counters,
                                const struct stack_copier *copier)
{
    /* Exits first, so that no CPU is thought to stay in an interrupt. */
    static const char *const followers[] = {"on_hrtimer_expire_exit",
                                            "on_irq_handler_exit",
                                            "on_softirq_exit",
                                            "on_hrtimer_expire_entry",
                                            "on_irq_handler_entry",
                                            "on_softirq_entry",
                                            "on_switch",
                                            "on_waking"};
    struct ebpf_object *object = &notes->object;
    const struct counter_set *wakers = set_named(counters, WALL_WAKERS_NAME);
    TRY(connect_set(notes, set_named(counters, WALL_NOTES_NAME), "notes"));
    TRY(connect_set(notes, wakers, "wakers"));
    for (size_t i = 0; i < COUNT_OF(followers); i++)
        TRY(ebpf_object_attach(object, followers[i]));
    if (wakers->stack_copy_limit) {
        int program = stack_copier_wakeup_program(copier);
        TRY(ebpf_object_set(object, "copier", &(uint32_t){0}, &program));
        TRY(ebpf_object_attach(object, "copy_waker"));
    }
    return ebpf_object_attach(object, "sample_waker");
}
