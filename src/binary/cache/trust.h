/* Whether another user could have planted a file. */
#pragma once

#include "base/file.h"

/* Whether the file belongs neither to us nor to root. */
bool file_is_foreign(const struct stat *status);

/* The path without symbolic links, for the caller to free. NULL if it does not exist or, when we
 * are root, if another user can change it or any directory above it. */
MUST_USE char *trusted_path(const char *path);
