/* Nearly every frame needs only the stack pointer, the frame pointer and the return address, and
 * its table is right. So a walk first tracks just those and checks nothing. If it meets a row that
 * needs another register, or ends anywhere but at a root, it starts again and does more. */
#include "unwind/walk.h"

enum {
    LARGEST_FRAME = 8 << 20, /* a caller further away is on another stack */
    NEAR_THE_SAMPLE = 3      /* frames */
};

/* In the order in which they are tried. The last two distrust the sampled frame, whose wrong table
 * may have found a stale return address. */
enum manner {
    HASTY,
    CAREFUL,
    FIRST_BY_CODE,
    FIRST_BEFORE_BREAKPOINT /* x86's leaves the instruction pointer a byte into the probed code */
};

/* Each frame's place depends on the one before, so without this every frame waits for memory. */
static uint64_t fetch_ahead(const struct stack_part *dump, uint64_t fetched, uint64_t sp)
{
    enum {
        LINE = 64,
        AHEAD = 12 * LINE
    };
    uint64_t at = sp - dump->address, end = MIN(at + AHEAD, dump->size);
    for (fetched = MAX(fetched, at); fetched < end; fetched += LINE)
        prefetch(dump->bytes + fetched);
    return fetched;
}

static inline bool is_plain(union unwind_rule rule, const struct unwind_frame *frame)
{
    return !rule.inferred &&
           (rule.kind == RULE_FROM_SP ||
            (rule.kind == RULE_FROM_FP && frame->fp != UNWIND_UNKNOWN_FRAME_POINTER));
}

/* Says why the caller of `frame` was not copied. `callee_sp` is that of the frame before. */
static enum unwind_end explain_miss(struct unwind_walk *walk, struct unwind_frame *frame,
                                    union unwind_rule rule, uint64_t callee_sp)
{
    uint64_t word, from = frame->sp, to = walk->missed;
    bool has_left = !stack_memory_read(&walk->memory, frame->sp - 8, &word) &&
                    !stack_memory_read(&walk->memory, frame->sp, &word) && frame->sp != callee_sp;
    if (has_left) {
        from = callee_sp;
        to = frame->sp;
    }
    walk->outgrows_dump = rule.kind == RULE_FROM_SP && !rule.inferred && frame->code.returning &&
                          walk->frames.count <= NEAR_THE_SAMPLE &&
                          walk_is_at_return_address(walk, frame);
    bool may_switch = has_left || rule.kind != RULE_FROM_SP;
    bool elsewhere =
        may_switch && (to < from ? is_other_stack(to, from) : to - from > LARGEST_FRAME);
    /* Code without tables may keep anything in the frame pointer's register. */
    if (rule.kind == RULE_NONE && !has_left && (elsewhere || walk->memory.overflow.reaches_top))
        return UNWIND_NO_RULES;
    if (walk->memory.overflow.hints)
        stack_memory_wish(&walk->memory, from, to, may_switch);
    enum unwind_end end = kernel_chain_follow(walk, frame, rule);
    return end == UNWIND_DUMP_ENDED && elsewhere ? UNWIND_OTHER_STACK : end;
}

static inline __attribute__((always_inline)) int walk_once(struct unwind_walk *walk,
                                                           enum manner manner, bool plainly)
{
    const struct registers *first = &walk->input->registers;
    uint64_t pc = first->values[walk->roles->pc];
    struct unwind_frame frame = {.sp = first->values[walk->roles->sp],
                                 .fp = first->values[walk->roles->fp]};
    walk->others = *first;
    walk->guessed = walk->outgrows_dump = false;
    walk->frames.count = 0;
    pc -= manner == FIRST_BEFORE_BREAKPOINT;
    if (!unwind_frames_add(&walk->frames, pc, frame.sp))
        return UNWIND_TOO_DEEP;
    if (!walk_find_code(walk, &frame, pc, false))
        return UNWIND_UNMAPPED;
    union unwind_rule rule = manner == FIRST_BY_CODE
                                 ? unwind_code_inferred_rule(walk->unwinder, &frame.code)
                                 : unwind_code_rule(walk->unwinder, &frame.code);
    for (uint64_t fetched = 0, callee_sp = frame.sp;;) {
        uint64_t sp = frame.sp;
        int outcome;
        fetched = fetch_ahead(&walk->memory.dump, fetched, sp);
        if (plainly && LIKELY(is_plain(rule, &frame)))
            outcome = step_by_rule(walk, &frame, rule);
        else if (manner == HASTY)
            outcome = step_by_any_rule(walk, &frame, rule);
        else
            outcome = step_checked(walk, &frame, rule);
        if (outcome != STEP_TAKEN)
            return outcome == UNWIND_DUMP_ENDED ? (int)explain_miss(walk, &frame, rule, callee_sp)
                                                : outcome;
        if (!unwind_frames_add(&walk->frames, frame.pc + !frame.code.returning,
                               frame.sp_uncertain ? 0 : frame.sp))
            return UNWIND_TOO_DEEP;
        callee_sp = sp;
        rule = unwind_code_rule(walk->unwinder, &frame.code);
    }
}

