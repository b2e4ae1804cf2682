/* How a process is shown: by its arguments if they were recorded, and else by its name. */
#pragma once

#include "base/out.h"
#include "profile/processes/process_tree.h"

/* All of them, as a shell command. */
void process_write_arguments(struct out *out, const struct process_program *program);
/* The same if that fits `width` columns. Otherwise the program and the files that it works on,
 * which may still be wider. */
void process_write_label(struct out *out, const struct process_program *program, size_t width);
