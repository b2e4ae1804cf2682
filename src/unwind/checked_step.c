/* Hand-written tables are often wrong in places, and coroutine libraries mark the bottom of a stack
 * each in its own way. A walk that did not reach a root is repeated with these steps. */
#include "unwind/walk.h"

enum {
    LARGEST_ASSEMBLY_FRAME = 16 << 10,
    LARGE_FRAME_WORDS = 512
};

struct attempt {
    int outcome;
    struct unwind_frame caller;
    struct registers others;
};

static struct attempt attempt(struct unwind_walk *walk, const struct unwind_frame *frame,
                              union unwind_rule rule)
{
    struct attempt result = {.caller = *frame};
    struct registers before = walk->others;
    result.outcome = step_unchecked(walk, &result.caller, rule);
    result.others = walk->others;
    walk->others = before;
    return result;
}

static bool is_confirmed(const struct unwind_walk *walk, const struct attempt *tried)
{
    return tried->outcome == STEP_TAKEN &&
           (!tried->caller.code.returning || walk_is_at_return_address(walk, &tried->caller));
}

static int accept(struct unwind_walk *walk, struct unwind_frame *frame, const struct attempt *tried)
{
    walk->guessed = !is_confirmed(walk, tried);
    if (tried->outcome == STEP_TAKEN) {
        *frame = tried->caller;
        walk->others = tried->others;
    }
    return tried->outcome;
}

/* The kernel's dump lacks the red zone. Code that moves its stack pointer about and keeps the old
 * one there has a second copy in its frame, to restore it from. */
static bool find_red_zone_word(struct unwind_walk *walk, const struct unwind_frame *frame,
                               union unwind_rule rule, struct attempt *tried)
{
    uint64_t wanted = walk->missed, word;
    struct stack_part copied = walk->memory.red_zone;
    bool found = false;
    walk->memory.red_zone =
        (struct stack_part){.address = wanted, .size = sizeof word, .bytes = (uint8_t *)&word};
    for (uint64_t at = frame->sp; !found && at - frame->sp < LARGEST_ASSEMBLY_FRAME &&
                                  stack_memory_read(&walk->memory, at, &word);
         at += sizeof word) {
        if (word - at - 1 >= LARGEST_ASSEMBLY_FRAME)
            continue;
        *tried = attempt(walk, frame, rule);
        found = is_confirmed(walk, tried);
    }
    walk->memory.red_zone = copied;
    walk->missed = wanted;
    return found;
}

static bool ends_stack(uint64_t return_address)
{
    return !return_address || return_address == UINT64_C(0xdeaddeaddeaddead); /* minicoro's */
}

static bool gives_cfa(union unwind_rule rule)
{
    return rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP || rule.kind == RULE_ROW;
}

int step_checked(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule)
{
    if (!gives_cfa(rule) || rule.inferred || frame->fp == UNWIND_UNKNOWN_FRAME_POINTER)
        return step_by_any_rule(walk, frame, rule);
    struct attempt by_table = attempt(walk, frame, rule), by_code = {.outcome = UNWIND_NO_RULES};
    if (is_confirmed(walk, &by_table) || by_table.outcome == STEP_NEEDS_ALL_REGISTERS)
        return accept(walk, frame, &by_table);
    if (by_table.outcome == UNWIND_DUMP_ENDED && frame->sp - walk->missed - 1 < STACK_RED_ZONE &&
        find_red_zone_word(walk, frame, rule, &by_code))
        return accept(walk, frame, &by_code);
    /* No slip in a table adds pages to a frame, and such functions are long to follow. */
    if (by_table.outcome == UNWIND_DUMP_ENDED && frame->code.returning && !walk->guessed &&
        rule.kind == RULE_FROM_SP && rule.cfa_words >= LARGE_FRAME_WORDS)
        return accept(walk, frame, &by_table);

    uint64_t missed = walk->missed;
    union unwind_rule inferred = unwind_code_inferred_rule(walk->unwinder, &frame->code);
    if (gives_cfa(inferred))
        by_code = attempt(walk, frame, inferred);
    walk->missed = missed;
    if (is_confirmed(walk, &by_code) || by_code.outcome == STEP_NEEDS_ALL_REGISTERS)
        return accept(walk, frame, &by_code);

    /* A wrong table soon meets a zero too, but seldom at a call, and the code then disagrees. */
    struct unwind_frame *caller = &by_table.caller;
    bool trusted = !walk->guessed && (frame->code.returning ||
                                      (gives_cfa(inferred) && by_code.caller.sp == caller->sp));
    if (trusted && by_table.outcome == UNWIND_UNMAPPED && ends_stack(caller->pc))
        return UNWIND_WHOLE;
    if (trusted && by_table.outcome == STEP_TAKEN &&
        unwind_code_is_fake_return(walk->unwinder, &caller->code))
        return unwind_frames_add(&walk->frames, caller->pc + 1, caller->sp) ? UNWIND_WHOLE
                                                                            : UNWIND_TOO_DEEP;
    return accept(walk, frame, &by_table);
}
