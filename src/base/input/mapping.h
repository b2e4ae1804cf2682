/* Input files in memory. Another program may cut or overwrite one while it is mapped, which would
 * kill us or change a result. So every file that is read in place is mapped here, and watched.
 *
 * A change fails the command: at once if it causes a fault, and otherwise through mappings_check().
 * A file that is only added to, renamed or deleted has not changed. Any thread may call these. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* Maps all of a regular file for reading. Returns NULL, with errno set, if it cannot. */
const void *mapping_open(int fd, const char *path, const struct stat *status);
void mapping_close(const void *data);

/* For a recording. It is watched through `fd`, which must stay open, and its change is never
 * tolerated. If it is `unfinished`, its writer may still revise the header. */
void mapping_watch_recording(const void *data, int fd, bool unfinished);
/* An error if the file has changed. */
MUST_USE struct error *mapping_check(const void *data);

/* For a command that watches live processes, and has too much to lose. From now on, a file that
 * changes draws a notice, and reads as zeros once the change is known. */
void mappings_tolerate_changes(void);
/* Gives those notices, or an error if any other file has changed, even one that is now closed. */
MUST_USE struct error *mappings_check(void);

/* Has a signal handler call `tidy` before a fault ends the program. It may be NULL. */
void mappings_before_dying(void (*tidy)(void));
