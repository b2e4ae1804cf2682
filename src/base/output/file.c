#include "base/output/file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/output/place.h"
#include "base/output/stall.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MOST_TRIES = 100 /* to open a name that keeps changing hands */
};

static bool is_standard(const char *path)
{
    return !path || text_equals(path, "-");
}

static bool is_private(enum output_kind kind)
{
    return kind != OUTPUT_TEXT && kind != OUTPUT_APPENDED;
}

static bool is_always_new(enum output_kind kind)
{
    return is_private(kind) && kind != OUTPUT_PAGE;
}

static struct error *check_regular(const struct output_place *place, enum output_kind kind)
{
    const char *name = path_basename(place->path);
    enum output_content content = output_content(place->folder, name, place->is_descriptor);
    static const char *const words[] = {[CONTENT_PROGRAM] = "program",
                                        [CONTENT_RECORDING] = "recording",
                                        [CONTENT_JIT_FILE] = "JIT file",
                                        [CONTENT_SOURCE] = "source file"};
    bool is_rotated =
        content == CONTENT_RECORDING && kind == OUTPUT_RECORDING && !place->is_descriptor;
    if (content != CONTENT_OTHER && !is_rotated)
        return error_usage("the output would overwrite the %s %s; name another file",
                           words[content], place->path);
    if (kind != OUTPUT_RECORDING && !place->is_descriptor &&
        faccessat(place->folder, name, W_OK, AT_EACCESS) != 0 && errno != ENOENT)
        return error_errno(errno, "cannot write to %s", place->path);
    return NULL;
}

static struct error *find_place(struct output_place *place, const char *path, enum output_kind kind)
{
    if (kind == OUTPUT_UNPACKED && lstat(path, &(struct stat){0}) == 0)
        return error_errno(EEXIST, "cannot create %s", path);
    TRY(output_place_init(place, path, kind == OUTPUT_RECORDING));
    mode_t mode = place->status.st_mode;
    if (place->found < 0)
        return faccessat(place->folder, ".", W_OK, AT_EACCESS) == 0
                   ? NULL
                   : error_errno(errno, "cannot create %s", path);
    if (S_ISDIR(mode))
        return error_errno(EISDIR, "cannot create %s", path);
    /* A recording sets the link aside, like anything else that has its name. */
    if ((S_ISLNK(mode) && kind != OUTPUT_RECORDING) ||
        (S_ISFIFO(mode) && !place->is_descriptor && !output_trusts_owner(&place->status)))
        return output_refuse_owner(place->path, &place->status);
    return S_ISREG(mode) ? check_regular(place, kind) : NULL;
}

struct error *output_check(const char *path, enum output_kind kind)
{
    AUTO(output_place_deinit) struct output_place place = {0};
    return is_standard(path) ? NULL : find_place(&place, path, kind);
}

static int create(struct output_file *file, const char *name)
{
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    file->fd = is_private(file->kind) ? openat(file->folder, name, flags, 0600)
                                      : openat(file->folder, name, flags | O_APPEND, 0666);
    return file->fd < 0 ? errno : 0;
}

/* Such a file gets its name by way of /proc. NFS and some others have none. */
static bool create_unnamed(struct output_file *file)
{
    if (is_private(file->kind) && access("/proc/self/fd", X_OK) == 0)
        file->fd = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    return file->unnamed = file->fd >= 0;
}

static int create_temporary(struct output_file *file)
{
    AUTO_FREE char *name = xasprintf(".sonde-%x-%" PRIx64, getpid(), clock_ns(CLOCK_REALTIME));
    int code = create_unnamed(file) ? 0 : create(file, name);
    if (code)
        return code;
    flock(file->fd, LOCK_EX | LOCK_NB);
    file->reopening = xasprintf("/proc/self/fd/%d", file->fd);
    file->temporary = STEAL(name);
    return 0;
}

/* Returns 0 or an errno value, which is EEXIST if the name has changed hands since the look. */
static int open_found(struct output_file *file, const struct output_place *place)
{
    const char *name = path_basename(place->path);
    int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC | (place->is_descriptor ? 0 : O_NOFOLLOW) |
                (S_ISREG(place->status.st_mode) ? O_APPEND : 0);
    AUTO(stall_guard_deinit) struct stall_guard guard;
    stall_guard_init(&guard);
    while ((file->fd = openat(file->folder, name, flags)) < 0 && errno == EINTR)
        if (stall_guard_gives_up(&guard, false))
            return ECANCELED;
    if (file->fd < 0)
        return errno == ENOENT || errno == ELOOP ? EEXIST : errno;
    struct stat opened;
    if (fstat(file->fd, &opened) == 0 && same_inode(&opened, &place->status))
        return 0;
    close_at(&file->fd);
    return EEXIST;
}

