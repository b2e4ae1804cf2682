/* A compiled method's frame has a fixed size and ends with the caller's frame pointer and the
 * return address, except in its prologue and epilogue and around calls of the VM's leaf functions.
 */
#include "runtime/hotspot/compiled.h"
#include "runtime/hotspot/frame.h"

enum {
    FRAME_IS_WHOLE = 1, /* in a blob's `shapes` */
    /* In instructions: how far a change of the stack pointer is looked for, and then followed. */
    NEAR = 40,
    FAR = 256
};

static bool leave_whole_frame(struct java_frame *frame)
{
    return java_frame_return_by_record(frame, frame->step->sp + frame->blob->frame_size);
}

static bool note_whole_frame(struct java_frame *frame)
{
    *map_at(&frame->blob->shapes, code_point(frame->step->pc, frame->step->returning)) =
        FRAME_IS_WHOLE;
    return leave_whole_frame(frame);
}

static bool leave_by_looking_ahead(struct java_frame *frame)
{
    const struct code_blob *blob = frame->blob;
    struct lookahead run = java_frame_lookahead(frame);
    uint64_t start = frame->step->pc, first_sp = frame->step->sp;
    bool in_prologue = start < blob->frame_complete, has_moved = false;
    enum lookahead_event event = LOOKAHEAD_STEPPED;
    for (int i = 0; i < (has_moved || in_prologue ? FAR : NEAR) && event <= LOOKAHEAD_CALLED; i++) {
        event = lookahead_step(&run);
        uint64_t rise = lookahead_sp(&run) - first_sp;
        if (!has_moved && rise && rise + 16 == blob->frame_size)
            return note_whole_frame(frame);
        has_moved |= rise != 0;
        if ((in_prologue && run.pc == blob->frame_complete) ||
            (event == LOOKAHEAD_CALLED && compiled_describes(frame->jvm, blob, run.pc)))
            break;
    }
    uint64_t sp = lookahead_sp(&run), fp;
    if (!registers_have(&run.registers, X86_RSP))
        return !in_prologue && leave_whole_frame(frame);
    if (event == LOOKAHEAD_RETURNS)
        return java_frame_return_after(frame, &run, sp, sp + 8, true);
    /* A switch jumps indirectly too, and an exception's handler leaves with the frame in place. */
    bool is_gone = sp > first_sp || in_prologue || !blob->frame_size;
    if (event == LOOKAHEAD_LEAVES || (event == LOOKAHEAD_JUMPS && is_gone)) {
        if (java_frame_return_after(frame, &run, sp, sp + 8, in_prologue))
            return true;
        return !is_gone && leave_whole_frame(frame);
    }
    if (sp == first_sp && !in_prologue)
        return note_whole_frame(frame);
    sp += blob->frame_size;
    if (!lookahead_read(&run, sp - 16, &fp)) {
        frame->step->missed = run.missed;
        return false;
    }
    registers_set(&run.registers, X86_RBP, fp);
    return java_frame_return_after(frame, &run, sp - 8, sp, false);
}

bool java_frame_leave_compiled(struct java_frame *frame)
{
    struct unwind_step *step = frame->step;
    struct code_blob *blob = frame->blob;
    uint64_t pc = step->pc;
    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]) {
        if (!java_frame_read(frame, step->sp + blob->original_pc_slot, &pc))
            return false;
        if (compiled_describes(frame->jvm, blob, pc))
            frame->site = compiled_site(frame->jvm, blob, pc, true, step->time);
        return leave_whole_frame(frame);
    }
    frame->site = compiled_site(frame->jvm, blob, pc, step->returning, step->time);
    if (map_get(&blob->shapes, code_point(pc, step->returning)))
        return leave_whole_frame(frame);
    if (step->returning &&
        (blob->kind == CODE_NATIVE_WRAPPER || compiled_describes(frame->jvm, blob, pc)))
        return note_whole_frame(frame);
    if (!leave_by_looking_ahead(frame))
        return false;
    /* The method has called one of its own stubs, on the way to the interpreter. */
    if (blob->stubs_start && pc >= blob->stubs_start && step->pc - blob->start < pc - blob->start)
        frame->site = hotspot_stub_site(&frame->jvm->sites, "static call stub");
    return true;
}
