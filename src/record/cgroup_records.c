#include "record/cgroup_records.h"

#include "capture/ring/ring_record.h"
#include "capture/target.h"

#include <dirent.h>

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

void cgroup_records_add(struct cgroup_records *cgroups, const struct sample *sample,
                        struct out *records)
{
    if (!sample->cgroup || (*map_at(&cgroups->in_file, sample->cgroup))++)
        return;
    if (!map_get(&cgroups->paths, sample->cgroup))
        list_hierarchy(cgroups);
    const char *path = map_get_pointer(&cgroups->paths, sample->cgroup);
    if (path)
        record_put(
            records, PERF_RECORD_CGROUP, 0, &sample->cgroup, sizeof sample->cgroup, path,
            &(struct record_trailer){.pid = sample->pid, .tid = sample->tid, .time = sample->time});
}

void cgroup_records_restart(struct cgroup_records *cgroups)
{
    map_clear(&cgroups->in_file);
}
