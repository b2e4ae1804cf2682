#include "record/cgroup_records.h"

#include "base/file.h"
#include "capture/ring/ring_record.h"
#include "capture/target.h"

#include <dirent.h>
#include <sys/stat.h>

void cgroup_records_deinit(struct cgroup_records *cgroups)
{
    map_deinit(&cgroups->in_file);
    map_deinit(&cgroups->paths);
    arena_deinit(&cgroups->arena);
}

/* A cgroup's id is the inode of its directory. */
static void list_hierarchy(struct cgroup_records *cgroups)
{
    map_clear(&cgroups->paths);
    arena_deinit(&cgroups->arena);
    cgroups->arena = (struct arena){0};
    AUTO_FREE char *root = cgroup_root();
    AUTO_VEC string_vec unlisted = {0};
    if (root)
        VEC_PUSH(&unlisted, "");
    while (unlisted.count) {
        const char *path = unlisted.items[--unlisted.count];
        AUTO_FREE char *whole = xasprintf("%s%s", root, path);
        DIR *directory = opendir(whole);
        for (const struct dirent *entry; directory && (entry = readdir(directory));) {
            if (strcmp(entry->d_name, ".") == 0)
                map_set_pointer(&cgroups->paths, entry->d_ino, *path ? path : "/");
            else if (entry->d_type == DT_DIR && strcmp(entry->d_name, "..") != 0)
                VEC_PUSH(&unlisted, arena_printf(&cgroups->arena, "%s/%s", path, entry->d_name));
        }
        if (directory)
            closedir(directory);
    }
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
    if (!map_get(&cgroups->paths, id))
        list_hierarchy(cgroups);
    const char *path = map_get_pointer(&cgroups->paths, id);
    if (path)
        record_put(
            records, PERF_RECORD_CGROUP, 0, &id, sizeof id, path,
            &(struct record_trailer){.pid = sample->pid, .tid = sample->tid, .time = sample->time});
}

void cgroup_records_restart(struct cgroup_records *cgroups)
{
    map_clear(&cgroups->in_file);
}
