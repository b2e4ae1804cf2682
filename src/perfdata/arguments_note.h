/* A process's arguments, as a note: see trace_note.h. They are read from /proc a moment after the
 * exec, so they hold only if the process ran the same program at `read_time`. */
#pragma once

#include "perfdata/trace_note.h"

/* "SONDEarg" */
#define NOTE_ARGUMENTS UINT64_C(0x67726145444e4f53)

enum {
    MOST_ARGUMENT_BYTES = 8192
};

/* The words follow it, each with a zero byte. */
struct arguments_note {
    struct trace_note_head head;
    uint64_t exec_time; /* 0 for a process that already ran */
    uint64_t read_time;
    uint32_t size; /* of the words */
    uint32_t is_cut;
};
