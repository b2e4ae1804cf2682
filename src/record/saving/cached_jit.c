#include "record/saving/cached_jit.h"

#include "base/clock.h"
#include "binary/cache/cache.h"
#include "binary/jit/jit_table.h"

#include <unistd.h>

enum {
    LARGEST_LOG = 4 << 20,
    LEAST_COMPACTED = 64 << 10,
    TAIL_SIZE = 256, /* by which a map that was written anew is told */
};

void cached_jit_init(struct cached_jit *jit, int pid)
{
    *jit = (struct cached_jit){.map_fd = -1, .dump_fd = -1};
    jit->seen_alive = live_jit_init(&jit->process, pid);
}

void cached_jit_deinit(struct cached_jit *jit)
{
    cached_jit_close(jit);
    cached_jit_drop_log(jit);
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
    jit->process.clock_offset = first.clock_offset;
}

static bool continues_log(const struct cached_jit *jit, uint64_t size)
{
    char tail[TAIL_SIZE];
    size_t length = jit->is_large ? 0 : MIN(jit->map_size, sizeof tail);
    return size >= jit->map_size &&
           (!length ||
            (pread(jit->map_fd, tail, length, (off_t)(jit->map_size - length)) == (ssize_t)length &&
             memcmp(tail, jit->log.data + jit->log.length - length, length) == 0));
}

/* Returns how much there now is, in the log or else in the file. */
static uint64_t follow_map(struct cached_jit *jit, uint64_t size)
{
    if (!continues_log(jit, size)) {
        jit->was_rewritten = true;
        jit->kept_source = jit->is_large ? 0 : jit->kept_source;
        jit->map_size = 0;
        out_char(&jit->log, '\n');
    }
    uint64_t more = size - jit->map_size;
    jit->is_large |= !jit->was_compacted && jit->log.length + more > LARGEST_LOG;
    if (jit->is_large) {
        if (jit->log.length)
            cached_jit_drop_log(jit);
        jit->growth.count = jit->was_rewritten ? 0 : jit->growth.count;
        jit->was_rewritten = false;
        return jit->map_size = size;
    }
    ssize_t got = pread(jit->map_fd, out_reserve(&jit->log, more + 1), more, (off_t)jit->map_size);
    jit->map_size += (size_t)MAX(got, 0);
    return jit->log.length += (size_t)MAX(got, 0);
}

void cached_jit_time_map(struct cached_jit *jit)
{
    struct stat status;
    if (jit->map_fd < 0 || fstat(jit->map_fd, &status) != 0)
        return;
    uint64_t now = clock_ns(CLOCK_MONOTONIC), size = (uint64_t)status.st_size;
    uint64_t written =
        (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
    if (size != jit->map_size || written != jit->map_written) {
        /* The time of the last write is closer than that of this look. */
        uint64_t today = clock_ns(CLOCK_REALTIME);
        uint64_t age = MIN(today - MIN(written, today), now - jit->timed_at - 1);
        uint64_t held = follow_map(jit, size);
        if (held > (jit->growth.count ? VEC_LAST(&jit->growth).size : 0))
            VEC_PUSH(&jit->growth, (struct map_growth){held, now - age});
    }
    jit->map_written = written;
    jit->timed_at = now;
}

/* The lines of the first step have one time, so of those for an address only the last counts.
 * Earlier files keep the cache entry that they know, and the compacted log begins a new one. */
static void compact_log(struct cached_jit *jit, const char *text, size_t size)
{
    jit->old_size = jit->growth.items[0].size;
    const char *end = memrchr(text, '\n', MIN(jit->old_size, size - TAIL_SIZE));
    size_t cut = end ? (size_t)(end + 1 - text) : 0;
    AUTO(out_deinit) struct out log = {0};
    jit_map_compact(text, cut, &log);
    if (log.length >= cut / 2)
        return;
    VEC_FOREACH (step, &jit->growth)
        step->size = step->size - cut + log.length;
    out_bytes(&log, text + cut, size - cut);
    cached_jit_drop_log(jit);
    out_move(&jit->log, &log);
    jit->old_size = jit->growth.items[0].size;
    jit->is_large = false;
    jit->was_rewritten = jit->was_compacted = true;
}

static void compact_if_doubled(struct cached_jit *jit)
{
    if (!jit->kept_sizes[0] || !jit->growth.count ||
        jit->growth.items[0].size < 2 * jit->old_size + LEAST_COMPACTED)
        return;
    if (!jit->is_large) {
        compact_log(jit, jit->log.data, jit->log.length);
        return;
    }
    AUTO_FREE char *text = xmalloc(jit->map_size);
    if (pread(jit->map_fd, text, jit->map_size, 0) == (ssize_t)jit->map_size)
        compact_log(jit, text, jit->map_size);
}

void cached_jit_forget_growth(struct cached_jit *jit)
{
    size_t merged = MIN(jit->old_growth, jit->growth.count);
    if (merged > 1)
        VEC_DROP_FIRST(&jit->growth, merged - 1);
    jit->old_growth = jit->growth.count;
    compact_if_doubled(jit);
}

void cached_jit_drop_log(struct cached_jit *jit)
{
    jit->kept_source = 0;
    out_deinit(&jit->log);
    jit->log = (struct out){0};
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

struct error *cached_jit_store(struct cached_jit *jit, uint64_t *added)
{
    static const char *const names[JIT_FILE_COUNT] = {CACHE_PERF_MAP, CACHE_JITDUMP};
    const int fds[JIT_FILE_COUNT] = {jit->map_fd, jit->dump_fd};
    uint64_t inodes[JIT_FILE_COUNT][2] = {0}, sizes[JIT_FILE_COUNT] = {0};
    bool has_shrunk = false;
    for (size_t i = 0; i < JIT_FILE_COUNT; i++) {
        struct stat status;
        if (fds[i] == jit->map_fd && jit->log.length) {
            sizes[i] = jit->log.length;
        } else if (fds[i] >= 0 && fstat(fds[i], &status) == 0) {
            memcpy(inodes[i], (uint64_t[]){status.st_dev, status.st_ino}, sizeof inodes[i]);
            sizes[i] = (uint64_t)status.st_size;
        }
        sizes[i] = sizes[i] > cache_size_cap() ? 0 : sizes[i];
        has_shrunk |= sizes[i] < jit->kept_sizes[i];
    }
    uint64_t source = hash_bytes(inodes, sizeof inodes) | 1;
    struct build_id id = jit->kept;
    bool is_new = source != jit->kept_source || has_shrunk;
    if (is_new) {
        uint64_t unique[2];
        arc4random_buf(unique, sizeof unique);
        id = build_id_of_contents(unique, sizeof unique);
    }
    AUTO_FREE char *origin = xasprintf("/tmp/perf-%d.map", jit->process.pid);
    for (size_t i = 0; i < JIT_FILE_COUNT; i++) {
        if (!sizes[i] || (!is_new && cache_holds(&id, names[i], sizes[i])))
            continue;
        if (fds[i] == jit->map_fd && jit->log.length)
            TRY(cache_extend(&id, origin, names[i], jit->log.data, jit->log.length));
        else
            TRY(cache_extend_copy(&id, origin, names[i], fds[i]));
        *added += sizes[i] - (is_new ? 0 : jit->kept_sizes[i]);
    }
    jit->kept = sizes[0] || sizes[1] ? id : (struct build_id){0};
    jit->kept_source = jit->kept.size ? source : 0;
    memcpy(jit->kept_sizes, sizes, sizeof sizes);
    return NULL;
}
