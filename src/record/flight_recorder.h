/* The flight recorder: the latest records, in a bounded amount of memory. It holds finished
 * samples, so its size buys far more of them than a kernel ring of stack dumps would. */
#pragma once

#include "base/out.h"

struct flight_recorder {
    size_t capacity; /* bytes; the owner sets it */
    struct out records;
    size_t oldest;
};

void flight_recorder_deinit(struct flight_recorder *flight);

/* The buffer to append one record to. It ends what flight_recorder_take() returned. */
struct out *flight_recorder_tail(struct flight_recorder *flight);
bool flight_recorder_overflows(const struct flight_recorder *flight);
/* Removes the oldest record and returns it, or NULL. */
const void *flight_recorder_take(struct flight_recorder *flight);
