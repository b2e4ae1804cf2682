#include "runtime/hotspot/frame.h"

#include "arch/instruction.h"
#include "runtime/hotspot/compiled.h"

enum {
    LONGEST_CALL = 8,      /* bytes */
    LONGEST_ADAPTER = 1024 /* instructions */
};

uint64_t java_frame_register(const struct java_frame *frame, unsigned number)
{
    const struct registers *registers = frame->step->registers;
    bool is_known = !frame->step->returning && registers_have(registers, number);
    return is_known ? registers->values[number] : 0;
}

bool java_frame_read(struct java_frame *frame, uint64_t address, uint64_t *word)
{
    if (stack_memory_read(frame->step->memory, address, word))
        return true;
    frame->step->missed = address;
    return false;
}

bool java_frame_is_return(struct java_frame *frame, uint64_t pc)
{
    const struct code_blob *blob = code_cache_find(frame->jvm, pc, frame->step->time, false);
    if (!blob)
        return false;
    /* The interpreter pushes addresses that follow no call. */
    if (blob->kind == CODE_INTERPRETER || pc == blob->deopt_handlers[0] ||
        pc == blob->deopt_handlers[1] || compiled_describes(frame->jvm, blob, pc))
        return true;
    uint64_t at = pc - blob->code_start, size = MIN(at, LONGEST_CALL);
    return instruction_ends_in_call(ARCH_X86_64, blob->code.at + at - size, size);
}

bool java_frame_return(struct java_frame *frame, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct unwind_step *step = frame->step;
    /* Only an interrupted frame can have had its return address in a register. */
    if (step->returning && sp <= step->sp)
        return false;
    step->pc = pc;
    step->sp = sp;
    step->fp = fp;
    return true;
}

bool java_frame_return_by_record(struct java_frame *frame, uint64_t sp)
{
    uint64_t pc, fp;
    return java_frame_read(frame, sp - 8, &pc) && java_frame_read(frame, sp - 16, &fp) &&
           java_frame_return(frame, pc, sp, fp);
}

struct lookahead java_frame_lookahead(const struct java_frame *frame)
{
    const struct unwind_step *step = frame->step;
    struct lookahead run = {.code = frame->blob->code,
                            .code_start = frame->blob->code_start,
                            .pc = step->pc,
                            .registers = *step->registers,
                            .memory = step->memory};
    registers_set(&run.registers, X86_RSP, step->sp);
    registers_set(&run.registers, X86_RBP, step->fp);
    return run;
}

bool java_frame_return_after(struct java_frame *frame, struct lookahead *run, uint64_t slot,
                             uint64_t sp, bool is_sure)
{
    uint64_t pc;
    if (!registers_have(&run->registers, X86_RSP))
        return false;
    if (!lookahead_read(run, slot, &pc) || !registers_have(&run->registers, X86_RBP)) {
        frame->step->missed = run->missed;
        return false;
    }
    return (is_sure || java_frame_is_return(frame, pc)) &&
           java_frame_return(frame, pc, sp, run->registers.values[X86_RBP]);
}

/* On entry the return address is on top, and r13 is the caller's stack pointer from before any
 * adapter moved it. */
bool java_frame_run_through(struct java_frame *frame, uint64_t frame_linked)
{
    struct lookahead run = java_frame_lookahead(frame);
    const struct registers *registers = &run.registers;
    enum lookahead_event event = LOOKAHEAD_STEPPED;
    for (int i = 0; i < LONGEST_ADAPTER && event <= LOOKAHEAD_CALLED && run.pc != frame_linked; i++)
        event = lookahead_step(&run);
    uint64_t sp = lookahead_sp(&run), fp;
    bool has_r13 = registers_have(registers, X86_R13);
    uint64_t r13 = has_r13 ? registers->values[X86_R13] : 0;

    if (event == LOOKAHEAD_RETURNS || event == LOOKAHEAD_LEAVES)
        return java_frame_return_after(frame, &run, sp, sp + 8, false);
    if (event == LOOKAHEAD_JUMPS) {
        if (java_frame_return_after(frame, &run, sp, r13 - sp < 4096 ? r13 : sp + 8, false))
            return true;
        /* It has popped the return address, and jumps there. */
        return java_frame_is_return(frame, run.pc) && registers_have(registers, X86_RBP) &&
               java_frame_return(frame, run.pc, sp, registers->values[X86_RBP]);
    }
    if (run.pc != frame_linked || !has_r13 || !lookahead_read(&run, sp, &fp))
        return false;
    registers_set(&run.registers, X86_RBP, fp);
    return java_frame_return_after(frame, &run, sp + 8, r13, false);
}
