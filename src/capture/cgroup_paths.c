#include "capture/cgroup_paths.h"

#include "base/text.h"
#include "capture/target.h"

#include <dirent.h>

void cgroup_paths_deinit(struct cgroup_paths *paths)
{
    map_deinit(&paths->by_id);
    arena_deinit(&paths->arena);
}

/* A cgroup's id is the inode of its directory. */
static void list_hierarchy(struct cgroup_paths *paths)
{
    map_clear(&paths->by_id);
    arena_deinit(&paths->arena);
    paths->arena = (struct arena){0};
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
                map_set_pointer(&paths->by_id, entry->d_ino, *path ? path : "/");
            else if (entry->d_type == DT_DIR && strcmp(entry->d_name, "..") != 0)
                VEC_PUSH(&unlisted, arena_printf(&paths->arena, "%s/%s", path, entry->d_name));
        }
        if (directory)
            closedir(directory);
    }
}

const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id)
{
    if (!map_get(&paths->by_id, id))
        list_hierarchy(paths);
    return map_get_pointer(&paths->by_id, id);
}
