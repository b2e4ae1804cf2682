/* Which terms a hit's record holds, and where. Each has a slot of one word, after those that its
 * address is computed from. Then comes a byte for each slot that can fail, and then the texts. */
#pragma once

#include "stap/fetch/term.h"

enum {
    LAYOUT_MOST_SLOTS = 400,
    LAYOUT_LONGEST_TEXT = 4096,
    LAYOUT_LARGEST = 30 << 10,
    LAYOUT_DEEPEST = 40, /* of an address's arithmetic */
};

struct stap_slot {
    const struct hit_term *term;
    int status; /* which of the bytes, or -1 */
    /* Of a register: where its value is at the instruction that was probed in the end. */
    int word;
    int64_t offset;
};

/* What the slot of a text holds. `start` counts from the first slot. */
struct stap_text_slot {
    uint32_t start;
    int32_t size; /* negative if it could not be read */
};

/* A zeroed layout is empty. */
struct stap_layout {
    VEC(struct stap_slot) slots;
    struct map slot_by_term; /* an index plus one, by the term's id */
    size_t status_count, text_room, depth;
    unsigned needs;
    uint64_t user_registers;
    hit_term_vec saved; /* on entry, for the handlers of the return */
    hit_term_vec kept;  /* on entry, for the program of the return, which loads through them */
    /* On return: what those two must hold at the entry. */
    hit_term_vec to_save, to_keep;
    const struct hit_term *frame; /* tells a thread's calls apart; NULL for system calls */
    bool frame_spans_threads;     /* it tells those of a whole process apart */
};

void layout_deinit(struct stap_layout *layout);
/* Makes room for all that the term is computed from. */
void layout_add(struct stap_layout *layout, const struct hit_term *term);
/* Adds to an entry's layout what a return's asks of it. */
void layout_serve_return(struct stap_layout *entry, const struct stap_layout *exit);
/* Fails if a record or its program would be too large. */
MUST_USE struct error *layout_check(const struct stap_layout *layout);
/* Equal for layouts whose programs would be the same. */
uint64_t layout_hash(const struct stap_layout *layout);

static inline size_t layout_fixed_size(const struct stap_layout *layout)
{
    return layout->slots.count * sizeof(uint64_t) +
           ALIGN_UP(layout->status_count, sizeof(uint64_t));
}

/* The term must have a slot. */
static inline size_t layout_index(const struct stap_layout *layout, const struct hit_term *term)
{
    return map_get(&layout->slot_by_term, term->id) - 1;
}
