/* The critical path as a table. */
#pragma once

#include "profile/processes/critical_path.h"

/* The longest `most_rows` steps, and a line for the others. With 0 `columns`, no line is cut. */
void critical_path_write(struct out *out, const struct critical_path *path, size_t most_rows,
                         size_t columns);
