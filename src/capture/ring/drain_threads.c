/* A ring of stack dumps holds milliseconds, so it must be drained at once, also when every core is
 * busy. A real-time thread can. An ordinary one may be kept waiting on one CPU while the target
 * fills the ring of another, so then each CPU gets a drainer of its own: wherever the target is
 * given time, a drainer is there to be given some of it. Many CPUs mean small rings,
 * which cannot wait for each other's passes, so there a drainer only fills its ring's relay. */
#include "capture/ring/drain_threads.h"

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
#define HURRIED_TICK_NS (10 * NS_PER_MS)
/* Below any default, and enough for a pass. */
#define SHORT_SLICE_NS (400 * NS_PER_US)

struct cpu_drainer {
    struct drain_threads *threads;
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
    } attr = {.size = sizeof attr,
              .policy = SCHED_OTHER,
              .nice = getpriority(PRIO_PROCESS, 0),
              .runtime = SHORT_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

/* Returns whether there was news. That, and any `mark`, is handed over at once. */
static bool pass(struct drain_threads *threads, const struct live_mark *mark, bool in_charge)
{
    struct drain *drain = threads->drain;
    bool snapshot = mark && mark->snapshot;
    pthread_mutex_lock(&threads->draining);
    if (threads->relays_ready >= 0)
        eventfd_read(threads->relays_ready, &(eventfd_t){0});
    if (in_charge)
        coverage_before_pass(drain->coverage, snapshot);
    bool news = in_charge ? drain_pass_covering(drain, snapshot) : drain_pass(drain);
    if (news || mark)
        drain_publish(threads->drain, mark ? *mark : (struct live_mark){0});
    pthread_mutex_unlock(&threads->draining);
    backlog_wake_reader(threads->drain->backlog);
    return news;
}

static void *drain_cpu(void *argument)
{
    const struct cpu_drainer *cpu_drainer = argument;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(cpu_drainer->ring->cpu, &here);
    sched_setaffinity(0, sizeof here, &here);
    struct pollfd fds[] = {{cpu_drainer->ring->fd, POLLIN},
                           {cpu_drainer->threads->cpu_drainers_stop, POLLIN}};
    while (!fds[1].revents) {
        poll(fds, COUNT_OF(fds), -1);
        struct relay *relay = cpu_drainer->ring->relay;
        if (relay && relay_fill(relay))
            eventfd_write(cpu_drainer->threads->relays_ready, 1);
        /* The kernel wakes us by what it wrote, which another CPU's pass may have taken. */
        if (!relay && ring_wants_draining(cpu_drainer->ring))
            pass(cpu_drainer->threads, NULL, false);
    }
    return NULL;
}

static void start_cpu_drainers(struct drain_threads *threads)
{
    const struct rings *rings = threads->drain->rings;
    threads->cpu_drainers_stop = eventfd(0, EFD_CLOEXEC);
    threads->relays_ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!rings_watch(rings, threads->relays_ready) || !drain_insert_relays(threads->drain))
        close_at(&threads->relays_ready);
    VEC_RESERVE(&threads->cpu_drainers, rings->all.count);
    VEC_FOREACH (ring, &rings->all) {
        if (ring->tracking || threads->cpu_drainers_stop < 0)
            continue;
        struct cpu_drainer *cpu_drainer = &threads->cpu_drainers.items[threads->cpu_drainers.count];
        *cpu_drainer = (struct cpu_drainer){.threads = threads, .ring = ring};
        AUTO_PTR(error_free)
        struct error *error = thread_start(&cpu_drainer->thread, drain_cpu, cpu_drainer);
        if (error)
            break; /* the remaining rings stay with this thread */
        threads->cpu_drainers.count++;
        ring_remove_from_epoll(rings, ring);
    }
}

static void stop_cpu_drainers(struct drain_threads *threads)
{
    if (threads->cpu_drainers.count)
        eventfd_write(threads->cpu_drainers_stop, 1);
    VEC_FOREACH (cpu_drainer, &threads->cpu_drainers)
        pthread_join(cpu_drainer->thread, NULL);
    VEC_FREE(&threads->cpu_drainers);
    close_at(&threads->cpu_drainers_stop);
    close_at(&threads->relays_ready);
    threads->cpu_drainers_stop = -1;
}

static void drain_until_the_end(struct drain_threads *threads)
{
    struct drain *drain = threads->drain;
    /* The first passes come early, to find holes in stacks before many samples meet them. */
    uint64_t interval = NS_PER_MS, next_tick = clock_ns(CLOCK_MONOTONIC) + interval;
    for (bool news = false; !threads->stopping;) {
        uint64_t deadline = news ? clock_ns(CLOCK_MONOTONIC) + NEWS_INTERVAL_NS : next_tick;
        enum run_control_event event = run_control_wait(
            threads->run_control, news ? drain->rings->samples_ready : drain->rings->any_ready,
            deadline);
        if (event == RUN_ENDED)
            break;
        struct live_mark mark = {.time = clock_ns(drain->clock),
                                 .on = run_control_is_enabled(threads->run_control),
                                 .snapshot = event == RUN_SNAPSHOT};
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        bool marked = now >= next_tick || event == RUN_SNAPSHOT || event == RUN_SWITCHED;
        news = pass(threads, marked ? &mark : NULL, true);
        if (now >= next_tick) {
            bool hurried = atomic_exchange(&drain->hurried, false);
            interval = hurried ? NS_PER_MS : MIN(interval * 2, threads->tick_ns);
            next_tick = now + interval;
        }
        if (now < threads->hurries_until)
            next_tick = MIN(next_tick, now + HURRIED_TICK_NS);
    }
    struct live_mark mark = {.time = clock_ns(drain->clock)};
    counters_switch(threads->counters, NULL, false);
    stop_cpu_drainers(threads);
    drain_pass_covering(drain, true);
    drain_finish(drain);
    drain_publish(drain, mark);
}

/* The thread starts the events itself, so that it is running by the time the rings fill. */
static void *run(void *argument)
{
    struct drain_threads *threads = argument;
    if (!become_realtime(threads->realtime_priority)) {
        shorten_slice();
        if (threads->fills_fast)
            start_cpu_drainers(threads);
    }
    pass(threads,
         &(struct live_mark){.time = clock_ns(threads->drain->clock),
                             .on = !run_control_starts_disabled(threads->run_control)},
         true);
    struct error *error =
        run_control_begin(threads->run_control, threads->workload, threads->counters);
    threads->begin_error = error;
    sem_post(&threads->begun);
    if (error)
        stop_cpu_drainers(threads);
    else
        drain_until_the_end(threads);
    backlog_close(threads->drain->backlog);
    return NULL;
}

struct error *drain_threads_start(struct drain_threads *threads)
{
    threads->cpu_drainers_stop = threads->relays_ready = -1;
    pthread_mutex_init(&threads->draining, NULL);
    sem_init(&threads->begun, 0, 0);
    TRY(thread_start(&threads->thread, run, threads));
    threads->running = true;
    TEMP_FAILURE_RETRY(sem_wait(&threads->begun));
    return STEAL(threads->begin_error);
}

void drain_threads_stop(struct drain_threads *threads)
{
    threads->stopping = true;
}

void drain_threads_join(struct drain_threads *threads)
{
    drain_threads_stop(threads);
    if (threads->running)
        pthread_join(threads->thread, NULL);
    threads->running = false;
}
