/* The flight recorder: the latest records, in a bounded amount of memory. It holds finished
 * samples, so its size buys far more of them than a kernel ring of stack dumps would. */
#pragma once

#include "base/out.h"

struct flight {
    size_t capacity; /* bytes; the owner sets it */
    struct out records;
    size_t oldest;
};

void flight_deinit(struct flight *flight);

/* The buffer to append one record to. It ends what flight_take() returned. */
struct out *flight_end(struct flight *flight);
bool flight_overflows(const struct flight *flight);
/* Removes the oldest record and returns it, or NULL. */
const void *flight_take(struct flight *flight);
