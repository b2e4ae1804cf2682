/* Nearly every frame needs only the stack pointer, the frame pointer and the return address, so a
 * walk tracks just those. If it then meets a row that needs another register, it starts again and
 * restores every register of every frame. */
#include "unwind/unwind.h"

#include "unwind/dwarf_expression.h"
#include "unwind/rule_cache.h"

/* A step ends the walk with an `enum unwind_end`, or gives one of these. */
enum {
    STEP_TAKEN = -1,
    STEP_NEEDS_ALL_REGISTERS = -2
};

struct unwind_frame {
    uint64_t pc, sp, fp;
    bool sp_uncertain; /* an arm64 frame record does not tell where its frame ends */
    struct unwind_code code;
};

struct unwind_walk {
    struct unwinder *unwinder;
    const struct unwind_space *space;
    const struct unwind_input *input;
    const struct register_roles *roles;
    bool thorough;
    bool guessed;            /* some step had no unwind table behind it */
    struct registers others; /* of the current frame, where known; `frame` overrules them */
    struct unwind_frames frames;
};

static bool read_word(const struct unwind_walk *walk, uint64_t address, uint64_t *word)
{
    return stack_memory_read(&walk->input->memory, address, word);
}

static bool find_code(const struct unwind_walk *walk, struct unwind_frame *frame, uint64_t pc,
                      bool returning)
{
    uint64_t offset;
    frame->pc = pc;
    frame->code.binary = walk->space->find(walk->space->context, pc - returning, &offset);
    if (!frame->code.binary)
        return false;
    frame->code.offset = offset + returning;
    frame->code.returning = returning;
    return true;
}

static bool find_caller(const struct unwind_walk *walk, struct unwind_frame *frame, uint64_t pc)
{
    if (LIKELY(find_code(walk, frame, pc, true)))
        return true;
    /* arm64 signs return addresses in the bits that the kernel's address size leaves free. */
    static const uint8_t address_bits[] = {52, 48, 47, 42, 39};
    for (size_t i = 0; walk->input->arch == ARCH_AARCH64 && i < COUNT_OF(address_bits); i++)
        if (pc >> address_bits[i] &&
            find_code(walk, frame, pc & ((UINT64_C(1) << address_bits[i]) - 1), true))
            return true;
    return false;
}

/* By convention a return address of zero ends a stack. It is also what a wrong guess soon meets. */
static int return_to(const struct unwind_walk *walk, struct unwind_frame *frame, uint64_t pc)
{
    if (find_caller(walk, frame, pc))
        return STEP_TAKEN;
    return pc || walk->guessed ? UNWIND_UNMAPPED : UNWIND_WHOLE;
}

static bool has_frame_record(union unwind_rule rule)
{
    return rule.fp_saved && rule.return_words && rule.fp_words == -1;
}

static uint64_t stack_pointer(const struct unwind_frame *frame, union unwind_rule rule)
{
    if (LIKELY(!frame->sp_uncertain) || !has_frame_record(rule))
        return frame->sp;
    return frame->fp + 8 * ((uint64_t)rule.return_words + 1 - rule.cfa_words);
}

static inline int step_by_rule(struct unwind_walk *walk, struct unwind_frame *frame,
                               union unwind_rule rule)
{
    if (UNLIKELY(frame->sp_uncertain) && rule.kind == RULE_FROM_SP && !has_frame_record(rule))
        return UNWIND_NO_RULES;
    uint64_t sp = stack_pointer(frame, rule), pc;
    uint64_t cfa = (rule.kind == RULE_FROM_FP ? frame->fp : sp) + 8 * (uint64_t)rule.cfa_words;
    uint64_t return_slot = cfa - 8 * (uint64_t)rule.return_words;
    if (UNLIKELY(return_slot < frame->sp))
        return UNWIND_BAD_FRAME;
    if (LIKELY(rule.return_words)) {
        if (!read_word(walk, return_slot, &pc))
            return UNWIND_DUMP_ENDED;
    } else if (!frame->code.returning && walk->input->arch == ARCH_AARCH64 &&
               registers_have(&walk->others, walk->roles->return_address)) {
        pc = walk->others.values[walk->roles->return_address];
    } else {
        return UNWIND_BAD_FRAME;
    }
    /* In an epilogue the tables still name the slot that a register was popped from. */
    uint64_t fp_slot = return_slot + (uint64_t)(8 * (int64_t)rule.fp_words);
    if (rule.fp_saved && fp_slot >= frame->sp && !read_word(walk, fp_slot, &frame->fp))
        return UNWIND_DUMP_ENDED;
    frame->sp = cfa;
    frame->sp_uncertain = false;
    walk->others.known = 0;
    return return_to(walk, frame, pc);
}

