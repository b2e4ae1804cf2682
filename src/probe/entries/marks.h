/* What gcc's marks in one frame say about one function, instruction by instruction. */
#pragma once

#include "probe/entries/frame.h"

enum marked_role {
    ROW_OTHER,
    ROW_ENTRY,  /* a call begins */
    ROW_BODY,   /* a statement of the function */
    ROW_CALLER, /* a statement of a function that calls it */
};

/* What happens at one instruction. */
struct marked_step {
    uint8_t entries;
    enum {
        EVIDENCE_NONE,
        EVIDENCE_ROW,  /* a statement's mark is here, though maybe before a label */
        EVIDENCE_CODE, /* it cannot run unless a call has begun */
        EVIDENCE_COPY, /* and that is a call of its own, whose marks are all lost */
    } evidence;
    bool is_brief; /* a call begins and ends here */
    enum marked_role last;
    int copy; /* that begins or runs here, or -1 */
};

struct frame_marks {
    struct entry_frame *frame;
    const struct flow_graph *graph;
    Dwarf_Die *function;
    const int_vec *copies;
    struct frame_calls *calls;
    int *copy_of;   /* by function of the frame: the innermost copy that it is within, or -1 */
    uint8_t *roles; /* by row */
    struct marked_step *steps; /* by node */
    bool has_fragment;
};

/* Set the first five fields, and this does the rest. It records in `calls` whose marks they are. */
void frame_marks_read(struct frame_marks *marks);
void frame_marks_deinit(struct frame_marks *marks);
/* Adds the evidence of calls whose marks are lost. `rests` is as for calls_find_marked(). */
void frame_marks_add_lost(struct frame_marks *marks, const struct map *rests);

/* The copy that an instruction came from, or -1. */
static inline int marks_copy_holding(const struct frame_marks *marks, uint32_t node)
{
    return marks->copy_of[marks->frame->nodes[node].owner - marks->frame->index];
}

/* Whether a function of the frame is a fragment. False for -1. */
bool marks_is_rest(const struct frame_marks *marks, int function);
