#include "perfdata/output_file.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/file_header.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static struct error *open_special(struct output_file *file, bool standard)
{
    file->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (file->fd < 0)
        return error_errno(errno, "cannot write to %s", file->path);
    if (isatty(file->fd))
        return error_usage("cannot write a recording to a terminal: redirect it, or use -o FILE");
    file->seekable = !standard && lseek(file->fd, 0, SEEK_CUR) >= 0;
    return NULL;
}

struct error *output_file_init(struct output_file *file, const char *path)
{
    bool standard = text_equals(path, "-");
    *file = (struct output_file){.fd = -1, .path = xstrdup(standard ? "standard output" : path)};
    struct stat status;
    if (standard || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return open_special(file, standard);

    /* Only the user's own link is followed: another's could point at anything of ours. */
    char *target = lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
                           (status.st_uid == geteuid() || status.st_uid == 0)
                       ? realpath(path, NULL)
                       : NULL;
    if (target) {
        free(file->path);
        file->path = target;
    }
    int directory = (int)(path_basename(file->path) - file->path);
    AUTO_FREE char *temporary = xasprintf("%.*s.sonde-XXXXXX", directory, file->path);
    file->fd = mkostemp(temporary, O_CLOEXEC);
    if (file->fd < 0)
        return error_errno(errno, "cannot create %s", path);
    file->temporary = STEAL(temporary);
    file->regular = file->seekable = true;
    return NULL;
}

void output_file_deinit(struct output_file *file)
{
    if (file->temporary)
        unlink(file->temporary);
    close_at(&file->fd);
    free(file->temporary);
    free(file->path);
}

struct error *output_file_commit(struct output_file *file, const char *path)
{
    if (!file->temporary)
        return NULL;
    struct stat status;
    AUTO_FREE char *old = xasprintf("%s.old", path);
    if (lstat(path, &status) == 0 && status.st_size && rename(path, old) != 0)
        return error_errno(errno, "cannot keep %s as %s", path, old);
    if (rename(file->temporary, path) != 0)
        return error_errno(errno, "cannot create %s", path);
    free(STEAL(file->temporary));
    char *name = xstrdup(path);
    free(file->path);
    file->path = name;
    return NULL;
}

struct error *output_refuse_recording(const char *path)
{
    struct stat status;
    if (!path || text_equals(path, "-") || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t magic;
    if (fd < 0 || read(fd, &magic, sizeof magic) != sizeof magic || !is_file_magic(magic))
        return NULL;
    return error_usage("the output would overwrite the recording %s; name another file", path);
}
