#include "capture/uprobe_guard.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "capture/kernel_features.h"
#include "capture/ring/ring_record.h"
#include "capture/ring/rings.h"
#include "event/access.h"
#include "event/tracefs.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The events that a task does not pass on. They are never switched on. */
struct task_anchor {
    uint64_t since;
    int_vec fds;
};

struct task_change {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

struct uprobe_guard {
    const struct target *target;
    VEC(struct perf_event_attr) uprobes;
    int_vec inherited;

    /* For kernels before 6.12. */
    bool watches;
    struct rings rings;
    pthread_t watcher;
    int stop;
    pthread_mutex_t lock;
    struct map anchors; /* by tid */
    size_t unguarded;
};

static bool is_uprobe(const struct event *event, const char *uprobes)
{
    if (!event->tracepoint)
        return event->pmu && text_equals(event->pmu, "uprobe");
    return !text_after(event->tracepoint, "syscalls:") &&
           tracepoint_fires_in_user_space(event->tracepoint, uprobes);
}

static char *read_uprobes(void)
{
    AUTO_FREE char *tracefs = NULL;
    error_free(tracefs_locate(&tracefs));
    return tracefs ? file_read_trimmed("%s/uprobe_events", tracefs) : NULL;
}

struct uprobe_guard *uprobe_guard_create(const struct counters *counters)
{
    struct uprobe_guard guard = {
        .target = counters->target, .stop = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    AUTO_FREE char *uprobes = NULL;
    bool has_read = false;
    VEC_FOREACH (set, &counters->sets) {
        if (!set->attr.inherit || counters->target->kind == TARGET_CPUS)
            continue;
        if (set->event->tracepoint && !has_read) {
            uprobes = read_uprobes();
            has_read = true;
        }
        if (!is_uprobe(set->event, uprobes))
            continue;
        struct perf_event_attr attr = dummy_attr();
        attr.type = set->attr.type;
        attr.config = set->attr.config;
        attr.config1 = set->attr.config1;
        attr.config2 = set->attr.config2;
        attr.disabled = 1;
        VEC_PUSH(&guard.uprobes, attr);
    }
    return guard.uprobes.count ? xmemdup(&guard, sizeof guard) : NULL;
}

/* 0, or an errno value. */
static int open_into(int_vec *fds, const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    int fd;
    do
        fd = attr_open(attr, tid, cpu, -1, 0);
    while (fd == -EMFILE && raise_descriptor_limit());
    if (fd >= 0)
        VEC_PUSH(fds, fd);
    return fd < 0 ? -fd : 0;
}

static void close_all(int_vec *fds)
{
    VEC_FOREACH (fd, fds)
        close(*fd);
    VEC_FREE(fds);
}

static void anchor_destroy(struct task_anchor *anchor)
{
    if (anchor)
        close_all(&anchor->fds);
    free(anchor);
}

static void release_task(struct uprobe_guard *guard, pid_t tid)
{
    anchor_destroy(map_get_pointer(&guard->anchors, (uint32_t)tid));
    map_remove(&guard->anchors, (uint32_t)tid);
}

/* A new process may have been swapped already. Uprobe events of its own make up for that. */
static bool anchor_task(struct uprobe_guard *guard, pid_t tid, bool is_new_process)
{
    struct task_anchor *anchor = NEW(struct task_anchor);
    struct perf_event_attr dummy = dummy_attr();
    dummy.disabled = 1;
    int failure = is_new_process ? 0 : open_into(&anchor->fds, &dummy, tid, -1);
    for (size_t i = 0; is_new_process && !failure && i < guard->uprobes.count; i++)
        failure = open_into(&anchor->fds, &guard->uprobes.items[i], tid, -1);
    anchor->since = clock_ns(CLOCK_MONOTONIC);
    release_task(guard, tid);
    if (failure)
        anchor_destroy(anchor);
    else
        map_set_pointer(&guard->anchors, (uint32_t)tid, anchor);
    guard->unguarded += failure && failure != ESRCH;
    return !failure;
}

static void take_fork(struct uprobe_guard *guard, const struct task_change *fork)
{
    bool is_process = fork->pid != fork->parent_pid;
    bool anchored = anchor_task(guard, fork->tid, is_process);
    const struct task_anchor *parent = map_get_pointer(&guard->anchors, (uint32_t)fork->parent_tid);
    /* The two could be swapped, and one has gone before both were safe. */
    guard->unguarded += is_process && (!parent || (!anchored && parent->since > fork->time));
}

static int compare_changes(const void *left, const void *right)
{
    const struct task_change *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

static void take_changes(struct uprobe_guard *guard)
{
    AUTO(out_deinit) struct out changes = {0};
    pthread_mutex_lock(&guard->lock);
    VEC_FOREACH (ring, &guard->rings.all) {
        struct record_view view = {
            .base = ring->data, .start = ring->control->data_tail, .mask = ring->size - 1};
        for (uint64_t head = ring_head(ring); view.start < head;) {
            struct perf_event_header header = record_view_header(view);
            if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
                record_view_copy(view, 0, sizeof(struct task_change), &changes);
            guard->unguarded += header.type == PERF_RECORD_LOST;
            view.start += header.size;
        }
        ring_set_tail(ring, view.start);
    }
    struct task_change *all = (void *)changes.data;
    size_t count = changes.length / sizeof *all;
    if (count)
        qsort(all, count, sizeof *all, compare_changes);
    for (size_t i = 0; i < count; i++)
        if (all[i].header.type == PERF_RECORD_FORK)
            take_fork(guard, &all[i]);
        else
            release_task(guard, all[i].tid);
    pthread_mutex_unlock(&guard->lock);
}

static void *watch(void *context)
{
    struct uprobe_guard *guard = context;
    /* It races with the new tasks, and does little. */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    struct pollfd fds[] = {{.fd = guard->stop, .events = POLLIN},
                           {.fd = guard->rings.any_ready, .events = POLLIN}};
    while (!fds[0].revents) {
        poll(fds, COUNT_OF(fds), -1);
        take_changes(guard);
    }
    return NULL;
}

static struct error *start_watching(struct uprobe_guard *guard)
{
    /* Without threads in the target, the rings wake their reader at every record. */
    struct target cpus = {.online_cpus = guard->target->online_cpus};
    struct error *error =
        rings_init(&guard->rings, &cpus, CLOCK_MONOTONIC, (uint64_t)getpagesize());
    if (!error && (guard->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        error = error_errno(errno, "cannot make an eventfd");
    if (!error)
        error = thread_start(&guard->watcher, watch, guard);
    if (error)
        rings_deinit(&guard->rings);
    guard->watches = !error;
    return error;
}

static struct error *watch_thread(struct uprobe_guard *guard, pid_t tid)
{
    if (!guard->watches)
        TRY(start_watching(guard));
    pthread_mutex_lock(&guard->lock);
    anchor_task(guard, tid, false);
    pthread_mutex_unlock(&guard->lock);
    struct perf_event_attr attr = dummy_attr();
    attr.disabled = 0;
    attr.inherit = attr.task = attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    /* What is refused here is refused for the uprobes too, and explained there. */
    VEC_FOREACH (cpu, &guard->target->online_cpus)
        if (open_into(&guard->inherited, &attr, tid, *cpu) == 0)
            TRY(ring_attach(&guard->rings, VEC_LAST(&guard->inherited), *cpu, true));
    return NULL;
}

struct error *uprobe_guard_attach(struct uprobe_guard *guard, pid_t tid)
{
    struct perf_event_attr attr = dummy_attr();
    attr.disabled = attr.inherit = 1;
    attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    if (!guard->watches && open_into(&guard->inherited, &attr, tid, -1) != EINVAL)
        return NULL;
    return error_context(watch_thread(guard, tid), "cannot follow the probes into new processes");
}

void uprobe_guard_destroy(struct uprobe_guard *guard)
{
    if (!guard)
        return;
    if (guard->watches) {
        eventfd_write(guard->stop, 1);
        pthread_join(guard->watcher, NULL);
        rings_deinit(&guard->rings);
    }
    if (guard->unguarded)
        notice("probes may have missed hits for a moment in %zu processes, which came or went too "
               "fast to be followed\nLinux 6.12 and later miss none, and neither does -a",
               guard->unguarded);
    MAP_FOREACH (slot, &guard->anchors)
        anchor_destroy(map_slot_pointer(slot));
    map_deinit(&guard->anchors);
    close_all(&guard->inherited);
    close_at(&guard->stop);
    VEC_FREE(&guard->uprobes);
    free(guard);
}
