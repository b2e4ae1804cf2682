/* The kernel starts its chain at the interrupted instruction. With IBS and older PEBS the other
 * registers are the interrupt's too, so that address gives the true stack. Adaptive PEBS has the
 * event's registers on some kernels, and a sample does not say so. Then both addresses are tried.
 */
#include "unwind/skid.h"

#include "unwind/walk.h"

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

enum unwind_end unwind_skidded_stack(struct unwinder *unwinder, const struct unwind_space *space,
                                     const struct unwind_input *input, struct unwind_frames *frames)
{
    const struct register_roles *roles =
        input->is_32_bit ? register_roles_32(input->arch) : register_roles(input->arch);
    if (!roles || input->registers.values[roles->pc] == input->chain[0])
        return unwind_stack(unwinder, space, input, frames);
    struct unwind_input interrupted = *input;
    registers_set(&interrupted.registers, roles->pc, input->chain[0]);
    enum unwind_end end = unwind_stack(unwinder, space, &interrupted, frames);
    enum stack_credit credit = credit_of(space, frames, end);
    if (credit != CREDIT_CUT && space->precise_registers == PRECISE_REGISTERS_OF_INTERRUPT)
        return end;
    /* Where it is the unlikely one it needs proof, as a cut stack is better than a wrong one. */
    bool unlikely = space->precise_registers == PRECISE_REGISTERS_OF_EVENT;
    enum unwind_end other_end = unwind_stack(unwinder, space, input, frames);
    enum stack_credit other = credit_of(space, frames, other_end);
    if (other > credit || (unlikely && (credit != CREDIT_CALLED || other == CREDIT_CALLED)))
        return other_end;
    return unwind_stack(unwinder, space, &interrupted, frames);
}
