/* The steps from a frame to its caller, other than the commonest. */
#include "base/text.h"
#include "unwind/dwarf_expression.h"
#include "unwind/walk.h"

/* Go's chain also leads from one stack to another. */
static int step_by_frame_pointer(struct unwind_walk *walk, struct unwind_frame *frame, bool go)
{
    uint64_t size = walk->roles->word_size, mask = UINT64_MAX >> (64 - 8 * size), pc, fp;
    /* A JIT keeps frame pointers only if asked to, so its zero must be the end of a chain. */
    if (go && frame->fp == 0)
        return walk->guessed || !binary_traits(frame->code.binary)->is_generated ? UNWIND_WHOLE
                                                                                 : UNWIND_NO_RULES;
    if (frame->fp % size || (!go && frame->fp - frame->sp > 64 << 20))
        return UNWIND_NO_RULES;
    if (!walk_read(walk, frame->fp + size, &pc) || !walk_read(walk, frame->fp, &fp))
        return UNWIND_DUMP_ENDED;
    if (!walk_find_caller(walk, frame, pc & mask) || !walk_is_at_return_address(walk, frame))
        return UNWIND_NO_RULES;
    walk->guessed = true;
    frame->sp = frame->fp + 2 * size;
    frame->sp_uncertain = walk->input->arch == ARCH_AARCH64;
    frame->fp = fp & mask;
    walk->others.known = 0;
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
        return walk_return_to(walk, frame, caller->values[pc]);
    return walk_find_code(walk, frame, caller->values[pc], false) ? STEP_TAKEN : UNWIND_UNMAPPED;
}

