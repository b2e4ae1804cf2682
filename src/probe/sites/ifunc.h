/* An IFUNC's symbol is a resolver, which runs once and picks an implementation for the CPU. To run
 * it would be to run the file's code, so all the implementations that it can pick are probed. */
#pragma once

#include "probe/image.h"

/* Appends their addresses, possibly with repeats. */
void ifunc_implementations(struct probe_image *image, const struct symbol_entry *resolver,
                           u64_vec *addresses);