/* Go's chain also leads from one stack to another. */
static int step_by_frame_pointer(struct unwind_walk *walk, struct unwind_frame *frame, bool go)
{
    uint64_t pc, fp;
    if (go && frame->fp == 0)
        return UNWIND_WHOLE;
    if (frame->fp % 8 || (!go && frame->fp - frame->sp > 64 << 20))
        return UNWIND_NO_RULES;
    if (!read_word(walk, frame->fp + 8, &pc) || !read_word(walk, frame->fp, &fp))
        return UNWIND_DUMP_ENDED;
    if (!find_caller(walk, frame, pc) ||
        !unwind_code_is_return_address(walk->unwinder, &frame->code))
        return UNWIND_NO_RULES;
    walk->guessed = true;
    frame->sp = frame->fp + 16;
    frame->sp_uncertain = walk->input->arch == ARCH_AARCH64;
    frame->fp = fp;
    walk->others.known = 0;
    return STEP_TAKEN;
}

static int step_by_inferred_rule(struct unwind_walk *walk, struct unwind_frame *frame,
                                 union unwind_rule rule)
{
    struct unwind_frame caller = *frame;
    walk->guessed = true;
    int step = step_by_rule(walk, &caller, rule);
    if (step == UNWIND_DUMP_ENDED)
        return step;
    if (step != STEP_TAKEN || !unwind_code_is_return_address(walk->unwinder, &caller.code))
        return step_by_frame_pointer(walk, frame, false);
    *frame = caller;
    return STEP_TAKEN;
}

static int enter(struct unwind_walk *walk, struct unwind_frame *frame,
                 const struct registers *caller, unsigned pc, bool interrupted)
{
    walk->others = *caller;
    frame->sp = caller->values[walk->roles->sp];
    frame->fp = caller->values[walk->roles->fp];
    frame->sp_uncertain = false;
    if (!interrupted)
        return return_to(walk, frame, caller->values[pc]);
    return find_code(walk, frame, caller->values[pc], false) ? STEP_TAKEN : UNWIND_UNMAPPED;
}

static int step_over_signal(struct unwind_walk *walk, struct unwind_frame *frame)
{
    const struct register_roles *roles = walk->roles;
    struct registers caller = {0};
    if (frame->sp_uncertain)
        return UNWIND_NO_RULES;
    for (uint64_t i = 0, value; i < roles->count; i++) {
        if (!read_word(walk, frame->sp + roles->signal_offset + 8 * i, &value))
            return UNWIND_DUMP_ENDED;
        registers_set(&caller, roles->signal_order[i], value);
    }
    return enter(walk, frame, &caller, roles->pc, true);
}

static int expression_failure(const struct unwind_walk *walk, enum dwarf_expression_result result)
{
    if (result == EXPRESSION_NEEDS_REGISTER)
        return walk->thorough ? UNWIND_NO_RULES : STEP_NEEDS_ALL_REGISTERS;
    return result == EXPRESSION_NEEDS_MEMORY ? UNWIND_DUMP_ENDED : UNWIND_BAD_FRAME;
}

/* Whether an epilogue has already restored the register that is said to be saved at `place`. Its
 * slot is then below the stack, or, found through a restored frame pointer, beyond the frame. */
static bool is_restored(const struct unwind_frame *frame, const struct unwind_expression *place,
                        const struct dwarf_expression_frame *state)
{
    uint64_t slot;
    return !frame->code.returning && dwarf_expression_is_in_memory(place) &&
           dwarf_expression_value(place, state, &slot) == EXPRESSION_OK &&
           (slot < frame->sp || slot >= state->cfa);
}

