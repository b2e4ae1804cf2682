/* Downloads from the servers that DEBUGINFOD_URLS names. Any number of threads may ask. */
#pragma once

#include "binary/elf/build_id.h"

struct debuginfod;

/* Fails if the variable is empty. */
MUST_USE struct error *debuginfod_check(void);
/* Also fails if libdebuginfod is not installed. */
MUST_USE struct error *debuginfod_create(struct debuginfod **client);
void debuginfod_destroy(struct debuginfod *client);

enum debuginfod_artifact {
    DOWNLOAD_DEBUG,
    DOWNLOAD_EXECUTABLE
};

/* The local path of the file, for the caller to free, or NULL. A progress line on stderr calls it
 * `name`. Once the servers have stayed silent for a few seconds, they are not asked again. */
MUST_USE char *debuginfod_fetch(struct debuginfod *client, enum debuginfod_artifact what,
                                const struct build_id *id, const char *name);
