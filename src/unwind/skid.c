/* The kernel starts its chain at the interrupted instruction. With IBS and older PEBS the other
 * registers are the interrupt's too, so that address gives the true stack. Adaptive PEBS has the
 * event's registers on some kernels, and a sample does not say so. Then both addresses are tried.
 */
#include "unwind/skid.h"

#include "arch/instruction.h"
#include "unwind/walk.h"

enum {
    MOST_WORDS_SEARCHED = 512,
    LONGEST_INSTRUCTION = 15
};

enum stack_credit {
    CREDIT_CUT,
    CREDIT_OTHER_CALLEE, /* as after a tail call, or from a stale return address */
    CREDIT_NO_EVIDENCE,
    CREDIT_CALLED /* the first caller called the first frame's function */
};

static enum stack_credit credit_of(const struct unwind_space *space,
                                   const struct unwind_frames *frames, enum unwind_end end)
{
    if (frames->count < 2)
        return end == UNWIND_WHOLE ? CREDIT_NO_EVIDENCE : CREDIT_CUT;
    uint64_t sampled, call, callee;
    struct binary *binary = space->find(space->context, frames->addresses[0], &sampled);
    struct binary *caller = space->find(space->context, frames->addresses[1] - 1, &call);
    enum stack_credit credit = CREDIT_NO_EVIDENCE;
    if (binary && caller && binary_traits(caller)->is_file &&
        unwind_table_direct_callee(binary_unwind_table(caller), call + 1, &callee)) {
        const struct symbol *function = binary_symbol(binary, sampled);
        if (binary != caller || (function && function->start != callee))
            credit = CREDIT_OTHER_CALLEE;
        else if (function)
            credit = CREDIT_CALLED;
    }
    /* A stack may be cut further out, whatever its start. */
    return end == UNWIND_WHOLE || credit == CREDIT_CALLED ? credit : CREDIT_CUT;
}

/* An overwritten return address is often 0, which also ends a coroutine's stack. */
static enum unwind_end unwind_warily(struct unwinder *unwinder, const struct unwind_space *space,
                                     const struct unwind_input *input, struct unwind_frames *frames)
{
    enum unwind_end end = unwind_stack(unwinder, space, input, frames);
    struct unwind_code code = {0};
    if (end == UNWIND_WHOLE && frames->count == 1)
        code.binary = space->find(space->context, frames->addresses[0], &code.offset);
    return code.binary && unwind_code_rule(unwinder, &code).kind != RULE_ROOT ? UNWIND_UNMAPPED
                                                                              : end;
}

/* PEBS has the address of an instruction, and the registers that it left behind. */
static void pass_instruction(const struct unwind_space *space, struct unwind_input *input)
{
    const struct register_roles *roles = register_roles(input->arch);
    uint64_t offset, *values = input->registers.values;
    struct binary *binary = space->find(space->context, values[roles->pc], &offset);
    if (!binary || !binary_traits(binary)->is_file)
        return;
    struct cursor code = binary_code(binary, offset, LONGEST_INSTRUCTION);
    size_t size = cursor_left(&code);
    if (!size)
        return;
    struct instruction done = instruction_decode(input->arch, cursor_bytes(&code, size), size, 0);
    if (done.kind == INSTRUCTION_CALL)
        values[roles->sp] += 8;
    else if (done.kind == INSTRUCTION_OTHER)
        values[roles->pc] += done.length;
}

/* Whether the word is the return address of a direct call to that function. */
static bool returns_from(const struct unwind_space *space, uint64_t word,
                         const struct binary *binary, const struct symbol *function)
{
    uint64_t call, callee;
    struct binary *caller = space->find(space->context, word - 1, &call);
    return caller == binary &&
           unwind_table_direct_callee(binary_unwind_table(caller), call + 1, &callee) &&
           callee == function->start;
}

/* If the thread has returned since the event, its frames from then may be overwritten, but the dump
 * starts below the interrupted function's return address, which tells where its caller's frame is.
 */
