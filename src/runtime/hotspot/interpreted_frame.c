/* An interpreted frame hangs on the frame pointer and holds its method and its place in the
 * bytecode, except while it is being built or taken down. */
#include "runtime/hotspot/frame.h"
#include "runtime/hotspot/methods.h"

/* Below the frame pointer. */
enum {
    SLOT_CALLER_SP = 8, /* from before an adapter moved it */
    SLOT_METHOD = 24,
    SLOT_POOL_CACHE = 48,
    SLOT_BYTECODE = 64,
    FIXED_PART = 72
};

enum {
    LONGEST_EXIT = 12 /* instructions, from the `leave` on */
};

static void name_entry(struct java_frame *frame, uint64_t address)
{
    const struct java_method *method =
        java_method_find(frame->jvm, address, frame->step->time, true);
    if (method)
        frame->site = java_method_site(frame->jvm, method, -1, NULL);
}

static bool name_frame(struct java_frame *frame)
{
    const struct unwind_step *step = frame->step;
    uint64_t address, cache, at;
    if (!java_frame_read(frame, step->fp - SLOT_METHOD, &address) ||
        !java_frame_read(frame, step->fp - SLOT_POOL_CACHE, &cache) ||
        !java_frame_read(frame, step->fp - SLOT_BYTECODE, &at))
        return false;
    frame->site = NULL;
    for (int doubted = 0; doubted < 2; doubted++) {
        const struct java_method *method =
            java_method_find(frame->jvm, address, step->time, doubted);
        if (!method)
            break;
        /* The slot is written only before calls. A native method has no bytecode. */
        uint64_t bci = java_frame_register(frame, X86_R13) - method->bytecode;
        bci = bci < method->bytecode_size ? bci : at - method->bytecode;
        if (cache == method->pool_cache &&
            (bci < method->bytecode_size || !method->bytecode_size)) {
            frame->site = java_method_site(frame->jvm, method, (int32_t)bci, NULL);
            break;
        }
    }
    return true;
}

/* After its `leave`, a frame pops the return address, drops its locals and jumps back. */
static bool leave_dead_frame(struct java_frame *frame)
{
    struct lookahead run = java_frame_lookahead(frame);
    enum lookahead_event event = LOOKAHEAD_STEPPED;
    for (int i = 0; i < LONGEST_EXIT && event == LOOKAHEAD_STEPPED; i++)
        event = lookahead_step(&run);
    uint64_t sp = lookahead_sp(&run), fp = frame->step->fp;
    if (!registers_have(&run.registers, X86_RBP) || run.registers.values[X86_RBP] != fp)
        return false;
    return event == LOOKAHEAD_JUMPS && java_frame_is_return(frame, run.pc) &&
           java_frame_return(frame, run.pc, sp, fp);
}

bool java_frame_leave_interpreter(struct java_frame *frame)
{
    struct unwind_step *step = frame->step;
    const struct code_blob_part *part = code_blob_part(frame->blob, step->pc);
    uint64_t fp = step->fp, size = fp - step->sp, pc, caller_sp, caller_fp;
    if (part && (!part->frame_linked || step->pc < part->frame_linked)) {
        name_entry(frame, java_frame_register(frame, X86_RBX));
        return java_frame_run_through(frame, part->frame_linked ? part->frame_linked : UINT64_MAX);
    }
    if (!step->returning && leave_dead_frame(frame))
        return true;
    if (fp < step->sp || !java_frame_read(frame, fp + 8, &pc) ||
        !java_frame_read(frame, fp, &caller_fp))
        return false;
    if (size < SLOT_CALLER_SP)
        caller_sp = java_frame_register(frame, X86_R13);
    else if (!java_frame_read(frame, fp - SLOT_CALLER_SP, &caller_sp))
        return false;
    uint64_t method = java_frame_register(frame, X86_RBX);
    if (size >= FIXED_PART) {
        if (!name_frame(frame))
            return false;
    } else if (size < SLOT_METHOD || java_frame_read(frame, fp - SLOT_METHOD, &method)) {
        name_entry(frame, method);
    }
    return caller_sp > fp && code_cache_contains(frame->jvm, pc) &&
           java_frame_return(frame, pc, caller_sp, caller_fp);
}
