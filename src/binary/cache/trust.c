#include "binary/cache/trust.h"

#include "base/text.h"

#include <errno.h>
#include <pwd.h>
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

char *trusted_directory(const char *path, bool create)
{
    if (!create || access(path, F_OK) == 0)
        return trusted_path(path);
    const char *name = path_basename(path);
    if (name == path)
        return NULL;
    AUTO_FREE char *above = xstrndup(path, MAX((size_t)(name - path) - 1, (size_t)1));
    AUTO_FREE char *parent = text_equals(above, path) ? NULL : trusted_directory(above, true);
    if (!parent)
        return NULL;
    AUTO_FREE char *made = xasprintf("%s/%s", parent, name);
    return mkdir(made, 0700) == 0 || errno == EEXIST ? trusted_path(made) : NULL;
}

char *private_directory(const char *base, const char *below, bool create)
{
    if (!base || *base != '/')
        return NULL;
    AUTO_FREE char *path = xasprintf("%s/%s", base, below);
    AUTO_FREE char *real = trusted_directory(path, create);
    struct stat status;
    if (!real || stat(real, &status) != 0 || status.st_uid != geteuid())
        return NULL;
    return (status.st_mode & 077) == 0 || chmod(real, 0700) == 0 ? STEAL(real) : NULL;
}

/* `sudo -E` leaves root with the variables of another user. */
static bool belongs_to_another(const char *path)
{
    struct stat status;
    return geteuid() == 0 && path && stat(path, &status) == 0 && status.st_uid != 0;
}

char *private_user_directory(const char *variable, const char *in_home, const char *below,
                             bool create)
{
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && *base == '/' && !belongs_to_another(base))
        return private_directory(base, below, create);
    char strings[4096];
    struct passwd user, *found = NULL;
    if ((!home || belongs_to_another(home)) &&
        getpwuid_r(geteuid(), &user, strings, sizeof strings, &found) == 0 && found)
        home = user.pw_dir;
    AUTO_FREE char *path = xasprintf("%s/%s", in_home, below);
    return private_directory(home, path, create);
}
