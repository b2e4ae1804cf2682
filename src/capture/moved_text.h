/* A program may put a copy of its code in place of the file's, to get huge pages. /proc then lists
 * anonymous memory there, between the file's other segments. */
#pragma once

#include "base/proc.h"

/* Makes each such copy among the lines of a maps file a mapping of its file. `thread` is one of the
 * process's. */
void moved_text_restore(struct proc_mapping *lines, size_t count, pid_t thread);

enum {
    RECENT_TEXTS = 512
};

/* The code that files were mapped for last. Zeroed, it is empty. */
struct recent_texts {
    struct text_range {
        uint32_t pid;
        uint64_t start, end;
    } ranges[RECENT_TEXTS];
    size_t count;
};

/* Takes each record of the kernel's that is no sample, and says whether it only maps such a copy.
 * The record looks the same for a JIT's memory in the place of an unloaded library, so this asks
 * the process while it runs. */
bool moved_text_is_record(struct recent_texts *texts, const void *record);
