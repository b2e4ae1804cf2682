/* What `buildid-list` and `buildid-cache` print. */
#pragma once

#include "base/out.h"
#include "binary/elf/build_id.h"

/* A line "ID PATH", or only the id without a path. With `aligned`, a short id is padded. */
void build_id_write_line(struct out *out, const struct build_id *id, const char *path,
                         bool aligned);
