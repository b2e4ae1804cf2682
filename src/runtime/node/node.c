/* V8 names its code in a perf map, if it is asked to. */
#include "base/file.h"
#include "base/text.h"
#include "runtime/launch.h"
#include "runtime/runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#define MAP_FLAG "--perf-basic-prof"

static bool asks_for_names(const char *text)
{
    return strstr(text, MAP_FLAG) || strstr(text, "--perf-prof") ||
           strstr(text, "--perf_basic_prof") || strstr(text, "--perf_prof");
}

/* Without the second flag, all functions that are not compiled yet are one builtin. */
static void prepare_launch(struct runtime_launch *launch)
{
    const char *given = getenv("NODE_OPTIONS");
    bool is_asked = given && asks_for_names(given);
    for (char **word = launch->options->command; *word; word++)
        is_asked |= asks_for_names(*word);
    if (!launch->may_write_maps || is_asked)
        return;
    AUTO_FREE char *options = xasprintf("%s%s" MAP_FLAG " --interpreted-frames-native-stack",
                                        given ? given : "", given ? " " : "");
    runtime_launch_set(launch, "NODE_OPTIONS", options);
    runtime_launch_wrote_map(launch, &node_runtime, "NODE_OPTIONS=" MAP_FLAG);
}

/* A log that the user asked for, as with --prof, lists code or libraries from its first lines. */
static bool is_only_side_effect(int folder, const char *name)
{
    char start[1 << 16];
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start - 1);
    start[MAX(size, 0)] = '\0';
    return size >= 0 && !strstr(start, "\ncode-creation,") && !strstr(start, "\nshared-library,");
}

/* The flag also makes each isolate open a log, and NODE_OPTIONS cannot say where. */
static void remove_leftovers(const struct leftover_place *place)
{
    AUTO_FREE char *pattern = xasprintf("isolate-0x*-%d-v8.log", place->inner_pid);
    int fd = openat(place->working_folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close_at(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0 && is_only_side_effect(fd, entry->d_name))
            leftover_remove(place, fd, entry->d_name);
    closedir(folder);
}

const struct runtime node_runtime = {
    .name = "Node",
    .files =
        (const char *const[]){"node", "nodejs", "node[0-9]*", "node-[0-9]*", "libnode.so*", NULL},
    .prepare_launch = prepare_launch,
    .remove_leftovers = remove_leftovers,
};
