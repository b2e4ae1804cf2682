#include "record/cgroup_records.h"

#include "base/file.h"
#include "capture/ring/ring_record.h"
#include "capture/target.h"

#include <sys/stat.h>

void cgroup_records_deinit(struct cgroup_records *cgroups)
{
    map_deinit(&cgroups->in_file);
    cgroup_paths_deinit(&cgroups->paths);
}

static uint64_t read_cgroup(pid_t tid)
{
    AUTO_FREE char *list = file_read_trimmed("/proc/%d/cgroup", tid);
    AUTO_FREE char *root = cgroup_root();
    if (!list || !root)
        return 0;
    const char *line = strstr(list, "perf_event");
    if (!line)
        line = strstr(list, "0::/");
    const char *name = line ? strchr(line, '/') : NULL;
    if (!name)
        return 0;
    AUTO_FREE char *path = xasprintf("%s%.*s", root, (int)strcspn(name, "\n"), name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

uint64_t cgroup_records_find(struct cgroup_records *cgroups, const struct sample *sample)
{
    struct thread_cgroup *latest =
        &cgroups->latest[(uint32_t)sample->tid % CGROUP_REMEMBERED_THREADS];
    if (sample->cgroup)
        *latest = (struct thread_cgroup){sample->tid, sample->cgroup};
    else if (latest->tid != sample->tid)
        *latest = (struct thread_cgroup){sample->tid, read_cgroup(sample->tid)};
    return latest->id;
}

void cgroup_records_add(struct cgroup_records *cgroups, uint64_t id, const struct sample *sample,
                        struct out *records)
{
    if (!id || (*map_at(&cgroups->in_file, id))++)
        return;
    const char *path = cgroup_paths_find(&cgroups->paths, id);
    if (path)
        record_put(
            records, PERF_RECORD_CGROUP, 0, &id, sizeof id, path,
            &(struct record_trailer){.pid = sample->pid, .tid = sample->tid, .time = sample->time});
}

void cgroup_records_restart(struct cgroup_records *cgroups)
{
    map_clear(&cgroups->in_file);
}
