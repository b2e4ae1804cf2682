/* Whether another user could have planted a file. */
#pragma once

#include "base/file.h"

/* Whether the file belongs neither to us nor to root. */
bool file_is_foreign(const struct stat *status);

/* The path without symbolic links, for the caller to free. NULL if it does not exist or, when we
 * are root, if another user can change it or any directory above it. */
MUST_USE char *trusted_path(const char *path);

/* The same for a directory, making what is missing only below a place that we trust. */
MUST_USE char *trusted_directory(const char *path, bool create);
/* A trusted directory that only we can enter, for the caller to free; or NULL. `base` is absolute.
 */
MUST_USE char *private_directory(const char *base, const char *below, bool create);
/* The same, below what an XDG variable names, or else below `in_home` of the user's home. */
MUST_USE char *private_user_directory(const char *variable, const char *in_home, const char *below,
                                      bool create);