static int step_by_row(struct unwind_walk *walk, struct unwind_frame *frame)
{
    const struct register_roles *roles = walk->roles;
    const struct unwind_row *row = unwind_code_row(walk->unwinder, &frame->code);
    if (!row)
        return UNWIND_NO_RULES;
    registers_set(&walk->others, roles->sp, frame->sp);
    registers_set(&walk->others, roles->fp, frame->fp);
    registers_set(&walk->others, roles->pc, frame->pc);
    struct dwarf_expression_frame state = {
        .registers = &walk->others, .memory = &walk->input->memory, .cfa = 0};
    enum dwarf_expression_result result = dwarf_expression_value(&row->cfa, &state, &state.cfa);
    if (result != EXPRESSION_OK)
        return expression_failure(walk, result);

    struct registers caller = walk->others;
    registers_set(&caller, roles->sp, state.cfa);
    const struct unwind_expression *place = row->places;
    for (uint64_t saved = row->saved; saved; saved &= saved - 1, place++) {
        unsigned number = (unsigned)__builtin_ctzll(saved);
        if (number != roles->return_address && !row->signal && is_restored(frame, place, &state))
            continue;
        uint64_t value = 0;
        result = dwarf_expression_contents(place, &state, &value);
        registers_set(&caller, number, value);
        if (result == EXPRESSION_OK)
            continue;
        if (number == roles->return_address || number == roles->sp)
            return expression_failure(walk, result);
        caller.known &= ~(UINT64_C(1) << number);
    }
    bool return_saved = row->saved >> roles->return_address & 1;
    if (!registers_have(&caller, roles->return_address) ||
        (frame->code.returning && !return_saved) ||
        (!row->signal && caller.values[roles->sp] < frame->sp))
        return UNWIND_BAD_FRAME;
    return enter(walk, frame, &caller, roles->return_address, row->signal);
}

static inline int step(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule)
{
    if (LIKELY(rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP)) {
        if (UNLIKELY(rule.inferred))
            return step_by_inferred_rule(walk, frame, rule);
        return LIKELY(!walk->thorough) || frame->sp_uncertain ? step_by_rule(walk, frame, rule)
                                                              : step_by_row(walk, frame);
    }
    switch (rule.kind) {
    case RULE_ROOT:
        return UNWIND_WHOLE;
    case RULE_ROW:
        return step_by_row(walk, frame);
    case RULE_SIGNAL_RETURN:
        return step_over_signal(walk, frame);
    case RULE_NO_BINARY:
        return binary_traits(frame->code.binary)->name_only ? UNWIND_NO_RULES : UNWIND_NO_BINARY;
    default:
        return step_by_frame_pointer(walk, frame, rule.kind == RULE_GO);
    }
}

/* The function's prologue tells where an unknown frame pointer must be. */
static int step_by_frame_size(struct unwind_walk *walk, struct unwind_frame *frame,
                              union unwind_rule rule)
{
    uint64_t bytes;
    if (!unwind_table_frame_size(binary_unwind_table(frame->code.binary), frame->code.offset,
                                 frame->code.returning, &bytes))
        return UNWIND_BAD_FRAME;
    frame->fp = frame->sp + bytes;
    walk->guessed = true;
    return step_by_rule(walk, frame, rule) == STEP_TAKEN &&
                   unwind_code_is_return_address(walk->unwinder, &frame->code)
               ? STEP_TAKEN
               : UNWIND_BAD_FRAME;
}

/* Whether the frame pointer points at this frame's own record of its caller. */
static bool keeps_frame_pointer(const struct unwind_walk *walk, union unwind_rule rule)
{
    if (rule.kind == RULE_FROM_FP)
        return has_frame_record(rule) && rule.cfa_words == rule.return_words + 1U;
    if (rule.kind == RULE_FROM_SP) /* arm64's tables stay with sp */
        return has_frame_record(rule) && walk->input->arch == ARCH_AARCH64;
    return rule.kind == RULE_GO || rule.kind == RULE_NONE;
}

/* Repeats the kernel's walk within the copied bytes, to find its entry for the frame record at
 * `record`. Returns 0 if the walk did not come by there. */
static size_t chain_index_of(const struct unwind_walk *walk, uint64_t record)
{
    const struct unwind_input *input = walk->input;
    uint64_t fp = input->registers.values[walk->roles->fp], pc;
    size_t index = 1;
    for (; fp != record; index++) {
        if (index >= input->chain_count || !read_word(walk, fp + 8, &pc) ||
            !read_word(walk, fp, &fp) ||
            (uint32_t)pc != (uint32_t)input->chain[index]) /* the kernel strips signatures */
            return 0;
    }
    /* At a probe on a function's entry the kernel adds the caller, which has no record yet. */
    if (index == 1 && walk->frames.count > 1 && input->chain_count > 1 &&
        input->chain[1] == walk->frames.addresses[1])
        return 0;
    return index;
}

