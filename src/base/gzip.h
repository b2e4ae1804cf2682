#pragma once

#include "base/out.h"

/* Appends what the memory buffer `from` holds as one gzip member, and empties it. Members that
 * follow one another are read as one file. */
void gzip_move(struct out *out, struct out *from);
