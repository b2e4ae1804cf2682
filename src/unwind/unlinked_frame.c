/* In a prologue, an epilogue or a leaf without a frame, the frame pointer is the caller's, and
 * following it would skip that caller. Generated code has no table to say so. */
#include "arch/frame_marks.h"
#include "unwind/walk.h"

enum {
    MOST_CODE_BYTES = 64,
    MOST_PUSHES = 1
};

static bool find_caller(const struct unwind_walk *walk, struct unwind_frame *caller, uint64_t pc)
{
    return walk_find_caller(walk, caller, pc) && walk_is_at_return_address(walk, caller);
}

/* Reading the code takes a system call, which most samples can be spared. */
static bool has_code_on_top(const struct unwind_walk *walk, const struct unwind_frame *frame)
{
    struct unwind_frame caller;
    uint64_t word;
    for (uint64_t i = 0; i <= MOST_PUSHES; i++)
        if (stack_memory_read(&walk->memory, frame->sp + 8 * i, &word) &&
            find_caller(walk, &caller, word))
            return true;
    return false;
}

static bool is_unlinked(const struct unwind_walk *walk, const struct unwind_frame *frame,
                        int64_t *rise)
{
    uint8_t code[MOST_CODE_BYTES];
    struct frame_site site = {
        .arch = walk->input->arch,
        .code = code,
        .size = binary_read_generated(frame->code.binary, frame->pc, code, sizeof code)};
    if (site.size)
        return frame_is_unlinked(&site, rise);
    /* Without the code, only a function's first two instructions can be told. */
    uint64_t top;
    bool has_pushed = site.arch == ARCH_X86_64 &&
                      stack_memory_read(&walk->memory, frame->sp, &top) && top == frame->fp;
    *rise = has_pushed ? 8 : 0;
    const struct symbol *function = binary_symbol(frame->code.binary, frame->code.offset);
    return function && frame->code.offset - function->start == has_pushed;
}

bool step_out_of_unlinked_frame(struct unwind_walk *walk, struct unwind_frame *frame)
{
    bool is_x86 = walk->input->arch == ARCH_X86_64;
    struct unwind_frame caller = *frame;
    uint64_t pc = walk->others.values[walk->roles->return_address];
    int64_t rise;
    if (!binary_traits(frame->code.binary)->is_generated || walk->input->is_32_bit ||
        !(is_x86 ? has_code_on_top(walk, frame)
                 : registers_have(&walk->others, walk->roles->return_address)) ||
        !is_unlinked(walk, frame, &rise) ||
        (is_x86 && !stack_memory_read(&walk->memory, frame->sp + (uint64_t)rise, &pc)) ||
        !find_caller(walk, &caller, pc))
        return false;
    caller.sp += is_x86 ? (uint64_t)rise + 8 : 0;
    caller.sp_uncertain = !is_x86;
    walk->others.known = 0;
    *frame = caller;
    return true;
}
