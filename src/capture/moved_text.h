/* A program may put a copy of its code in place of the file's, to get huge pages. /proc then lists
 * anonymous memory there, between the file's other segments. */
#pragma once

#include "base/proc.h"

/* If `code` is such a copy of the file that `neighbour` maps, makes it a mapping of that file and
 * returns true. `thread` is one of the process's. */
bool moved_text_restore(struct proc_mapping *code, const struct proc_mapping *neighbour,
                        pid_t thread);
