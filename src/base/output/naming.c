/* The names of new files. A run holds a lock on its file for as long as it uses it, which tells the
 * others that it must not be removed. No rename of a recording replaces anything. */
#include "base/output/file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/output/place.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* Runs take turns to move names. The wait is short, since anyone can hold a folder's lock. */
static int lock_folder(const struct output_file *file)
{
    int fd = openat(file->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_ns(CLOCK_MONOTONIC) < deadline)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    return fd;
}

/* Returns 0 or an errno value, which is EEXIST if the name is taken. */
static int move(int folder, const char *from, const char *to)
{
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return errno;
    /* NFS and some others lack the flag. */
    if (fstatat(folder, to, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return EEXIST;
    return renameat(folder, from, folder, to) == 0 ? 0 : errno;
}

static bool is_in_use(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        return flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    /* Another user's recording cannot be opened. */
    AUTO_FREE char *locks = file_read_trimmed("/proc/locks");
    AUTO_FREE char *inode = xasprintf(":%" PRIu64 " ", (uint64_t)status.st_ino);
    return locks && strstr(locks, inode);
}

/* Only a finished recording pushes out the one before it, so runs that overlap cost none. */
static void make_way(int folder, const char *name, const char *old)
{
    struct stat status;
    if (fstatat(folder, old, &status, AT_SYMLINK_NOFOLLOW) != 0 || is_in_use(folder, name) ||
        is_in_use(folder, old))
        return;
    if (!S_ISREG(status.st_mode) || output_content(folder, old, false) != CONTENT_PROGRAM)
        unlinkat(folder, old, 0);
}

/* It becomes NAME.old or, if the file of that name has to stay, the first free NAME.old.N. */
static struct error *set_aside(const struct output_file *file)
{
    const char *name = path_basename(file->path);
    for (unsigned number = 0;; number++) {
        AUTO_FREE char *old =
            number ? xasprintf("%s.old.%u", file->path, number) : xasprintf("%s.old", file->path);
        if (!number)
            make_way(file->folder, name, path_basename(old));
        int code = move(file->folder, name, path_basename(old));
        if (!code && number)
            notice("the earlier %s is kept as %s, so as not to lose %s.old", file->path, old,
                   file->path);
        if (!code || code == ENOENT)
            return NULL;
        if (code != EEXIST)
            return error_errno(code, "cannot keep %s as %s", file->path, old);
    }
}

static struct error *take_name(const struct output_file *file)
{
    const char *name = path_basename(file->path);
    AUTO_CLOSE int lock = file->kind == OUTPUT_RECORDING ? lock_folder(file) : -1;
    int code;
    while ((code = move(file->folder, file->temporary, name)) == EEXIST &&
           file->kind != OUTPUT_UNPACKED) {
        struct stat status;
        if (file->kind != OUTPUT_RECORDING ||
            (fstatat(file->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !status.st_size)) {
            code = renameat(file->folder, file->temporary, file->folder, name) == 0 ? 0 : errno;
            break;
        }
        TRY(set_aside(file));
    }
    return code ? error_errno(code, "cannot create %s", file->path) : NULL;
}

/* /proc goes on calling `fd` deleted, so it takes another descriptor to follow the renames. */
static struct error *link_temporary(struct output_file *file)
{
    if (linkat(AT_FDCWD, file->reopening, file->folder, file->temporary, AT_SYMLINK_FOLLOW) != 0)
        return error_errno(errno, "cannot create %s", file->path);
    file->unnamed = false;
    file->follower = openat(file->folder, file->temporary, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return NULL;
}

struct error *output_file_commit(struct output_file *file)
{
    if (file->unnamed)
        TRY(link_temporary(file));
    if (file->temporary) {
        TRY(take_name(file));
        free(STEAL(file->temporary));
    } else if (file->regular && file->kind != OUTPUT_APPENDED && ftruncate(file->fd, 0) != 0 &&
               errno != EINVAL) {
        return error_errno(errno, "cannot write to %s", file->path);
    }
    return NULL;
}

static bool has_name(const struct output_file *file, const char *name)
{
    struct stat ours, named;
    return fstat(file->fd, &ours) == 0 &&
           fstatat(file->folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           same_inode(&ours, &named);
}

static void set_name(struct output_file *file, const char *name)
{
    AUTO_FREE char *earlier = file->path;
    file->path = xasprintf("%.*s%s", (int)(path_basename(earlier) - earlier), earlier, name);
}

/* Whether it is still in its folder. */
static bool find_name(struct output_file *file)
{
    if (has_name(file, path_basename(file->path)))
        return true;
    char now[PATH_MAX] = "";
    AUTO_FREE char *link =
        xasprintf("/proc/self/fd/%d", file->follower < 0 ? file->fd : file->follower);
    if (readlink(link, now, sizeof now - 1) < 0 || !has_name(file, path_basename(now)))
        return false;
    set_name(file, path_basename(now));
    return true;
}

bool output_file_locate(struct output_file *file)
{
    struct stat status;
    return find_name(file) || fstat(file->fd, &status) != 0 || status.st_nlink;
}

struct error *output_file_rename(struct output_file *file, const char *name)
{
    AUTO_CLOSE int lock = lock_folder(file);
    int code = find_name(file) ? move(file->folder, path_basename(file->path), name) : ENOENT;
    if (code)
        return error_errno(code, "cannot rename %s to %s", file->path, name);
    set_name(file, name);
    return NULL;
}

void output_file_remove(struct output_file *file)
{
    AUTO_CLOSE int lock = lock_folder(file);
    if (find_name(file))
        unlinkat(file->folder, path_basename(file->path), 0);
}
