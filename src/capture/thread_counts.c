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
    struct record_view view = record_view_of(record);
    uint64_t id = record_view_word(view, record_header(record).size - sizeof id);
    uint64_t count = record_view_word(view, sizeof(struct perf_event_header) +
                                                offsetof(struct read_body, count));
    if (count)
        *map_at(&counts->reported, id) += count;
}

void thread_counts_put_rest(const struct thread_counts *counts, const struct counter_set *set,
                            uint64_t time, struct out *records)
{
    VEC_FOREACH (counter, &set->counters) {
        struct read_body body = {.thread = counter->thread};
        size_t head = offsetof(struct read_body, count);
        uint64_t id;
        if (!set->attr.inherit_stat || counter->thread.tid < 0 ||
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
