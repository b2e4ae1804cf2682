#include "binary/cache/trust.h"

#include <unistd.h>

bool file_is_foreign(const struct stat *status)
{
    return status->st_uid != 0 && status->st_uid != geteuid();
}

static bool only_root_can_change(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_uid != 0)
        return false;
    bool shared = (status.st_mode & S_IWOTH) || ((status.st_mode & S_IWGRP) && status.st_gid != 0);
    return !shared || (S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX));
}

char *trusted_path(const char *path)
{
    AUTO_FREE char *real = access(path, F_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!real || geteuid() != 0)
        return STEAL(real);
    AUTO_FREE char *part = xstrdup(real);
    for (char *slash; (slash = strrchr(part, '/')); *slash = 0)
        if (!only_root_can_change(part))
            return NULL;
    return STEAL(real);
}
