/* Where an output's path leads. It is walked one name at a time, from descriptor to descriptor, so
 * that no link can be slipped in between the look and the use. */
#pragma once

#include "base/memory.h"

#include <sys/stat.h>

struct output_place {
    int folder;
    char *path; /* as asked for, with the last links followed; its last part is in `folder` */
    int found;  /* what has that name, as an O_PATH descriptor; -1 for nothing */
    struct stat status; /* of `found`; a link only if it is another user's */
    bool is_descriptor; /* the name is in /proc/PID/fd, and `found` is what it stands for */
};

/* With `names_only`, a descriptor of a regular file is followed to that file's name. Deinitialise
 * it after an error too. */
MUST_USE struct error *output_place_init(struct output_place *place, const char *path,
                                         bool names_only);
void output_place_deinit(struct output_place *place);

/* Whether the path, which may be NULL, is "-" or another name of a redirected standard output. */
bool output_is_standard(const char *path);

/* Whether the owner is ourselves, root, or the user who made us root with sudo. */
bool output_trusts_owner(const struct stat *status);
/* Whether a user made us root with sudo, and the folder is theirs or everyone's. Gives their ids.
 */
bool output_is_for_sudo_user(int folder, uid_t *uid, gid_t *gid);
MUST_USE struct error *output_refuse_owner(const char *path, const struct stat *status);

enum output_content {
    CONTENT_OTHER,
    CONTENT_PROGRAM, /* ELF, or a script with #! */
    CONTENT_RECORDING,
    CONTENT_JIT_FILE, /* a jitdump, or by its name a perf map */
    CONTENT_SOURCE,   /* by its name */
};

/* What a regular file holds. */
enum output_content output_content(int folder, const char *name, bool follow);