/* Past the copied bytes, the kernel's chain is right as long as each function keeps a record. */
static enum unwind_end follow_kernel_chain(struct unwind_walk *walk, struct unwind_frame *frame,
                                           union unwind_rule rule)
{
    const struct unwind_input *input = walk->input;
    uint64_t record =
        stack_pointer(frame, rule) + 8 * ((uint64_t)rule.cfa_words - rule.return_words - 1);
    if (!input->chain_count || !keeps_frame_pointer(walk, rule) ||
        (rule.kind == RULE_FROM_SP && frame->fp != record))
        return UNWIND_DUMP_ENDED;
    size_t index = chain_index_of(walk, frame->fp);
    for (; index && index < input->chain_count && keeps_frame_pointer(walk, rule); index++) {
        if (!find_caller(walk, frame, input->chain[index]) ||
            !unwind_code_is_return_address(walk->unwinder, &frame->code))
            break;
        if (!unwind_frames_add(&walk->frames, frame->pc, 0))
            return UNWIND_TOO_DEEP;
        rule = unwind_code_rule(walk->unwinder, &frame->code);
    }
    return rule.kind == RULE_ROOT ? UNWIND_WHOLE : UNWIND_DUMP_ENDED;
}

/* Each frame's place depends on the one before, so without this every frame waits for memory. */
static uint64_t prefetch(const struct stack_part *dump, uint64_t fetched, uint64_t sp)
{
    enum {
        LINE = 64,
        AHEAD = 12 * LINE
    };
    uint64_t at = sp - dump->address, end = MIN(at + AHEAD, dump->size);
    for (fetched = MAX(fetched, at); fetched < end; fetched += LINE)
        __builtin_prefetch(dump->bytes + fetched);
    return fetched;
}

static int walk_to_root(struct unwind_walk *walk)
{
    const struct registers *first = &walk->input->registers;
    struct unwind_frame frame = {.sp = first->values[walk->roles->sp],
                                 .fp = first->values[walk->roles->fp]};
    walk->others = *first;
    walk->frames.count = 0;
    if (!unwind_frames_add(&walk->frames, first->values[walk->roles->pc], frame.sp))
        return UNWIND_TOO_DEEP;
    if (!find_code(walk, &frame, first->values[walk->roles->pc], false))
        return UNWIND_UNMAPPED;
    uint64_t fetched = 0;
    for (;;) {
        fetched = prefetch(&walk->input->memory.dump, fetched, frame.sp);
        union unwind_rule rule = unwind_code_rule(walk->unwinder, &frame.code);
        int outcome =
            UNLIKELY(frame.fp == UNWIND_UNKNOWN_FRAME_POINTER) && rule.kind == RULE_FROM_FP
                ? step_by_frame_size(walk, &frame, rule)
                : step(walk, &frame, rule);
        if (outcome != STEP_TAKEN)
            return outcome == UNWIND_DUMP_ENDED ? (int)follow_kernel_chain(walk, &frame, rule)
                                                : outcome;
        if (!unwind_frames_add(&walk->frames, frame.pc + !frame.code.returning,
                               frame.sp_uncertain ? 0 : frame.sp))
            return UNWIND_TOO_DEEP;
    }
}

enum unwind_end unwind_stack(struct unwinder *unwinder, const struct unwind_space *space,
                             const struct unwind_input *input, struct unwind_frames *frames)
{
    const struct register_roles *roles = register_roles(input->arch);
    frames->count = 0;
    if (!roles || !registers_have(&input->registers, roles->pc) ||
        !registers_have(&input->registers, roles->sp) ||
        !registers_have(&input->registers, roles->fp))
        return UNWIND_NO_RULES;
    struct unwind_walk walk = {
        .unwinder = unwinder, .space = space, .input = input, .roles = roles, .frames = *frames};
    int end;
    while ((end = walk_to_root(&walk)) == STEP_NEEDS_ALL_REGISTERS)
        walk.thorough = true;
    frames->count = walk.frames.count;
    return end == UNWIND_DUMP_ENDED && !input->memory.dump.size && !input->memory.overflow.count
               ? UNWIND_NO_STACK
               : (enum unwind_end)end;
}