/* Opening one of our own again would fail for a socket, or for a pipe that another user made. */
static int open_descriptor(struct output_file *file, const struct output_place *place)
{
    uint64_t number;
    struct stat ours;
    if (!parse_u64(path_basename(place->path), &number) || number > INT_MAX ||
        fstat((int)number, &ours) != 0 || !same_inode(&ours, &place->status))
        return open_found(file, place);
    if ((fcntl((int)number, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return EBADF;
    file->fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
    return file->fd < 0 ? errno : 0;
}

/* Where others can write, a second name may be their way to a file of ours, and a file of theirs
 * in /tmp their way to what root writes. */
static bool may_be_planted(int folder, const struct stat *status)
{
    struct stat around;
    if (fstatat(folder, ".", &around, 0) != 0)
        return true;
    if (status->st_nlink > 1)
        return !output_trusts_owner(&around) || around.st_mode & 022;
    return geteuid() == 0 && around.st_mode & S_ISVTX && !output_trusts_owner(status);
}

/* A browser does not run as root. Only a new file is given away, never one that was there. */
static bool create_for_sudo_user(struct output_file *file)
{
    uid_t uid;
    gid_t gid;
    if (!output_is_for_sudo_user(file->folder, &uid, &gid) || create_temporary(file))
        return false;
    if (fchown(file->fd, uid, gid) != 0)
        notice("%s stays root's: %s", file->path, strerror(errno));
    return true;
}

static int open_text(struct output_file *file, const struct output_place *place)
{
    const struct stat *status = &place->status;
    if (file->kind == OUTPUT_PAGE && create_for_sudo_user(file))
        return 0;
    if (place->found >= 0 && may_be_planted(file->folder, status))
        return file->kind == OUTPUT_APPENDED ? EMLINK : create_temporary(file);
    if (place->found >= 0 && file->kind == OUTPUT_PAGE &&
        (status->st_uid != geteuid() || status->st_mode & 077)) {
        /* Others may have it open. If the folder is closed to us, it is at least closed to them. */
        int code = create_temporary(file);
        if (code != EACCES)
            return code;
        code = open_found(file, place);
        return code || fchmod(file->fd, 0600) == 0 ? code : errno;
    }
    int code = place->found < 0 ? create(file, path_basename(file->path)) : open_found(file, place);
    if (code || file->kind == OUTPUT_APPENDED || flock(file->fd, LOCK_EX | LOCK_NB) == 0 ||
        errno != EWOULDBLOCK)
        return code;
    close_at(&file->fd); /* another run is writing it */
    return create_temporary(file);
}

static int open_place(struct output_file *file, const struct output_place *place)
{
    mode_t mode = place->found < 0 ? S_IFREG : place->status.st_mode;
    if (place->is_descriptor)
        return open_descriptor(file, place);
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return open_found(file, place);
    file->regular = true;
    return is_always_new(file->kind) ? create_temporary(file) : open_text(file, place);
}

static struct error *open_path(struct output_file *file, const char *path)
{
    int code = EEXIST;
    for (int tries = 0; code == EEXIST && tries < MOST_TRIES; tries++) {
        AUTO(output_place_deinit) struct output_place place = {0};
        TRY(find_place(&place, path, file->kind));
        output_file_deinit(file);
        *file = (struct output_file){.kind = file->kind,
                                     .fd = -1,
                                     .folder = place.folder,
                                     .follower = -1,
                                     .path = xstrdup(place.path)};
        place.folder = -1;
        code = open_place(file, &place);
        if (!code && !file->regular) {
            file->seekable = !S_ISREG(place.status.st_mode) && lseek(file->fd, 0, SEEK_CUR) >= 0;
            free(file->path);
            file->path = xstrdup(path);
        }
    }
    file->seekable |= file->regular;
    if (code == EMLINK)
        return error_new(
            "will not append to %s: another user may have put it there\nname another file", path);
    return code ? error_errno(code, "cannot %s %s", file->regular ? "create" : "write to", path)
                : NULL;
}

struct error *output_file_init(struct output_file *file, const char *path, enum output_kind kind)
{
    *file = (struct output_file){.kind = kind, .fd = -1, .folder = -1, .follower = -1};
    if (is_standard(path)) {
        file->path = xstrdup("standard output");
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        if (file->fd < 0)
            return error_errno(errno, "cannot write to standard output");
    } else {
        TRY(open_path(file, path));
    }
    if (is_always_new(kind) && isatty(file->fd))
        return error_usage("cannot write a %s to a terminal: redirect it, or use -o FILE",
                           kind == OUTPUT_BUNDLE ? "bundle" : "recording");
    return NULL;
}

void output_file_deinit(struct output_file *file)
{
    if (!file->path)
        return;
    if (file->temporary && !file->unnamed)
        unlinkat(file->folder, file->temporary, 0);
    close_at(&file->follower);
    close_at(&file->fd);
    close_at(&file->folder);
    free(STEAL(file->temporary));
    free(STEAL(file->reopening));
    free(STEAL(file->path));
}

struct error *out_open_as(struct out *out, const char *path, enum output_kind kind)
{
    *out = out_to_fd(STDOUT_FILENO);
    if (is_standard(path))
        return NULL;
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_init(&file, path, kind));
    TRY(output_file_commit(&file));
    *out = (struct out){.drains = true, .owns_fd = true, .fd = file.fd, .path = path};
    file.fd = -1;
    return NULL;
}

struct error *out_open(struct out *out, const char *path)
{
    return out_open_as(out, path, OUTPUT_TEXT);
}
