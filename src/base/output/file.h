/* Opens whatever a command writes. It follows no link and feeds no FIFO that another user left,
 * destroys no program, source or recording, and never shares a file with another run. After that,
 * all goes through the descriptor: the name may pass to another run at any moment. */
#pragma once

#include "base/out.h"

enum output_kind {
    OUTPUT_TEXT,     /* rewritten in place, since the caller may hold it open; mode 0666 if new */
    OUTPUT_APPENDED, /* the same, after what is there */
    /* These have mode 0600. */
    OUTPUT_PAGE,      /* text that only its owner may read, who may be the user behind sudo */
    OUTPUT_BUNDLE,    /* a new file, which replaces the old one */
    OUTPUT_RECORDING, /* a new file; the old one becomes NAME.old */
    OUTPUT_UNPACKED,  /* a new file; if the name is taken, the error's code is EEXIST */
};

/* Zeroed, it may be deinitialised. */
struct output_file {
    enum output_kind kind;
    int fd, folder;
    int follower;    /* of a file that began unnamed: a descriptor by its name; else -1 */
    char *path;      /* for messages: as asked for, with the last links followed */
    char *temporary; /* its name in `folder` until it is committed, if it needs one */
    char *reopening; /* of a new file: /proc/self/fd/N, whatever its name; else NULL */
    bool unnamed;    /* until it is committed, so that a killed run leaves nothing */
    bool regular;    /* and has a name: not a pipe, a device or an inherited descriptor */
    bool seekable;
};

/* Makes the refusals of output_file_init() before a long job, and touches nothing. */
MUST_USE struct error *output_check(const char *path, enum output_kind kind);

/* NULL and "-" are standard output. What has the name is unharmed until output_file_commit(). */
MUST_USE struct error *output_file_init(struct output_file *file, const char *path,
                                        enum output_kind kind);
/* Removes a new file that was not committed. */
void output_file_deinit(struct output_file *file);
/* Gives a new file its name, or empties one that is rewritten. Call it once. */
MUST_USE struct error *output_file_commit(struct output_file *file);

/* These are for a regular file that was committed. */

/* Brings `path` up to date, as another run may have renamed the file. False if it is deleted. */
bool output_file_locate(struct output_file *file);
/* Gives it another name in its folder. If that is taken, the error's code is EEXIST. */
MUST_USE struct error *output_file_rename(struct output_file *file, const char *name);
void output_file_remove(struct output_file *file);

/* out_open(), for any kind that is committed at once. */
MUST_USE struct error *out_open_as(struct out *out, const char *path, enum output_kind kind);
