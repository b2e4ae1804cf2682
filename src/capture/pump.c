/* A ring of stack dumps holds milliseconds, so it must be drained at once, also when every core is
 * busy. A real-time thread can. An ordinary one may be kept waiting on one CPU while the target
 * fills the ring of another, so then each CPU gets a tender of its own: wherever the target is
 * given time, a tender is there to be given some of it. */
#include "capture/pump.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After news of tasks or mappings, more of it waits this long, so a busy build wakes us less. */
#define NEWS_INTERVAL_NS NS_PER_MS
/* Below any default, and enough for a pass. */
#define SHORT_SLICE_NS (400 * NS_PER_US)

struct tender {
    struct pump *pump;
    const struct ring *ring;
    pthread_t thread;
};

static bool become_realtime(int priority)
{
    if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                           &(struct sched_param){MAX(priority, 1)}) == 0)
        return true;
    if (priority)
        notice("cannot take real-time priority %d: %s", priority, strerror(errno));
    return false;
}

/* Since Linux 6.12 anyone may ask for a short slice, which wins wake-ups. New threads inherit it.
 */
static void shorten_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {sizeof attr, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
              .runtime = SHORT_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

/* Returns whether there was news. That, and any `mark`, is handed over at once. */
static bool pass(struct pump *pump, const struct live_mark *mark)
{
    pthread_mutex_lock(&pump->draining);
    bool news = drain_pass(pump->drain);
    if (news || mark)
        drain_publish(pump->drain, mark ? *mark : (struct live_mark){0});
    pthread_mutex_unlock(&pump->draining);
    backlog_announce(pump->drain->backlog);
    return news;
}

static void *tend(void *argument)
{
    const struct tender *tender = argument;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(tender->ring->cpu, &here);
    sched_setaffinity(0, sizeof here, &here);
    struct pollfd fds[] = {{tender->ring->fd, POLLIN}, {tender->pump->tenders_stop, POLLIN}};
    while (!fds[1].revents) {
        poll(fds, COUNT_OF(fds), -1);
        /* The kernel wakes us by what it wrote, which another CPU's pass may have taken. */
        if (ring_wants_draining(tender->ring))
            pass(tender->pump, NULL);
    }
    return NULL;
}

static void start_tenders(struct pump *pump)
{
    const struct rings *rings = pump->drain->rings;
    pump->tenders_stop = eventfd(0, EFD_CLOEXEC);
    VEC_RESERVE(&pump->tenders, rings->all.count);
    VEC_FOREACH (ring, &rings->all) {
        if (ring->tracking || pump->tenders_stop < 0)
            continue;
        struct tender *tender = &pump->tenders.items[pump->tenders.count];
        *tender = (struct tender){pump, ring};
        AUTO_PTR(error_free) struct error *error = thread_start(&tender->thread, tend, tender);
        if (error)
            break; /* the remaining rings stay with this thread */
        pump->tenders.count++;
        ring_watch_apart(rings, ring);
    }
}

static void stop_tenders(struct pump *pump)
{
    if (pump->tenders.count)
        eventfd_write(pump->tenders_stop, 1);
    VEC_FOREACH (tender, &pump->tenders)
        pthread_join(tender->thread, NULL);
    VEC_FREE(&pump->tenders);
    close_at(&pump->tenders_stop);
    pump->tenders_stop = -1;
}

static void drain_until_the_end(struct pump *pump)
{
    struct drain *drain = pump->drain;
    /* The first passes come early, to find holes in stacks before many samples meet them. */
    uint64_t interval = NS_PER_MS, next_tick = clock_ns(CLOCK_MONOTONIC) + interval;
    for (bool news = false; !pump->stopping;) {
        uint64_t deadline = news ? clock_ns(CLOCK_MONOTONIC) + NEWS_INTERVAL_NS : next_tick;
        enum watch_event event = watch_wait(
            pump->watch, news ? drain->rings->samples_ready : drain->rings->any_ready, deadline);
        if (event == WATCH_ENDED)
            break;
        struct live_mark mark = {clock_ns(drain->clock), watch_is_on(pump->watch),
                                 event == WATCH_SNAPSHOT};
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        bool marked = now >= next_tick || event == WATCH_SNAPSHOT || event == WATCH_SWITCHED;
        news = pass(pump, marked ? &mark : NULL);
        if (now >= next_tick) {
            interval = MIN(interval * 2, pump->tick_ns);
            next_tick = now + interval;
        }
    }
    struct live_mark mark = {clock_ns(drain->clock)};
    counters_switch(pump->counters, NULL, false);
    stop_tenders(pump);
    drain_pass(drain);
    drain_settle(drain);
    drain_publish(drain, mark);
}

/* The thread starts the events itself, so that it is running by the time the rings fill. */
static void *run(void *argument)
{
    struct pump *pump = argument;
    if (!become_realtime(pump->realtime_priority)) {
        shorten_slice();
        if (pump->fills_fast)
            start_tenders(pump);
    }
    pass(pump, &(struct live_mark){clock_ns(pump->drain->clock), !watch_starts_off(pump->watch)});
    struct error *error = watch_begin(pump->watch, pump->launch, pump->counters);
    pump->begin_error = error;
    sem_post(&pump->begun);
    if (error)
        stop_tenders(pump);
    else
        drain_until_the_end(pump);
    backlog_close(pump->drain->backlog);
    return NULL;
}

struct error *pump_start(struct pump *pump)
{
    pump->tenders_stop = -1;
    pthread_mutex_init(&pump->draining, NULL);
    sem_init(&pump->begun, 0, 0);
    TRY(thread_start(&pump->thread, run, pump));
    pump->running = true;
    TEMP_FAILURE_RETRY(sem_wait(&pump->begun));
    return STEAL(pump->begin_error);
}

void pump_stop(struct pump *pump)
{
    pump->stopping = true;
}

void pump_join(struct pump *pump)
{
    pump_stop(pump);
    if (pump->running)
        pthread_join(pump->thread, NULL);
    pump->running = false;
}
