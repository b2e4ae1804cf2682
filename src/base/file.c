#include "base/file.h"

#include "base/input/mapping.h"
#include "base/out.h"
#include "base/output/stall.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void close_at(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int write_all(int fd, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    AUTO(stall_guard_deinit) struct stall_guard guard;
    stall_guard_init(&guard);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += (size_t)MAX(written, 0);
        if (done < size && stall_guard_gives_up(&guard, written > 0))
            return ECANCELED;
    }
    return 0;
}

struct error *file_open_regular(const char *path, int *fd, struct stat *status)
{
    /* Opening a device can have effects, so look first; the name may change, so look again. */
    *fd = -1;
    if (stat(path, status) < 0)
        return error_errno(errno, "cannot open %s", path);
    if (S_ISREG(status->st_mode)) {
        *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (*fd < 0)
            return error_errno(errno, "cannot open %s", path);
        if (fstat(*fd, status) == 0 && S_ISREG(status->st_mode))
            return NULL;
        close_at(fd);
    }
    return error_new("%s is not a regular file", path);
}

struct error *file_read(const char *path, char **data, size_t *size)
{
    enum {
        READ_SIZE = 4096,
        MOST_RESERVED = 64 << 20 /* the sizes of the kernel's files mean little */
    };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot open %s", path);
    AUTO(out_deinit) struct out buffer = {0};
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        out_reserve(&buffer, (size_t)MIN(status.st_size, MOST_RESERVED) + READ_SIZE);
    for (ssize_t got = -1; got;) {
        char *room = out_reserve(&buffer, READ_SIZE);
        got = read(fd, room, buffer.capacity - buffer.length - 1);
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", path);
        buffer.length += (size_t)MAX(got, 0);
    }
    if (size)
        *size = buffer.length;
    *data = out_take(&buffer);
    return NULL;
}

__attribute__((format(printf, 1, 0))) static char *read_trimmed(const char *path_format,
                                                                va_list arguments)
{
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    AUTO_FREE char *text = NULL;
    error_free(file_read(path, &text, NULL));
    return text ? xstrdup(text_trim(text)) : NULL;
}

char *file_read_trimmed(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *text = read_trimmed(path_format, arguments);
    va_end(arguments);
    return text;
}

int64_t file_read_number(int64_t otherwise, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *text = read_trimmed(path_format, arguments);
    va_end(arguments);
    int64_t value;
    return text && parse_i64(text, &value) ? value : otherwise;
}

struct error *file_list(const char *directory, struct arena *arena, string_vec *names)
{
    DIR *stream = opendir(directory);
    if (!stream)
        return error_errno(errno, "cannot list %s", directory);
    size_t first = names->count;
    for (struct dirent *entry; (entry = readdir(stream));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(names, arena_strdup(arena, entry->d_name));
    closedir(stream);
    if (names->count > first)
        qsort(names->items + first, names->count - first, sizeof(char *), compare_strings);
    return NULL;
}

bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && same_inode(&first, &second);
}

const char *file_find_program(const char *name, struct arena *arena)
{
    if (strchr(name, '/'))
        return name;
    const char *search = getenv("PATH");
    for (char *rest = arena_strdup(arena, search ? search : "/bin:/usr/bin"), *directory;
         (directory = strsep(&rest, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", *directory ? directory : ".", name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

struct error *mapped_file_init(struct mapped_file *file, const char *path)
{
    *file = (struct mapped_file){0};
    AUTO_CLOSE int fd = -1;
    struct stat status;
    TRY(file_open_regular(path, &fd, &status));
    if (status.st_size == 0)
        return NULL;
    const void *data = mapping_open(fd, path, &status);
    if (!data)
        return error_errno(errno, "cannot map %s", path);
    *file = (struct mapped_file){data, (size_t)status.st_size};
    return NULL;
}

void mapped_file_deinit(struct mapped_file *file)
{
    if (file->data)
        mapping_close(file->data);
    *file = (struct mapped_file){0};
}

int file_open_temporary(const char **folder)
{
    *folder = getenv("TMPDIR");
    if (!*folder || !**folder)
        *folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    return open(*folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}
