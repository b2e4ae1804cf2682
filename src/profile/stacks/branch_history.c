#include "profile/stacks/branch_history.h"

#include "profile/table_index.h"

enum {
    LONGEST_CALL = 15, /* bytes of an instruction */
    LONGEST_LOOP = 32, /* branches, which is the most that a CPU keeps of two turns */
    CYCLES_MASK = BRANCH_KNOWN_FLAGS & ~((1 << BRANCH_CYCLES_SHIFT) - 1),
    TYPE_MASK = 0xf << 20 | 0xf << 26,
    SMALL_PAGE_BITS = 12,
    HUGE_PAGE_BITS = 21
};

static uint32_t cycles_of(uint64_t flags)
{
    return (flags & CYCLES_MASK) >> BRANCH_CYCLES_SHIFT;
}

/* How many times the first `length` branches come in a row. */
static size_t count_turns(const struct sample_branch *branches, size_t count, size_t length)
{
    size_t same = length;
    while (same < count && branches[same].from == branches[same - length].from &&
           branches[same].to == branches[same - length].to)
        same++;
    return same / length;
}

/* The length of the shortest loop that the branches begin with, or 1 with one turn. */
static size_t find_loop(const struct sample_branch *branches, size_t count, size_t *turns)
{
    for (size_t length = 1; length <= MIN(count / 2, LONGEST_LOOP); length++)
        if ((*turns = count_turns(branches, count, length)) > 1)
            return length;
    *turns = 1;
    return 1;
}

static void fold_loops(struct branch_history *history, const struct sample_branch *branches,
                       size_t count)
{
    for (size_t at = 0, length, turns; at < count; at += length * turns) {
        length = find_loop(branches + at, count - at, &turns);
        struct history_step *steps = VEC_EXTEND(&history->steps, length);
        for (size_t i = 0; i < length; i++)
            steps[i].branch = &branches[at + i];
        if (turns == 1)
            continue;
        steps->turns = (uint32_t)turns;
        for (size_t i = 0; i < length * turns; i++)
            steps->loop_cycles += cycles_of(branches[at + i].flags);
    }
}

static bool is_call_before(const struct sample_branch *branch, const struct stack_frame *frame)
{
    /* A jump to the instruction after it is no call. */
    return frame->address - branch->from - 1 < LONGEST_CALL && branch->to != frame->address;
}

void branch_history_trace(struct branch_history *history, const struct sample *sample,
                          const struct sample_stack *stack)
{
    /* Hardware that has not filled its stack yet gives entries of zeros. */
    size_t count = 0;
    while (count < sample->branch_count &&
           (sample->branches[count].from || sample->branches[count].to))
        count++;
    history->steps.count = history->newer_frames = history->first_caller = 0;
    if (!count || attr_has_branch_calls(&sample->event->attr.base))
        return;
    fold_loops(history, sample->branches, count);

    /* If only user code's branches are kept, the kernel's frames are newer than all of them. */
    size_t next = 0;
    if ((int64_t)sample->branches->to > 0)
        while (next < stack->count && stack->frames[next].level == LEVEL_KERNEL)
            next++;
    history->newer_frames = next;
    next = MIN(next + 1, stack->count);
    for (size_t i = 0; i < count && next < stack->count; i++)
        next += is_call_before(&sample->branches[i], &stack->frames[next]);
    history->first_caller = next;
}

struct branch_end history_step_source(const struct history_step *step)
{
    return (struct branch_end){.side = BRANCH_END_SOURCE,
                               .flags = step->branch->flags & CYCLES_MASK,
                               .turns = step->turns,
                               .loop_cycles = step->loop_cycles};
}

struct branch_end history_step_target(const struct history_step *step)
{
    const struct sample_branch *branch = step->branch;
    struct branch_end end = {.side = BRANCH_END_TARGET,
                             .flags = branch->flags & (BRANCH_PREDICTED | BRANCH_MISPREDICTED |
                                                       BRANCH_ABORTED | TYPE_MASK)};
    if (!(end.flags & TYPE_MASK) || !branch->from)
        return end;
    uint64_t differing = branch->from ^ branch->to;
    end.is_backward = branch->to <= branch->from;
    end.crosses_small_page = differing >> SMALL_PAGE_BITS;
    end.crosses_huge_page = differing >> HUGE_PAGE_BITS;
    return end;
}

void branch_totals_add(struct branch_totals *totals, const struct branch_end *end, uint64_t samples)
{
    if (end->side == BRANCH_END_SOURCE) {
        totals->sources += samples;
        totals->cycles += samples * cycles_of(end->flags);
        totals->loops += end->turns ? samples : 0;
        totals->turns += samples * end->turns;
        totals->loop_cycles += samples * end->loop_cycles;
        return;
    }
    totals->targets += samples;
    totals->predicted += end->flags & BRANCH_PREDICTED ? samples : 0;
    totals->mispredicted += end->flags & BRANCH_MISPREDICTED ? samples : 0;
    totals->aborted += end->flags & BRANCH_ABORTED ? samples : 0;
    if (end->flags & TYPE_MASK && (!totals->typed || end->flags < totals->typed->flags))
        totals->typed = end;
}

struct branch_totals *branch_totals_of_rows(const struct profile_table *table)
{
    const struct profile *profile = table->profile;
    struct branch_totals *totals = NEW_ARRAY(struct branch_totals, table->rows.count);
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        uint32_t row = table->index->entry_rows[i];
        if (row == NO_ID || entry->key.event != *table->query.events)
            continue;
        for (uint32_t at = entry->key.stack; at != EMPTY_STACK;
             at = profile->stacks.items[at].caller) {
            const struct branch_end *end =
                profile_branch_end(profile, profile->stacks.items[at].frame);
            if (end)
                branch_totals_add(&totals[row], end, entry->samples);
        }
    }
    return totals;
}
