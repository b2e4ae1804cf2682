#include "event/tracefs.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

static const char usual_place[] = "/sys/kernel/tracing";

static bool is_tracefs(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == TRACEFS_MAGIC;
}

static char *find_mount(void)
{
    if (is_tracefs(usual_place))
        return xstrdup(usual_place);
    char *found = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (struct mntent *entry; mounts && !found && (entry = getmntent(mounts));)
        if (text_equals(entry->mnt_type, "tracefs") && is_tracefs(entry->mnt_dir))
            found = xstrdup(entry->mnt_dir);
    if (mounts)
        endmntent(mounts);
    if (!found && is_tracefs("/sys/kernel/debug/tracing/."))
        found = xstrdup("/sys/kernel/debug/tracing");
    if (!found && mount("nodev", usual_place, "tracefs", 0, NULL) == 0)
        found = xstrdup(usual_place);
    return found;
}

static struct error *explain_denial(struct error *error, const char *tracefs)
{
    if (!error || (error->code != EACCES && error->code != EPERM))
        return error;
    return error_hint(error,
                      "tracefs is closed to this user: run as root, or open it to your group with "
                      "'sudo mount -o remount,mode=750,gid=%u %s'",
                      getgid(), tracefs);
}

struct error *tracefs_locate(char **path)
{
    const char *chosen = getenv("SONDE_TRACEFS");
    AUTO_FREE char *found = chosen && *chosen ? xstrdup(chosen) : find_mount();
    if (!found)
        return error_hint(error_new("tracefs is not mounted"),
                          "mount it with 'sudo mount -t tracefs nodev %s'", usual_place);
    AUTO_FREE char *events = xasprintf("%s/events", found);
    if (eaccess(events, R_OK | X_OK) != 0)
        return explain_denial(error_errno(errno, "cannot read %s", events), found);
    *path = STEAL(found);
    return NULL;
}

DEFINE_AUTO(DIR, closedir)

/* Appends PREFIX + NAME for the subdirectories that match. Unlike events, the control files among
 * them (enable, filter) are no directories. */
static void match_directories(const char *path, const char *glob, const char *prefix,
                              struct arena *arena, string_vec *names)
{
    AUTO_PTR(closedir) DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (entry->d_type != DT_REG && entry->d_name[0] != '.' &&
            fnmatch(glob, entry->d_name, FNM_CASEFOLD) == 0)
            VEC_PUSH(names, arena_printf(arena, "%s%s", prefix, entry->d_name));
}

/* Of ftrace's own records, only a few are events. */
static void drop_without_id(const char *tracefs, string_vec *names, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < names->count; i++) {
        uint64_t id;
        AUTO_PTR(error_free) struct error *error = tracepoint_id(tracefs, names->items[i], &id);
        if (!error)
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

struct error *tracepoints_match(const char *tracefs, const char *system_glob, const char *name_glob,
                                struct arena *arena, string_vec *names)
{
    AUTO_VEC string_vec systems = {0};
    match_directories(arena_printf(arena, "%s/events", tracefs), system_glob, "", arena, &systems);
    size_t first = names->count;
    VEC_FOREACH (system, &systems) {
        size_t before = names->count;
        match_directories(arena_printf(arena, "%s/events/%s", tracefs, *system), name_glob,
                          arena_printf(arena, "%s:", *system), arena, names);
        if (text_equals(*system, "ftrace"))
            drop_without_id(tracefs, names, before);
    }
    if (names->count > first)
        qsort((void *)(names->items + first), names->count - first, sizeof(char *),
              compare_strings);
    return NULL;
}

struct error *tracepoint_id(const char *tracefs, const char *name, uint64_t *id)
{
    int system_size = (int)strcspn(name, ":");
    AUTO_FREE char *path = xasprintf("%s/events/%.*s/%s/id", tracefs, system_size, name,
                                     name + system_size + (name[system_size] != 0));
    AUTO_FREE char *text = NULL;
    TRY(explain_denial(file_read(path, &text, NULL), tracefs));
    return parse_u64(text, id) ? NULL : error_new("%s does not hold a number", path);
}

const char *tracepoint_with_id(const char *tracefs, uint64_t id, struct arena *arena)
{
    AUTO_VEC string_vec names = {0};
    error_free(tracepoints_match(tracefs, "*", "*", arena, &names));
    VEC_FOREACH (name, &names) {
        uint64_t found = 0;
        AUTO_PTR(error_free) struct error *error = tracepoint_id(tracefs, *name, &found);
        if (!error && found == id)
            return *name;
    }
    return NULL;
}

bool tracepoint_fires_in_user_space(const char *name, const char *uprobes)
{
    int system_size = (int)strcspn(name, ":");
    AUTO_FREE char *defined = xasprintf(":%.*s/%s ", system_size, name, name + system_size + 1);
    return text_after(name, "syscalls:") || (uprobes && strstr(uprobes, defined));
}