static __attribute__((noinline)) enum unwind_end walk_slowly(struct unwind_walk *walk,
                                                             enum manner manner)
{
    int end;
    while ((end = walk_once(walk, manner, false)) == STEP_NEEDS_ALL_REGISTERS)
        walk->thorough = true;
    return (enum unwind_end)end;
}

/* Whether a table other than the sampled instruction's own would take it somewhere else. */
static bool has_second_opinion(struct unwind_walk *walk, enum manner manner)
{
    struct unwind_frame frame;
    if (!walk_find_code(walk, &frame, walk->frames.addresses[0], false))
        return false;
    union unwind_rule rule = unwind_code_rule(walk->unwinder, &frame.code), other;
    if (manner == FIRST_BY_CODE) {
        if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
            return false;
        other = unwind_code_inferred_rule(walk->unwinder, &frame.code);
        return other.inferred && (other.kind != rule.kind || other.cfa_words != rule.cfa_words);
    }
    if (!walk->input->in_kernel || walk->input->arch != ARCH_X86_64 ||
        !walk_find_code(walk, &frame, frame.pc - 1, false))
        return false;
    other = unwind_code_rule(walk->unwinder, &frame.code);
    return other.bits != rule.bits &&
           (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP || other.kind == RULE_FROM_SP);
}

static enum unwind_end walk_again(struct unwind_walk *walk)
{
    enum unwind_end end = walk_slowly(walk, CAREFUL);
    /* Even a stale return address shows where its frame lay, and the root lies beyond that. */
    if (end == UNWIND_DUMP_ENDED && walk->outgrows_dump && !walk->input->chain_count)
        return end;
    bool overwritten = false;
    for (enum manner manner = FIRST_BY_CODE;
         manner <= FIRST_BEFORE_BREAKPOINT && end != UNWIND_WHOLE; manner++) {
        if (!has_second_opinion(walk, manner))
            continue;
        if (walk_slowly(walk, manner) == UNWIND_WHOLE)
            return UNWIND_WHOLE;
        overwritten = true;
    }
    return overwritten ? walk_slowly(walk, CAREFUL) : end;
}

/* clone() returns in both threads, and only its result, in register 0, tells the new one. */
static bool is_new_thread(const struct unwind_walk *walk)
{
    const struct registers *registers = &walk->input->registers;
    struct unwind_frame frame;
    return registers_have(registers, 0) && !registers->values[0] && walk->frames.count &&
           walk_find_code(walk, &frame, walk->frames.addresses[0], false) &&
           binary_traits(frame.code.binary)->is_file &&
           unwind_table_starts_thread(binary_unwind_table(frame.code.binary), frame.code.offset);
}

static bool deserves_care(enum unwind_end end, size_t frame_count)
{
    if (end == UNWIND_DUMP_ENDED)
        return frame_count <= NEAR_THE_SAMPLE;
    return end == UNWIND_NO_RULES || end == UNWIND_UNMAPPED || end == UNWIND_BAD_FRAME ||
           end == UNWIND_OTHER_STACK;
}

enum unwind_end unwind_stack(struct unwinder *unwinder, const struct unwind_space *space,
                             const struct unwind_input *input, struct unwind_frames *frames)
{
    const struct register_roles *roles =
        input->is_32_bit ? register_roles_32(input->arch) : register_roles(input->arch);
    struct unwind_walk walk = {.unwinder = unwinder,
                               .space = space,
                               .input = input,
                               .roles = roles,
                               .memory = input->memory,
                               .frames = *frames};
    int end = UNWIND_NO_RULES;
    walk.frames.count = 0;
    if (roles && registers_have(&input->registers, roles->pc) &&
        registers_have(&input->registers, roles->sp) &&
        registers_have(&input->registers, roles->fp)) {
        end = input->is_32_bit ? STEP_NEEDS_ALL_REGISTERS : walk_once(&walk, HASTY, true);
        if (end == STEP_NEEDS_ALL_REGISTERS) {
            walk.thorough = true;
            end = (int)walk_slowly(&walk, HASTY);
        }
        if (!input->memory.dump.size && !input->memory.overflow.count &&
            (end == UNWIND_DUMP_ENDED || end == UNWIND_OTHER_STACK))
            end = UNWIND_NO_STACK;
        if (end != UNWIND_WHOLE && is_new_thread(&walk)) {
            walk.frames.count = 1;
            end = UNWIND_WHOLE;
        }
        if (deserves_care((enum unwind_end)end, walk.frames.count))
            end = (int)walk_again(&walk);
    } else if (input->chain_count) {
        unwind_frames_add(&walk.frames, input->chain[0], 0);
    }
    if (end != UNWIND_WHOLE && end != UNWIND_TOO_DEEP)
        kernel_chain_append(&walk);
    frames->count = walk.frames.count;
    return (enum unwind_end)end;
}
