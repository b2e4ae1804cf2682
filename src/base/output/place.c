#include "base/output/place.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40 /* as in the kernel */
};

struct path_walk {
    const char *asked;
    bool names_only;
    int links;
};

static bool id_behind_sudo(const char *variable, uint32_t *id)
{
    const char *text = geteuid() ? NULL : getenv(variable);
    uint64_t number;
    if (!text || !parse_u64(text, &number) || number >= UINT32_MAX)
        return false;
    *id = (uint32_t)number;
    return true;
}

bool output_trusts_owner(const struct stat *status)
{
    /* In a user namespace, root's files have another number. */
    struct stat root;
    if (!status->st_uid || status->st_uid == geteuid() ||
        (stat("/", &root) == 0 && status->st_uid == root.st_uid))
        return true;
    uint32_t uid;
    return id_behind_sudo("SUDO_UID", &uid) && uid == status->st_uid;
}

bool output_is_for_sudo_user(int folder, uid_t *uid, gid_t *gid)
{
    struct stat status;
    if (!id_behind_sudo("SUDO_GID", gid))
        *gid = (gid_t)-1;
    return id_behind_sudo("SUDO_UID", uid) && fstatat(folder, ".", &status, 0) == 0 &&
           (status.st_uid == *uid || status.st_mode & S_IWOTH);
}

struct error *output_refuse_owner(const char *path, const struct stat *status)
{
    return error_new("will not write through %s: it is a %s of another user (uid %u)\n"
                     "remove it, or name another file",
                     path, S_ISLNK(status->st_mode) ? "symbolic link" : "FIFO", status->st_uid);
}

static enum output_content content_by_name(const char *name)
{
    static const char sources[] =
        "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|c++|h++|inc|inl|ipp|tcc|cu|cuh|m|mm|s|asm|y|l|rs|go|zig|d|"
        "nim|swift|f|f77|f90|f95|f03|f08|adb|ads|pas|ml|mli|hs|java|kt|scala|cs|js|mjs|cjs|ts|py|"
        "pyx|rb|php|lua|pl|jl|erl|ex|scm|lisp)";
    if (fnmatch("perf-+([0-9]).map", name, FNM_EXTMATCH) == 0)
        return CONTENT_JIT_FILE;
    return fnmatch(sources, name, FNM_EXTMATCH | FNM_CASEFOLD) ? CONTENT_OTHER : CONTENT_SOURCE;
}

enum output_content output_content(int folder, const char *name, bool follow)
{
    static const struct {
        const char *start;
        enum output_content content;
    } signatures[] = {
        {"\177ELF", CONTENT_PROGRAM},    {"#!", CONTENT_PROGRAM},
        {"PERFILE2", CONTENT_RECORDING}, {"2ELIFREP", CONTENT_RECORDING},
        {"PERFFILE", CONTENT_RECORDING}, {"DTiJ", CONTENT_JIT_FILE},
        {"JiTD", CONTENT_JIT_FILE},
    };
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW);
    AUTO_CLOSE int fd = openat(folder, name, flags);
    if (fd < 0 && errno == EACCES && faccessat(folder, name, X_OK, AT_EACCESS) == 0)
        return CONTENT_PROGRAM;
    char start[sizeof "PERFILE2"] = "";
    if (fd < 0 || pread(fd, start, sizeof start - 1, 0) <= 0)
        return CONTENT_OTHER;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (text_after(start, signatures[i].start))
            return signatures[i].content;
    return content_by_name(path_basename(name));
}

static int look_up(struct output_place *place, const char *name, int flags)
{
    close_at(&place->found);
    place->found = openat(place->folder, name, O_PATH | O_CLOEXEC | flags);
    return place->found < 0 || fstat(place->found, &place->status) != 0 ? errno : 0;
}

static void enter_found(struct output_place *place)
{
    close_at(&place->folder);
    place->folder = place->found;
    place->found = -1;
}

static struct error *walk(struct path_walk *state, struct output_place *place, const char *path,
                          bool is_last);

static struct error *follow_link(struct path_walk *state, struct output_place *place,
                                 const char *name, bool is_last)
{
    char target[PATH_MAX] = "";
    if (++state->links > MOST_LINKS)
        return error_errno(ELOOP, "cannot create %s", state->asked);
    if (readlinkat(place->found, "", target, sizeof target - 1) < 0)
        return error_errno(errno, "cannot create %s", state->asked);

    /* The kernel makes those in /proc, and they can lead to what has no name. */
    struct statfs system;
    if (fstatfs(place->found, &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
        int code = look_up(place, name, 0);
        if (code)
            return error_errno(code, "cannot create %s", state->asked);
        bool has_name = S_ISREG(place->status.st_mode) && place->status.st_nlink;
        if (!(is_last && state->names_only && has_name)) {
            place->is_descriptor = is_last;
            return NULL;
        }
    } else if (!output_trusts_owner(&place->status)) {
        if (is_last)
            return NULL;
        /* Others are at home in the folders that an administrator or a colleague has linked. */
        if (geteuid() == 0)
            return error_context(output_refuse_owner(name, &place->status), "%s", state->asked);
    }
    if (is_last) {
        int kept = *target == '/' ? 0 : (int)(path_basename(place->path) - place->path);
        AUTO_FREE char *earlier = place->path;
        place->path = xasprintf("%.*s%s", kept, earlier, target);
    }
    return walk(state, place, target, is_last);
}

/* From `folder`. Only the last name of the whole path may be missing. */
static struct error *walk(struct path_walk *state, struct output_place *place, const char *path,
                          bool is_last)
{
    AUTO_FREE char *copy = xstrdup(path);
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, "/");
        if (!*name)
            name = name == copy && rest ? "/" : ".";
        bool ends = is_last && !rest;
        /* Only a lookup that asks for a folder sets off the automounter. */
        int code = ends ? ENOTDIR : look_up(place, name, O_NOFOLLOW | O_DIRECTORY);
        if (code == ENOTDIR)
            code = look_up(place, name, O_NOFOLLOW);
        if (code)
            return ends && code == ENOENT ? NULL
                                          : error_errno(code, "cannot create %s", state->asked);
        if (S_ISLNK(place->status.st_mode))
            TRY(follow_link(state, place, name, ends));
        if (rest)
            enter_found(place);
    }
    return NULL;
}

struct error *output_place_init(struct output_place *place, const char *path, bool names_only)
{
    *place = (struct output_place){.folder = AT_FDCWD, .path = xstrdup(path), .found = -1};
    if (!*path)
        return error_usage("the name of the output is empty");
    return walk(&(struct path_walk){.asked = path, .names_only = names_only}, place, path, true);
}

void output_place_deinit(struct output_place *place)
{
    if (!place->path)
        return;
    close_at(&place->folder);
    close_at(&place->found);
    free(STEAL(place->path));
}

bool output_is_standard(const char *path)
{
    struct stat ours, named;
    return path && (text_equals(path, "-") ||
                    (fstat(STDOUT_FILENO, &ours) == 0 && stat(path, &named) == 0 &&
                     !S_ISCHR(named.st_mode) && same_inode(&ours, &named)));
}