static bool unwind_from_return(struct unwinder *unwinder, const struct unwind_space *space,
                               const struct unwind_input *input, struct unwind_frames *frames)
{
    const struct register_roles *roles = register_roles(input->arch);
    uint64_t offset, word, start = input->registers.values[roles->sp];
    struct binary *binary = space->find(space->context, input->chain[0], &offset);
    const struct symbol *function =
        binary && binary_traits(binary)->is_file ? binary_symbol(binary, offset) : NULL;
    for (uint64_t at = start; function && at < start + 8 * MOST_WORDS_SEARCHED &&
                              stack_memory_read(&input->memory, at, &word);
         at += 8) {
        if (!returns_from(space, word, binary, function))
            continue;
        /* The caller's frame pointer is unchanged, or saved next to the return address. */
        uint64_t pointers[] = {input->registers.values[roles->fp], UNWIND_UNKNOWN_FRAME_POINTER,
                               UNWIND_UNKNOWN_FRAME_POINTER};
        stack_memory_read(&input->memory, at - 8, &pointers[1]);
        for (size_t i = 0; i < COUNT_OF(pointers); i++) {
            struct unwind_input entering = *input;
            entering.chain_count = entering.registers.known = 0;
            registers_set(&entering.registers, roles->pc,
                          input->chain[0] - (offset - function->start));
            registers_set(&entering.registers, roles->sp, at);
            registers_set(&entering.registers, roles->fp, pointers[i]);
            if (unwind_warily(unwinder, space, &entering, frames) == UNWIND_WHOLE) {
                frames->addresses[0] = input->chain[0];
                return true;
            }
        }
    }
    return false;
}

/* Tries the event's own registers, where they may be what the sample has. */
static enum unwind_end unwind_event(struct unwinder *unwinder, const struct unwind_space *space,
                                    const struct unwind_input *input, bool is_exact,
                                    struct unwind_frames *frames)
{
    struct unwind_input event = *input;
    if (is_exact && space->precise_registers == PRECISE_REGISTERS_OF_EVENT)
        pass_instruction(space, &event);
    enum unwind_end end = unwind_warily(unwinder, space, &event, frames);
    if (frames->count && is_exact)
        frames->addresses[0] = input->registers.values[register_roles(input->arch)->pc];
    return end;
}

enum unwind_end unwind_skidded_stack(struct unwinder *unwinder, const struct unwind_space *space,
                                     const struct unwind_input *input, bool is_exact,
                                     struct unwind_frames *frames)
{
    const struct register_roles *roles =
        input->is_32_bit ? register_roles_32(input->arch) : register_roles(input->arch);
    bool is_x86_64 = input->arch == ARCH_X86_64 && !input->is_32_bit;
    if (!roles || input->registers.values[roles->pc] == input->chain[0])
        return unwind_stack(unwinder, space, input, frames);
    is_exact &= is_x86_64 && !input->in_kernel;
    struct unwind_input interrupted = *input;
    registers_set(&interrupted.registers, roles->pc, input->chain[0]);
    enum unwind_end end = unwind_warily(unwinder, space, &interrupted, frames);
    enum stack_credit credit = credit_of(space, frames, end);
    if (credit != CREDIT_CUT && space->precise_registers == PRECISE_REGISTERS_OF_INTERRUPT)
        return end;
    /* Where it is the unlikely one it needs proof, as a cut stack is better than a wrong one. */
    bool unlikely = space->precise_registers == PRECISE_REGISTERS_OF_EVENT;
    enum unwind_end other_end = unwind_event(unwinder, space, input, is_exact, frames);
    enum stack_credit other = credit_of(space, frames, other_end);
    if (unlikely && is_x86_64 && credit != CREDIT_CALLED && other == CREDIT_CUT)
        return unwind_from_return(unwinder, space, input, frames)
                   ? UNWIND_WHOLE
                   : unwind_event(unwinder, space, input, is_exact, frames);
    if (other > credit || (unlikely && (credit != CREDIT_CALLED || other == CREDIT_CALLED)))
        return other_end;
    return unwind_warily(unwinder, space, &interrupted, frames);
}
