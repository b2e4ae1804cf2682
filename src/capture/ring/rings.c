#include "capture/ring/rings.h"

#include "base/file.h"
#include "base/map.h"
#include "capture/kernel_features.h"
#include "event/access.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TRACKING_SIZE = 1 << 20,
    /* Eight stack dumps, which the kernel's usual allowance for a CPU all but holds. */
    SCARCE_SIZE = 512 << 10,
    /* The kernel visits every event of a ring on each wake-up. */
    MOST_THREADS_FOR_PROMPT_WAKE = 256,
};

static uint64_t page_size(void)
{
    return (uint64_t)getpagesize();
}

static void unmap_all(struct rings *rings)
{
    VEC_FOREACH (ring, &rings->all) {
        if (ring->of_copier)
            continue;
        munmap(ring->control, page_size() + ring->size);
        close(ring->fd);
    }
    VEC_FREE(&rings->all);
}

static struct error *add_ring(struct rings *rings, struct ring ring, clockid_t clock,
                              uint64_t wake_at)
{
    struct perf_event_attr attr = dummy_attr();
    attr.use_clockid = attr.watermark = 1;
    attr.clockid = clock;
    attr.wakeup_watermark = (uint32_t)wake_at;
    ring.fd = attr_open(&attr, 0, ring.cpu, -1, 0);
    if (ring.fd < 0)
        return error_new("cannot open a ring: %s", strerror(-ring.fd));
    void *memory =
        mmap(NULL, page_size() + ring.size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    if (memory == MAP_FAILED) {
        int code = errno;
        close(ring.fd);
        return error_errno(code, "cannot map a ring");
    }
    ring.wake_at = wake_at;
    ring.control = memory;
    ring.data = (const uint8_t *)memory + page_size();
    VEC_PUSH(&rings->all, ring);
    return NULL;
}

static struct error *map_all(struct rings *rings, const struct target *target, clockid_t clock)
{
    /* A new mapping is news while its process lives, so its file can be opened. */
    bool prompt = target->threads.count <= MOST_THREADS_FOR_PROMPT_WAKE;
    VEC_FOREACH (cpu, &target->online_cpus)
        TRY(add_ring(rings,
                     (struct ring){.cpu = *cpu, .tracking = true, .size = rings->tracking_size},
                     clock, prompt ? 1 : rings->tracking_size / 8));
    VEC_FOREACH (cpu, &target->cpus)
        TRY(add_ring(rings, (struct ring){.cpu = *cpu, .size = rings->sample_size}, clock,
                     MIN(rings->sample_size / 4, RING_LATEST_WAKE)));
    return NULL;
}

/* What an ordinary user may lock, if no other recorder of theirs runs. */
static uint64_t locked_allowance(const struct target *target)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t each = (uint64_t)file_read_number(0, "/proc/sys/kernel/perf_event_mlock_kb") << 10;
    return each * target->online_cpus.count + MIN(limit.rlim_cur, UINT64_C(1) << 60);
}

static uint64_t locked_need(const struct rings *rings, const struct target *target)
{
    return (rings->tracking_size + page_size()) * target->online_cpus.count +
           (rings->sample_size + page_size()) * target->cpus.count;
}

/* Tracking rings give way first, down to an eighth of the others, or half that to save the last
 * size that holds eight dumps. */
static bool shrink(struct rings *rings)
{
    uint64_t least = rings->sample_size / (rings->sample_size == SCARCE_SIZE ? 16 : 8);
    if (rings->tracking_size > MAX(least, page_size())) {
        rings->tracking_size /= 2;
        return true;
    }
    if (rings->sample_size == page_size())
        return false;
    rings->sample_size /= 2;
    rings->limited = true;
    return true;
}

/* Halving the sample rings frees more than was missing, and the tracking rings get that back. */
static void fit(struct rings *rings, const struct target *target, uint64_t allowance)
{
    while (locked_need(rings, target) > allowance && shrink(rings))
        continue;
    while (rings->tracking_size < TRACKING_SIZE &&
           locked_need(rings, target) + rings->tracking_size * target->online_cpus.count <=
               allowance)
        rings->tracking_size *= 2;
}

static struct error *map_within_limits(struct rings *rings, const struct target *target,
                                       clockid_t clock)
{
    for (bool fitted = false;; fitted = true) {
        struct error *error = map_all(rings, target, clock);
        if (!error || (error->code != EPERM && error->code != ENOMEM))
            return error;
        unmap_all(rings);
        if (!shrink(rings))
            return error_hint(error, "too little memory may be locked; raise 'ulimit -l' or "
                                     "kernel.perf_event_mlock_kb");
        uint64_t allowance = locked_allowance(target);
        if (error->code == EPERM && !fitted && locked_need(rings, target) > allowance)
            fit(rings, target, allowance);
        error_free(error);
    }
}

static struct error *watch_rings(const struct rings *rings, bool tracking_too, int *ready)
{
    *ready = epoll_create1(EPOLL_CLOEXEC);
    VEC_FOREACH (ring, &rings->all)
        if ((tracking_too || !ring->tracking) &&
            (*ready < 0 ||
             epoll_ctl(*ready, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){EPOLLIN}) < 0))
            return error_errno(errno, "cannot watch the rings");
    return NULL;
}

static void index_rings(struct rings *rings)
{
    VEC_FOREACH (ring, &rings->all)
        if (!ring->of_copier)
            map_set_pointer(&rings->by_cpu, key_pair(ring->tracking, (uint32_t)ring->cpu), ring);
}

void rings_add(struct rings *rings, struct ring ring)
{
    VEC_PUSH(&rings->all, ring);
    index_rings(rings);
}

struct error *rings_init(struct rings *rings, const struct target *target, clockid_t clock,
                         uint64_t size)
{
    *rings = (struct rings){.sample_size = page_size(),
                            .tracking_size = TRACKING_SIZE,
                            .any_ready = -1,
                            .samples_ready = -1};
    while (rings->sample_size < size)
        rings->sample_size *= 2;
    raise_descriptor_limit();
    TRY(map_within_limits(rings, target, clock));
    index_rings(rings);
    TRY(watch_rings(rings, true, &rings->any_ready));
    return watch_rings(rings, false, &rings->samples_ready);
}

void rings_deinit(struct rings *rings)
{
    if (!rings->sample_size)
        return;
    close_at(&rings->any_ready);
    close_at(&rings->samples_ready);
    unmap_all(rings);
    map_deinit(&rings->by_cpu);
}

void ring_remove_from_epoll(const struct rings *rings, const struct ring *ring)
{
    epoll_ctl(rings->any_ready, EPOLL_CTL_DEL, ring->fd, NULL);
    epoll_ctl(rings->samples_ready, EPOLL_CTL_DEL, ring->fd, NULL);
}

bool rings_watch(const struct rings *rings, int fd)
{
    return epoll_ctl(rings->any_ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) == 0 &&
           epoll_ctl(rings->samples_ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) == 0;
}

struct error *ring_attach(const struct rings *rings, int fd, int cpu, bool tracking)
{
    const struct ring *ring = map_get_pointer(&rings->by_cpu, key_pair(tracking, (uint32_t)cpu));
    BUG_UNLESS(ring);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0
               ? error_errno(errno, "cannot connect an event to the ring of CPU %d", cpu)
               : NULL;
}
