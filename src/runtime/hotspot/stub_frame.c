/* The frames of stubs. Those that call the VM state their size, and the others are assembly. */
#include "runtime/hotspot/frame.h"

enum {
    NO_SHAPE = UINT32_MAX, /* in a blob's `shapes`, which otherwise has an index plus one */
    RETURN_COLUMN = 16,
    LARGEST_STUB_FRAME = 8 << 10
};

static const struct frame_shape *shape_of(struct java_frame *frame)
{
    struct code_blob *blob = frame->blob;
    const struct unwind_step *step = frame->step;
    uint64_t *known = map_at(&blob->shapes, code_point(step->pc, step->returning));
    if (!*known) {
        struct frame_site site = {.arch = ARCH_X86_64,
                                  .code = blob->code.at,
                                  .size = cursor_left(&blob->code),
                                  .at = step->pc - blob->code_start,
                                  .returning = step->returning};
        struct frame_shape shape;
        *known = NO_SHAPE;
        if (frame_shape_from_exit(&site, &shape) <= EXIT_DOUBTFUL) {
            VEC_PUSH(&blob->stub_shapes, shape);
            *known = blob->stub_shapes.count;
        }
    }
    return *known == NO_SHAPE ? NULL : &blob->stub_shapes.items[*known - 1];
}

/* With `by_vm`, the caller must be outside the code cache, and the unwinder will check it. */
static bool leave_by_shape(struct java_frame *frame, bool by_vm)
{
    const struct frame_shape *shape = shape_of(frame);
    struct registers registers = java_frame_lookahead(frame).registers;
    if (!shape || !registers_have(&registers, shape->cfa_register))
        return false;
    uint64_t sp = registers.values[shape->cfa_register], fp = frame->step->fp, pc;
    if (shape->cfa_is_stored && !java_frame_read(frame, sp + (uint64_t)shape->cfa_slot, &sp))
        return false;
    sp += (uint64_t)shape->cfa_offset;
    if (shape->saved >> X86_RBP & 1 &&
        !java_frame_read(frame, sp + (uint64_t)shape->offsets[X86_RBP], &fp))
        return false;
    return java_frame_read(frame, sp + (uint64_t)shape->offsets[RETURN_COLUMN], &pc) &&
           (by_vm ? !code_cache_contains(frame->jvm, pc) : java_frame_is_return(frame, pc)) &&
           java_frame_return(frame, pc, sp, fp);
}

/* If there is a return address just before `sp`. */
static bool leave_if_record(struct java_frame *frame, uint64_t sp)
{
    uint64_t pc;
    return sp - frame->step->sp - 16 < LARGEST_STUB_FRAME && java_frame_read(frame, sp - 8, &pc) &&
           java_frame_is_return(frame, pc) && java_frame_return_by_record(frame, sp);
}

/* A stub without a frame may have skipped a word, to align the stack for a call. */
static bool leave_if_frameless(struct java_frame *frame)
{
    const struct unwind_step *step = frame->step;
    for (uint64_t sp = step->sp + 8, pc; sp <= step->sp + 16; sp += 8)
        if (java_frame_read(frame, sp - 8, &pc) &&
            (frame->blob->kind == CODE_FRAMELESS || java_frame_is_return(frame, pc)))
            return java_frame_return(frame, pc, sp, step->fp);
    return false;
}

/* An exception goes to its handler with the return address popped into rdx. */
static bool leave_if_throwing(struct java_frame *frame)
{
    const struct unwind_step *step = frame->step;
    uint64_t pc = java_frame_register(frame, X86_RDX);
    return java_frame_is_return(frame, pc) && java_frame_return(frame, pc, step->sp, step->fp);
}

/* The VM calls Java through this. It has a frame pointer but for its first two instructions and its
 * last few. */
static bool leave_call_stub(struct java_frame *frame, const struct code_blob_part *stub)
{
    const struct unwind_step *step = frame->step;
    if (step->pc == stub->start + 1)
        return java_frame_return_by_record(frame, step->sp + 16);
    struct lookahead run = java_frame_lookahead(frame);
    enum lookahead_event event = step->pc == stub->start ? LOOKAHEAD_RETURNS : LOOKAHEAD_STEPPED;
    for (int i = 0; i < 3 && event == LOOKAHEAD_STEPPED; i++)
        event = lookahead_step(&run);
    uint64_t sp = lookahead_sp(&run);
    return event == LOOKAHEAD_RETURNS ? java_frame_return_after(frame, &run, sp, sp + 8, true)
                                      : java_frame_return_by_record(frame, step->fp + 16);
}

bool java_frame_leave_stub(struct java_frame *frame)
{
    const struct unwind_step *step = frame->step;
    const struct code_blob *blob = frame->blob;
    const struct code_blob_part *part = code_blob_part(blob, step->pc);
    if (part && part->site)
        frame->site = part->site;
    /* No call is before a stub's start. The JVM plants this one under a virtual thread's frames. */
    if (part && step->returning && step->pc == part->start) {
        frame->site = frame->jvm->frozen_frames;
        return false;
    }
    if (blob->kind == CODE_FRAMELESS)
        return leave_if_frameless(frame);
    if (blob->kind == CODE_ADAPTER)
        return java_frame_run_through(frame, UINT64_MAX);
    uint64_t call_return = frame->jvm->call_stub_return;
    if (step->pc == call_return || (blob->kind == CODE_UPCALL && step->returning))
        return java_frame_return_by_record(frame, step->fp + 16);
    if (part && part == code_blob_part(blob, call_return))
        return leave_call_stub(frame, part);
    uint64_t by_size = step->sp + blob->frame_size;
    if (step->returning && leave_if_record(frame, by_size))
        return true;
    return leave_by_shape(frame, false) || leave_if_frameless(frame) ||
           leave_if_record(frame, by_size) || leave_if_throwing(frame) ||
           (!blob->frame_size && leave_by_shape(frame, true)) ||
           leave_if_record(frame, step->fp + 16);
}
