#include "capture/thread_counts.h"

#include "capture/ring/ring_record.h"
#include "event/access.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct read_body {
    struct target_thread thread;
    uint64_t count;
    uint64_t rest[4]; /* as the read_format says: two times, the id and the losses */
};

void thread_counts_deinit(struct thread_counts *counts)
{
    VEC_FOREACH (fd, &counts->anchors)
        close(*fd);
    VEC_FREE(&counts->anchors);
    map_deinit(&counts->reported);
    map_deinit(&counts->unreported);
}

/* At a switch between a thread and a child that inherited all its events, the kernel swaps the two
 * sets of them. A child that exits with the originals is never reported. One event that is not
 * inherited prevents the swap. */
struct error *thread_counts_attach(struct thread_counts *counts, const struct counter_set *set)
{
    const struct counter *counter = &VEC_LAST(&set->counters);
    pid_t tid = counter->thread.tid;
    if (!set->attr.inherit_stat || !set->attr.inherit || tid < 0 ||
        (set->counters.count > 1 && counter[-1].thread.tid == tid))
        return NULL;
    counts->follows_forks = true;
    struct event_attr attr = set->full_attr;
    attr.base.inherit = attr.base.inherit_thread = attr.base.enable_on_exec = 0;
    attr.base.disabled = 1;
    int fd;
    do
        fd = attr_open(&attr.base, tid, counter->cpu, -1, 0);
    while (fd == -EMFILE && raise_descriptor_limit());
    if (fd >= 0)
        VEC_PUSH(&counts->anchors, fd);
    return fd == -EMFILE ? open_failure_explain(set->name, &attr.base, tid, EMFILE) : NULL;
}

void thread_counts_observe(struct thread_counts *counts, const void *record)
{
    uint32_t type = record_header(record).type;
    if (type == PERF_RECORD_FORK && counts->follows_forks) {
        const struct task_record *fork = record;
        uint64_t ancestor = map_get(&counts->unreported, (uint32_t)fork->parent_tid);
        /* A parent outside our pid namespace has the tid 0. */
        if (ancestor || fork->parent_tid > 0)
            *map_at(&counts->unreported, (uint32_t)fork->tid) =
                ancestor ? ancestor : (uint32_t)fork->parent_tid;
    }
    if (type != PERF_RECORD_READ)
        return;
    const struct read_body *body = (const void *)((const struct perf_event_header *)record + 1);
    if (map_get(&counts->unreported, (uint32_t)body->thread.tid))
        map_remove(&counts->unreported, (uint32_t)body->thread.tid);
    struct record_view view = record_view_of(record);
    uint64_t id = record_view_word(view, record_header(record).size - sizeof id);
    if (body->count)
        *map_at(&counts->reported, id) += body->count;
}

void thread_counts_put_rest(const struct thread_counts *counts, const struct counter_set *set,
                            uint64_t time, struct out *records)
{
    if (!set->attr.inherit_stat)
        return;
    AUTO(map_deinit) struct map mixed = {0};
    MAP_FOREACH (slot, &counts->unreported)
        *map_at(&mixed, slot->value) = true;
    VEC_FOREACH (counter, &set->counters) {
        struct read_body body = {.thread = counter->thread};
        size_t head = offsetof(struct read_body, count);
        uint64_t id;
        if (counter->thread.tid < 0 ||
            (set->attr.inherit && map_get(&mixed, (uint32_t)counter->thread.tid)) ||
            ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) < 0)
            continue;
        ssize_t size = read(counter->fd, (char *)&body + head, sizeof body - head);
        if (size <= 0)
            continue;
        body.count -= MIN(body.count, map_get(&counts->reported, id));
        record_put(records, PERF_RECORD_READ, 0, &body, head + (size_t)size, NULL,
                   &(struct record_trailer){.pid = counter->thread.pid,
                                            .tid = counter->thread.tid,
                                            .time = time,
                                            .cpu = (uint32_t)counter->cpu,
                                            .id = set->first_id});
    }
}
