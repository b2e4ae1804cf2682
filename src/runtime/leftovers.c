#include "runtime/leftovers.h"

#include "base/text.h"
#include "binary/live_process.h"
#include "runtime/runtime.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_FOLDERS = 256 /* that are held open; the others are opened by name at the end */
};

struct map_writer {
    const struct runtime *runtime;
    struct leftover_place place;
    char *working_path; /* if its folder is not held */
};

/* In `family`: its parent's pid in the upper half, and these. */
enum {
    IS_MEMBER = 1,
    WRITER_SHIFT = 1, /* a bit for each of the `maps` that it writes */
};

void leftover_remove(const struct leftover_place *place, int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == place->owner || place->owner == (uid_t)-1) &&
        status.st_mtime >= place->not_before)
        unlinkat(folder, name, 0);
}

void leftovers_begin(struct leftovers *leftovers, pid_t command)
{
    leftovers->began = time(NULL) - 1;
    if (leftovers->maps.count && command)
        *map_at(&leftovers->family, (uint32_t)command) = key_pair((uint32_t)getpid(), IS_MEMBER);
}

/* Many processes share a folder, so each is held once. */
static int hold_folder(struct leftovers *leftovers, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -1;
    uint64_t key = hash_u64(status.st_dev) ^ status.st_ino;
    int held = (int)map_get(&leftovers->folders, key) - 1;
    if (held < 0 && leftovers->folders.count < MOST_FOLDERS &&
        (held = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        *map_at(&leftovers->folders, key) = (uint64_t)held + 1;
    return held;
}

/* One that has gone already is taken to have worked where its nearest living ancestor does. */
static void find_working_folder(struct leftovers *leftovers, int32_t pid, struct map_writer *writer)
{
    for (size_t left = leftovers->family.count + 1; pid && left; left--) {
        AUTO_FREE char *link = xasprintf("/proc/%d/cwd", pid);
        AUTO_CLOSE int fd = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0) {
            writer->place.working_folder = hold_folder(leftovers, fd);
            writer->working_path = writer->place.working_folder < 0 ? realpath(link, NULL) : NULL;
            return;
        }
        pid = (int32_t)(map_get(&leftovers->family, (uint32_t)pid) >> 32);
    }
}

static void add_writer(struct leftovers *leftovers, int32_t pid, const struct runtime *runtime)
{
    AUTO(live_jit_deinit) struct live_jit process;
    bool is_alive = live_jit_init(&process, pid);
    struct map_writer writer = {.runtime = runtime,
                                .place = {.inner_pid = process.inner_pid,
                                          .tmp = hold_folder(leftovers, process.tmp_fd),
                                          .working_folder = -1,
                                          .owner = is_alive ? process.uid : (uid_t)-1,
                                          .not_before = leftovers->began}};
    find_working_folder(leftovers, pid, &writer);
    VEC_PUSH(&leftovers->writers, writer);
}

/* A child that goes on without an exec may open a map of its own. */
static void follow_fork(struct leftovers *leftovers, const struct sideband *record)
{
    uint64_t parent = map_get(&leftovers->family, (uint32_t)record->parent.pid);
    if (!parent) {
        if (map_get(&leftovers->family, (uint32_t)record->pid))
            map_remove(&leftovers->family, (uint32_t)record->pid);
        return;
    }
    *map_at(&leftovers->family, (uint32_t)record->pid) =
        key_pair((uint32_t)record->parent.pid, IS_MEMBER);
    for (size_t i = 0; i < leftovers->maps.count; i++) {
        const struct runtime *runtime = leftovers->maps.items[i].runtime;
        if (!(parent >> (WRITER_SHIFT + i) & 1) || runtime->remove_leftovers)
            continue;
        *map_at(&leftovers->family, (uint32_t)record->pid) |= UINT64_C(1) << (WRITER_SHIFT + i);
        add_writer(leftovers, record->pid, runtime);
    }
}

void leftovers_observe(struct leftovers *leftovers, const struct sideband *record)
{
    if (!leftovers->family.count)
        return;
    if (record->type == PERF_RECORD_FORK && record->pid != record->parent.pid &&
        !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
        follow_fork(leftovers, record);
    uint64_t member = map_get(&leftovers->family, (uint32_t)record->pid);
    if (record->type != PERF_RECORD_MMAP2 || !member)
        return;
    for (size_t i = 0; i < leftovers->maps.count; i++) {
        struct switched_map *map = &leftovers->maps.items[i];
        uint64_t bit = UINT64_C(1) << (WRITER_SHIFT + i);
        if (member & bit || !runtime_has_file(map->runtime, path_basename(record->mmap.path)))
            continue;
        *map_at(&leftovers->family, (uint32_t)record->pid) |= bit;
        add_writer(leftovers, record->pid, map->runtime);
    }
}

/* A version of the runtime may be too old to write one. */
static bool has_written(const struct leftovers *leftovers, const struct runtime *runtime)
{
    VEC_FOREACH (writer, &leftovers->writers) {
        AUTO_FREE char *map = xasprintf("perf-%d.map", writer->place.inner_pid);
        if (writer->runtime == runtime && faccessat(writer->place.tmp, map, F_OK, 0) == 0)
            return true;
    }
    return false;
}

void leftovers_tell(const struct leftovers *leftovers)
{
    VEC_FOREACH (map, &leftovers->maps)
        if (has_written(leftovers, map->runtime))
            notice("%s was run with %s, so that its functions have names%s%s", map->runtime->name,
                   map->how, map->runtime->map_caveat ? "; " : "",
                   map->runtime->map_caveat ? map->runtime->map_caveat : "");
}

void leftovers_deinit(struct leftovers *leftovers)
{
    VEC_FOREACH (writer, &leftovers->writers) {
        struct leftover_place *place = &writer->place;
        AUTO_FREE char *path = writer->working_path;
        AUTO_CLOSE int folder = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
        AUTO_FREE char *map = xasprintf("perf-%d.map", place->inner_pid);
        place->working_folder = path ? folder : place->working_folder;
        leftover_remove(place, place->tmp, map);
        if (writer->runtime->remove_leftovers)
            writer->runtime->remove_leftovers(place);
    }
    MAP_FOREACH (slot, &leftovers->folders)
        close((int)slot->value - 1);
    map_deinit(&leftovers->folders);
    map_deinit(&leftovers->family);
    VEC_FREE(&leftovers->writers);
    VEC_FREE(&leftovers->maps);
}
