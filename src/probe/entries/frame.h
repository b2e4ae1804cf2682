/* All that is known about the code of one function, for deciding where calls begin in it: its
 * control flow, its rows of the line table, and the calls that were inlined into it. */
#pragma once

#include "base/map.h"
#include "probe/dwarf/dies.h"
#include "probe/entries/flow_graph.h"
#include "probe/entries/source_hints.h"
#include "probe/sites/statements.h"

struct entry_frame {
    struct probe_image *image;
    const function_die_vec *functions; /* of the unit */
    int index, end;                    /* it and what is inlined into it lie in this part of them */
    struct flow_graph graph;
    statement_row_vec rows; /* also those that start no statement */
    struct node_source {
        uint32_t first_row, row_count; /* those at the instruction's address */
        int row;                       /* the one that the instruction belongs to, or -1 */
        int owner;                     /* the innermost function that holds it */
    } * nodes;
    flow_loop_vec loops;
    bool has_lines;     /* see entry_frame_read_lines() */
    bool has_marks;     /* gcc has marked where its statements and inlined calls begin */
    int *row_functions; /* by row; see frame_row_function() */
};

/* False if the code is not at hand. It needs entry_frame_deinit() either way. */
MUST_USE bool entry_frame_init(struct entry_frame *frame, struct probe_image *image,
                               const function_die_vec *functions, int index);
void entry_frame_deinit(struct entry_frame *frame);
/* Until this, there are no rows or marks: it parses the unit's whole line table. */
void entry_frame_read_lines(struct entry_frame *frame);

static inline Dwarf_Die *frame_die(const struct entry_frame *frame, int function)
{
    return &frame->functions->items[function].die;
}

/* Whether `function` is `outer`, or is inlined into it at any depth. */
bool frame_is_within(const struct entry_frame *frame, int function, int outer);
/* Where the instruction is in the source; the line is 0 if it is nowhere. */
struct statement_row frame_place(const struct entry_frame *frame, uint32_t node);
/* Whether they write memory other than the stack, or enter the kernel. */
bool effects_reach_outside(enum arch arch, const struct instruction_effects *effects,
                           bool has_frame_pointer);
/* Whether the instruction calls, or writes memory other than the stack. */
bool frame_has_effect(const struct entry_frame *frame, uint32_t node);
/* Whether it calls, or chooses where to go on. The compiler moves other instructions freely. */
bool frame_decides_or_calls(const struct entry_frame *frame, uint32_t node);
/* A function of the frame that the row's line is in, going by where functions are declared; or -1.
 * gcc's marks take no instruction, so their addresses do not tell. */
int frame_row_function(struct entry_frame *frame, uint32_t row);

/* Whether only the copy decides and calls in a loop, which is then no loop of a caller. */
bool frame_loop_is_own(const struct entry_frame *frame, const struct flow_loop *loop, int copy);
bool frame_is_in_own_loop(const struct entry_frame *frame, uint32_t node, int copy);
/* Whether the text of any function from `inner` up to, and without, `outer` has a loop. */
enum source_answer frame_any_loops(const struct entry_frame *frame, struct source_reader *source,
                                   int inner, int outer);

/* "at FUNCTION+OFFSET, DOUBT" */
const char *doubt_at(struct probe_image *image, uint64_t address, const char *doubt);

/* Whether two entries are copies of one function of the source. */
bool dies_share_source(Dwarf_Die *a, Dwarf_Die *b);

/* The calls of one function that begin in a frame. */
struct frame_calls {
    uint8_t *starts;   /* by edge: how many calls begin when it is taken */
    struct map copies; /* key_pair(node, which of those calls) to the function's index plus 1 */
    const char *doubt; /* why they may not be all, or too many */
    uint32_t doubt_node;
};

#define DOUBT_SHARED_CODE "only some of the paths into an inlined copy begin a call"

void frame_calls_init(struct frame_calls *calls, const struct entry_frame *frame);
void frame_calls_deinit(struct frame_calls *calls);
void frame_calls_doubt(struct frame_calls *calls, uint32_t node, const char *doubt);

/* Two ways to find them. `copies` are the function's, the frame itself among them if it is one. */

/* By the marks that optimising gcc leaves. `rests` holds the entries of the function's fragments.
 */
void calls_find_marked(struct entry_frame *frame, Dwarf_Die *function, const int_vec *copies,
                       const struct map *rests, struct frame_calls *calls);
/* By which instructions belong to each copy. */
void calls_find_unmarked(struct entry_frame *frame, const int_vec *copies,
                         struct source_reader *source, struct frame_calls *calls);
