/* Finds the machine frame that runs each Python frame. From 3.11 on, the interpreter keeps a struct
 * on the stack whose address tells. Before, each Python frame has one call of the loop. */
#pragma once

#include "base/once.h"
#include "base/sort.h"
#include "runtime/python/build.h"
#include "runtime/python/copy.h"
#include "runtime/runtime.h"

/* The machine code of the interpreter's loop, by its addresses in the file. */
struct python_loop {
    const struct python_build *build;
    /* Compilers move its unlikely paths elsewhere, and a stripped file has no name for those. */
    struct once cold_parts_found;
    VEC(struct keyed) cold_parts;
};

/* Sets each frame's `place` to the index of that machine frame, or past the last if that was cut
 * off, and puts the frames in that order. */
void python_place_frames(struct python_stack *stack, const struct runtime_process *process,
                         struct python_loop *loop, const struct runtime_sample *sample);
void python_loop_deinit(struct python_loop *loop);
