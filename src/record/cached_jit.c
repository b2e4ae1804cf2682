#include "record/cached_jit.h"

#include "base/clock.h"
#include "binary/cache/cache.h"

void cached_jit_init(struct cached_jit *jit, int pid)
{
    *jit = (struct cached_jit){.map_fd = -1, .dump_fd = -1};
    jit->seen_alive = live_jit_init(&jit->process, pid);
}

void cached_jit_deinit(struct cached_jit *jit)
{
    cached_jit_close(jit);
    VEC_FREE(&jit->growth);
}

void cached_jit_close(struct cached_jit *jit)
{
    live_jit_deinit(&jit->process);
    close_at(&jit->map_fd);
    close_at(&jit->dump_fd);
}

void cached_jit_reopen(struct cached_jit *jit)
{
    struct live_jit first = jit->process;
    live_jit_init(&jit->process, first.pid);
    jit->process.uid = first.uid;
    jit->process.started = first.started;
    jit->process.inner_pid = first.inner_pid;
}

void cached_jit_time_map(struct cached_jit *jit)
{
    struct stat status;
    if (jit->map_fd < 0 || fstat(jit->map_fd, &status) != 0)
        return;
    uint64_t size = (uint64_t)status.st_size, now = clock_ns(CLOCK_MONOTONIC);
    if (jit->growth.count &&
        (status.st_ino != jit->map_inode || size < VEC_LAST(&jit->growth).size))
        jit->growth.count = 0; /* it was written anew */
    jit->map_inode = status.st_ino;
    if (size > (jit->growth.count ? VEC_LAST(&jit->growth).size : 0)) {
        /* The time of the last write is closer than that of this look. */
        uint64_t written =
            (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
        uint64_t today = clock_ns(CLOCK_REALTIME);
        uint64_t age = MIN(today - MIN(written, today), now - jit->timed_at - 1);
        VEC_PUSH(&jit->growth, (struct map_growth){size, now - age});
    }
    jit->timed_at = now;
}

static void replace(int *held, int fd)
{
    if (fd >= 0) {
        close_at(held);
        *held = fd;
    }
}

void cached_jit_open_map(struct cached_jit *jit)
{
    replace(&jit->map_fd, live_jit_open_map(&jit->process));
}

void cached_jit_open_dump(struct cached_jit *jit, const char *path)
{
    replace(&jit->dump_fd, live_jit_open_dump(&jit->process, path));
}

struct error *cached_jit_store(const struct cached_jit *jit, struct build_id *id)
{
    static const char *const names[] = {CACHE_PERF_MAP, CACHE_JITDUMP};
    const int fds[] = {jit->map_fd, jit->dump_fd};
    /* The files only grow, so this tells their contents apart without reading them. */
    uint64_t identity[COUNT_OF(fds)][5] = {0};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        struct stat status;
        if (fds[i] >= 0 && fstat(fds[i], &status) == 0)
            memcpy(identity[i],
                   (uint64_t[]){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                (uint64_t)status.st_mtime, (uint64_t)status.st_mtim.tv_nsec},
                   sizeof identity[i]);
    }
    struct build_id made = build_id_of_contents(identity, sizeof identity);
    AUTO_FREE char *origin = xasprintf("/tmp/perf-%d.map", jit->process.pid);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] < 0 || identity[i][2] > cache_size_cap())
            continue;
        TRY(cache_copy(&made, origin, names[i], fds[i]));
        *id = made;
    }
    return NULL;
}
