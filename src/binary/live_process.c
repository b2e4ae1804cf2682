#include "binary/live_process.h"

#include "base/clock.h"
#include "base/proc.h"
#include "base/text.h"
#include "binary/cache/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_as_path(int directory, const char *path, int flags)
{
    return openat(directory, path, O_PATH | O_CLOEXEC | flags);
}

int live_open_in_root(int root, const char *path, int flags)
{
    struct open_how how = {.flags = (uint64_t)(O_PATH | O_CLOEXEC | flags),
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return open_as_path(root, path + strspn(path, "/"), flags);
    return fd;
}

/* Turns an O_PATH descriptor, which it closes, into a readable one if the file is regular. */
static int reopen_regular(int handle, struct stat *status)
{
    AUTO_CLOSE int held = handle;
    if (held < 0 || fstat(held, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", held);
    return open(path, O_RDONLY | O_CLOEXEC);
}

enum route {
    BY_ROOT,
    BY_MAPPING, /* needs privilege, but reaches deleted files */
    BY_PROGRAM,
    BY_OUR_PATH,
    ROUTE_COUNT
};

static char *route_path(const struct binary_key *key, enum route route)
{
    if (route == BY_ROOT)
        return xasprintf("/proc/%d/root%s", key->pid, key->path);
    if (route == BY_MAPPING)
        return xasprintf("/proc/%d/map_files/%lx-%lx", key->pid, key->start, key->end);
    return route == BY_PROGRAM ? xasprintf("/proc/%d/exe", key->pid) : xstrdup(key->path);
}

static int open_by_route(const struct binary_key *key, enum route route)
{
    AUTO_FREE char *path =
        route == BY_ROOT ? xasprintf("/proc/%d/root", key->pid) : route_path(key, route);
    int fd = open_as_path(AT_FDCWD, path, 0);
    if (fd < 0 || route != BY_ROOT)
        return fd;
    AUTO_CLOSE int root = fd;
    return live_open_in_root(root, key->path, 0);
}

static bool is_mapped_file(const struct binary_key *key, enum route route,
                           const struct elf_file *file, int fd)
{
    if (key->build_id.size)
        return build_id_equals(&key->build_id, &file->build_id);
    if (route == BY_ROOT || route == BY_OUR_PATH)
        return !key->inode || key->inode == file->status.st_ino;
    /* These lead to what is mapped now, whatever inode an overlay shows for it. */
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = "";
    return key->inode == file->status.st_ino ||
           (readlink(link, path, sizeof path - 1) > 0 && text_equals(path, key->path));
}

struct elf_file *live_open_binary(const struct binary_key *key, int *result_fd)
{
    for (enum route route = 0; route < ROUTE_COUNT; route++) {
        struct stat status;
        AUTO_CLOSE int fd = reopen_regular(open_by_route(key, route), &status);
        AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
        if (fd >= 0)
            error_free(elf_file_from_fd(fd, key->path, &file));
        if (!file || !is_mapped_file(key, route, file, fd))
            continue;
        if (result_fd) {
            *result_fd = fd;
            fd = -1;
        }
        return STEAL(file);
    }
    return NULL;
}

char *live_binary_path(const struct binary_key *key)
{
    static const enum route plainest_first[] = {BY_OUR_PATH, BY_ROOT, BY_MAPPING, BY_PROGRAM};
    AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(key, NULL);
    for (size_t i = 0; file && i < COUNT_OF(plainest_first); i++) {
        AUTO_FREE char *path = route_path(key, plainest_first[i]);
        struct stat status;
        if (stat(path, &status) == 0 && same_inode(&status, &file->status))
            return STEAL(path);
    }
    return route_path(key, BY_ROOT);
}

struct elf_file *live_open_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct elf_file *file = NULL;
    error_free(elf_file_from_memory(xmemdup(header, size), size, "[vdso]", &file));
    return file;
}

static time_t start_time(int pid)
{
    struct proc_stat task;
    if (!proc_stat_read(pid, pid, &task))
        return 0;
    /* /proc counts from the boot as our time namespace has it. */
    uint64_t uptime = clock_ns(CLOCK_BOOTTIME) + clock_offsets_own().boottime;
    time_t booted = (time_t)(clock_ns(CLOCK_REALTIME) - uptime) / (time_t)NS_PER_S;
    return booted + (time_t)task.start_ticks / sysconf(_SC_CLK_TCK);
}

bool live_jit_init(struct live_jit *jit, int pid)
{
    *jit = (struct live_jit){.pid = pid,
                             .inner_pid = pid,
                             .uid = geteuid(),
                             .started = start_time(pid),
                             .clock_offset = clock_offsets_of(pid).monotonic};
    AUTO_FREE char *root = xasprintf("/proc/%d/root", pid);
    jit->root_fd = open_as_path(AT_FDCWD, root, 0);
    AUTO_FREE char *status = file_read_trimmed("/proc/%d/status", pid);
    if (status) {
        jit->inner_pid = (int)proc_status_last(status, "\nNSpid:", pid);
        jit->uid = (uid_t)proc_status_last(status, "\nUid:", jit->uid);
    }
    bool alive = jit->root_fd >= 0;
    if (!alive) {
        jit->root_fd = open_as_path(AT_FDCWD, "/", 0);
        jit->inner_pid = pid;
    }
    jit->tmp_fd = live_open_in_root(jit->root_fd, "/tmp", O_DIRECTORY);
    return alive;
}

void live_jit_init_fork(struct live_jit *jit, int pid, const struct live_jit *parent)
{
    /* In another pid namespace, the id that names its files has gone with it. */
    if (live_jit_init(jit, pid) || parent->inner_pid != parent->pid)
        return;
    live_jit_deinit(jit);
    *jit = *parent;
    jit->pid = jit->inner_pid = pid;
    jit->root_fd = fcntl(parent->root_fd, F_DUPFD_CLOEXEC, 0);
    jit->tmp_fd = fcntl(parent->tmp_fd, F_DUPFD_CLOEXEC, 0);
}

void live_jit_deinit(struct live_jit *jit)
{
    close_at(&jit->root_fd);
    close_at(&jit->tmp_fd);
}

static int open_if_trusted(int handle, uid_t owner, time_t not_before)
{
    struct stat status;
    AUTO_CLOSE int fd = reopen_regular(handle, &status);
    bool ours = fd >= 0 && !file_is_foreign(&status);
    /* A second link to a file of ours may be another user's doing. */
    bool trusted = fd >= 0 && (ours ? status.st_nlink <= 1 : status.st_uid == owner);
    int result = trusted && status.st_mtime >= not_before ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    int code = fd >= 0 && !trusted ? EPERM : ENOENT;
    close_at(&fd);
    errno = code;
    return result;
}

int jit_file_open(const char *path, uid_t owner, time_t not_before)
{
    return open_if_trusted(open_as_path(AT_FDCWD, path, O_NOFOLLOW), owner, not_before);
}

int live_jit_open_map(const struct live_jit *jit)
{
    AUTO_FREE char *name = xasprintf("perf-%d.map", jit->inner_pid);
    /* An older file was left by an earlier process with this id. */
    return open_if_trusted(open_as_path(jit->tmp_fd, name, O_NOFOLLOW), jit->uid, jit->started - 1);
}

int live_jit_open_dump(const struct live_jit *jit, const char *path)
{
    return open_if_trusted(live_open_in_root(jit->root_fd, path, O_NOFOLLOW), jit->uid, 0);
}
