/* The text of `c2c report`. */
#pragma once

#include "profile/memory/contention.h"

void contention_write_text(struct out *out, const struct contention *contention, bool with_source);
