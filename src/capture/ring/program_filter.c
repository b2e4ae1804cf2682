#include "capture/ring/program_filter.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/sideband.h"

#include <unistd.h>

/* With links resolved, as in the kernel's records. */
static char *find_program(const char *name)
{
    AUTO(arena_deinit) struct arena arena = {0};
    const char *path = file_find_program(name, &arena);
    return realpath(path ? path : name, NULL);
}

struct error *program_filter_init(struct program_filter *filter, const struct counters *counters,
                                  const char *command)
{
    *filter = (struct program_filter){0};
    VEC_FOREACH (set, &counters->sets) {
        const char *name = set->event->process;
        /* With -p, the target is the program already. */
        if (name && !*name && counters->target->kind != TARGET_TASKS && !command)
            return error_usage("'%s' names no program; give .process a path, or a command to run",
                               set->name);
        if (name && !*name)
            name = counters->target->kind == TARGET_CPUS ? command : NULL;
        VEC_PUSH(&filter->paths, name ? find_program(name) : NULL);
        if (name && !VEC_LAST(&filter->paths))
            return error_new("cannot find '%s', the program of '%s'", name, set->name);
        filter->active |= name != NULL;
    }
    return NULL;
}

void program_filter_deinit(struct program_filter *filter)
{
    VEC_FOREACH (path, &filter->paths)
        free(*path);
    VEC_FREE(&filter->paths);
    map_deinit(&filter->running);
}

static uint64_t key(size_t set_index, pid_t pid)
{
    return key_pair((uint32_t)set_index, (uint32_t)pid);
}

void program_filter_observe(struct program_filter *filter, const struct recording *recording,
                            const void *record)
{
    struct sideband news;
    AUTO_PTR(error_free) struct error *error = sideband_decode(recording, record, 0, &news);
    for (size_t i = 0; !error && i < filter->paths.count; i++) {
        const char *path = filter->paths.items[i];
        bool forked = news.type == PERF_RECORD_FORK && news.pid != news.parent.pid &&
                      !(news.misc & PERF_RECORD_MISC_FORK_EXEC);
        if (!path)
            continue;
        if ((news.type == PERF_RECORD_MMAP2 && text_equals(news.mmap.path, path)) ||
            (forked && map_get(&filter->running, key(i, news.parent.pid))))
            *map_at(&filter->running, key(i, news.pid)) = 1;
        else if (forked ||
                 (news.type == PERF_RECORD_COMM && news.misc & PERF_RECORD_MISC_COMM_EXEC))
            map_remove(&filter->running, key(i, news.pid));
    }
}

bool program_filter_passes(const struct program_filter *filter, size_t set_index, pid_t pid)
{
    return !filter->paths.items[set_index] || map_get(&filter->running, key(set_index, pid));
}