static int step_over_signal(struct unwind_walk *walk, struct unwind_frame *frame)
{
    const struct register_roles *roles = walk->roles;
    struct registers caller = {0};
    if (frame->sp_uncertain || !roles->signal_order)
        return UNWIND_NO_RULES;
    for (uint64_t i = 0, value; i < roles->count; i++) {
        if (!walk_read(walk, frame->sp + roles->signal_offset + 8 * i, &value))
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
 * slot is then below what was copied, or, found through a restored frame pointer, beyond the frame.
 */
static bool is_restored(const struct unwind_frame *frame, const struct unwind_expression *place,
                        const struct dwarf_expression_frame *state)
{
    uint64_t slot, word;
    return !frame->code.returning && dwarf_expression_is_in_memory(place) &&
           dwarf_expression_value(place, state, &slot) == EXPRESSION_OK &&
           state->cfa >= frame->sp &&
           (slot < frame->sp ? !stack_part_read(&state->memory->red_zone, slot, &word)
                             : slot >= state->cfa);
}

static int step_by_row(struct unwind_walk *walk, struct unwind_frame *frame, bool inferred)
{
    const struct register_roles *roles = walk->roles;
    const struct unwind_row *row = unwind_code_row(walk->unwinder, &frame->code, inferred);
    if (!row)
        return UNWIND_NO_RULES;
    registers_set(&walk->others, roles->sp, frame->sp);
    registers_set(&walk->others, roles->fp, frame->fp);
    registers_set(&walk->others, roles->pc, frame->pc);
    struct dwarf_expression_frame state = {.registers = &walk->others,
                                           .memory = &walk->memory,
                                           .word_size = roles->word_size,
                                           .missed = &walk->missed};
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
        (!row->signal && caller.values[roles->sp] < frame->sp &&
         !is_other_stack(caller.values[roles->sp], frame->sp)))
        return UNWIND_BAD_FRAME;
    /* A row that leads to its own frame would fill the stack with it. */
    if (caller.values[roles->sp] == frame->sp && caller.values[roles->return_address] == frame->pc)
        return UNWIND_BAD_FRAME;
    return enter(walk, frame, &caller, roles->return_address, row->signal);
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
    return step_by_rule(walk, frame, rule) == STEP_TAKEN && walk_is_at_return_address(walk, frame)
               ? STEP_TAKEN
               : UNWIND_BAD_FRAME;
}

int step_unchecked(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule)
{
    if (rule.kind == RULE_ROW || (walk->thorough && !frame->sp_uncertain))
        return step_by_row(walk, frame, rule.inferred);
    return step_by_rule(walk, frame, rule);
}

static int step_by_inferred_rule(struct unwind_walk *walk, struct unwind_frame *frame,
                                 union unwind_rule rule)
{
    struct unwind_frame caller = *frame;
    int step = step_unchecked(walk, &caller, rule);
    if (step == UNWIND_DUMP_ENDED || step == STEP_NEEDS_ALL_REGISTERS)
        return step;
    /* arm64's ABI ends the chain of frame records with an empty one. */
    if (step == UNWIND_UNMAPPED && !caller.pc && !caller.fp && !walk->guessed &&
        walk->input->arch == ARCH_AARCH64 && frame->code.returning && rule_has_frame_record(rule))
        return UNWIND_WHOLE;
    if (step != STEP_TAKEN || !walk_is_at_return_address(walk, &caller))
        return step_by_frame_pointer(walk, frame, false);
    *frame = caller;
    return STEP_TAKEN;
}

/* The vDSO of a 32-bit process is not the one that we have. Its system calls push the frame pointer
 * last of three registers. */
static int step_out_of_vdso_32(struct unwind_walk *walk, struct unwind_frame *frame)
{
    struct unwind_frame caller = {.sp = frame->sp + 16};
    uint64_t pc;
    if (frame->code.returning || !walk_read(walk, frame->sp, &caller.fp) ||
        !walk_read(walk, frame->sp + 12, &pc) || !walk_find_caller(walk, &caller, (uint32_t)pc) ||
        !walk_is_at_return_address(walk, &caller))
        return step_by_frame_pointer(walk, frame, false);
    caller.fp = (uint32_t)caller.fp;
    *frame = caller;
    return STEP_TAKEN;
}

/* Erlang's scheduler runs on a stack of its own, with the last process's frame pointer. A process
 * returns to normal_exit, which is known even if its stack was not copied. */
bool walk_is_at_erlang_root(const struct unwind_walk *walk, const struct unwind_frame *frame)
{
    if (walk->guessed || !binary_links_stacks(frame->code.binary))
        return false;
    const struct symbol *function =
        binary_symbol(frame->code.binary, frame->code.offset - frame->code.returning);
    return function && (text_ends_with(function->raw_name, "global::process_main") ||
                        strstr(function->raw_name, "erts_beamasm:normal_exit/"));
}

static int step_without_table(struct unwind_walk *walk, struct unwind_frame *frame, bool go)
{
    if (go && walk_is_at_erlang_root(walk, frame))
        return UNWIND_WHOLE;
    if (!frame->code.returning && step_out_of_unlinked_frame(walk, frame))
        return STEP_TAKEN;
    return step_by_frame_pointer(walk, frame, go);
}

static int step_by_runtime(struct unwind_walk *walk, struct unwind_frame *frame)
{
    struct unwind_step step = {.pc = frame->pc,
                               .sp = frame->sp,
                               .fp = frame->fp,
                               .returning = frame->code.returning,
                               .sp_uncertain = frame->sp_uncertain,
                               .registers = &walk->others,
                               .memory = &walk->memory};
    enum unwind_step_result result = walk->space->step(walk->space->step_context, &step);
    if (walk->frames.notes)
        walk->frames.notes[walk->frames.count - 1] = (struct unwind_note){frame->fp, step.note};
    switch (result) {
    case UNWIND_STEP_DECLINED:
        return step_without_table(walk, frame, false);
    case UNWIND_STEP_MISSED:
        walk->missed = step.missed;
        return UNWIND_DUMP_ENDED;
    case UNWIND_STEP_ROOT:
        return UNWIND_WHOLE;
    case UNWIND_STEP_FAILED:
        return UNWIND_BAD_FRAME;
    case UNWIND_STEP_TAKEN:
        break;
    }
    frame->sp = step.sp;
    frame->fp = step.fp;
    frame->sp_uncertain = false;
    walk->others.known = 0;
    return walk_return_to(walk, frame, step.pc);
}

int step_by_any_rule(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule)
{
    if (walk->input->is_32_bit && binary_key(frame->code.binary)->kind == BINARY_VDSO)
        return step_out_of_vdso_32(walk, frame);
    if (rule.kind == RULE_FROM_FP && frame->fp == UNWIND_UNKNOWN_FRAME_POINTER)
        return step_by_frame_size(walk, frame, rule);
    switch (rule.kind) {
    case RULE_FROM_SP:
    case RULE_FROM_FP:
    case RULE_ROW:
        return rule.inferred ? step_by_inferred_rule(walk, frame, rule)
                             : step_unchecked(walk, frame, rule);
    case RULE_ROOT:
        return UNWIND_WHOLE;
    case RULE_SIGNAL_RETURN:
        return step_over_signal(walk, frame);
    case RULE_PROBE_PAGE:
        return step_out_of_probe(walk, frame);
    case RULE_PROBE_CALL:
        return step_out_of_probe_call(walk, frame);
    case RULE_NO_BINARY:
        return binary_traits(frame->code.binary)->name_only ? UNWIND_NO_RULES : UNWIND_NO_BINARY;
    default:
        if (walk->space->step && binary_traits(frame->code.binary)->is_generated)
            return step_by_runtime(walk, frame);
        return step_without_table(walk, frame, rule.kind == RULE_GO);
    }
}
