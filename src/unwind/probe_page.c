/* The kernel steps a probed instruction in a page of its own, [uprobes], and a return probe
 * replaces a return address with that page's first slot. Neither touches the stack otherwise. */
#include "unwind/walk.h"

enum {
    SLOT_SIZE = 128,       /* on x86-64 */
    TRAMPOLINE_PUSHES = 3, /* x86-64's saves registers, and then makes a system call */
    LARGEST_FRAME = 4096
};

bool walk_find_trampoline(const struct unwind_walk *walk, struct unwind_frame *frame, uint64_t pc)
{
    struct unwind_frame found = *frame;
    if (pc % 4096 || !walk_find_code(walk, &found, pc, false) ||
        unwind_code_rule(walk->unwinder, &found.code).kind != RULE_PROBE_PAGE)
        return false;
    found.code.returning = true;
    *frame = found;
    return true;
}

static bool read_note(const struct unwind_walk *walk, uint64_t key, uint64_t *value)
{
    return stack_memory_read(&walk->memory, STACK_PROBE_NOTES | key, value);
}

static bool return_to(struct unwind_walk *walk, struct unwind_frame *frame, uint64_t pc,
                      uint64_t sp)
{
    struct unwind_frame caller = *frame;
    caller.sp = sp;
    if (!walk_find_caller(walk, &caller, pc) || caller.code.binary == frame->code.binary ||
        !walk_is_at_return_address(walk, &caller))
        return false;
    *frame = caller;
    return true;
}

/* The kernel knows a pending return by the stack pointer at the function's entry. */
static bool return_as_noted(struct unwind_walk *walk, struct unwind_frame *frame, uint64_t sp)
{
    uint64_t pc;
    return read_note(walk, sp - (walk->input->arch == ARCH_X86_64 ? 8 : 0), &pc) &&
           return_to(walk, frame, pc, sp);
}

static bool leave_trampoline(struct unwind_walk *walk, struct unwind_frame *frame)
{
    uint64_t pc;
    if (walk->input->arch != ARCH_X86_64)
        return return_as_noted(walk, frame, frame->sp);
    for (uint64_t words = 0; words <= TRAMPOLINE_PUSHES; words++)
        if (return_as_noted(walk, frame, frame->sp + 8 * words))
            return true;
    /* The system call has put the return address in place of the first of them. */
    for (uint64_t at = frame->sp; at < frame->sp + 8 * TRAMPOLINE_PUSHES; at += 8)
        if (walk_read(walk, at, &pc) && return_to(walk, frame, pc, at + 8))
            return true;
    return false;
}

/* Without a note of the probed address, the first return address on the stack names the function,
 * provided that its frame has just that size. Most probes are at an entry, where it has none. */
static bool find_probed_function(struct unwind_walk *walk, struct unwind_frame *frame)
{
    bool is_x86 = walk->input->arch == ARCH_X86_64;
    uint64_t pc = walk->others.values[walk->roles->return_address], offset;
    for (uint64_t size = is_x86 ? 8 : 0; size <= LARGEST_FRAME; size += 8) {
        struct unwind_frame caller = *frame;
        if (is_x86 && !walk_read(walk, frame->sp + size - 8, &pc))
            return false;
        if (!return_to(walk, &caller, pc, frame->sp + size) ||
            !binary_traits(caller.code.binary)->is_file)
            continue;
        if (unwind_table_find_in_callee(binary_unwind_table(caller.code.binary), caller.code.offset,
                                        size, &offset))
            return walk_find_code(walk, frame, caller.pc + (offset - caller.code.offset), false);
        if (is_x86 && size == 8) {
            *frame = caller;
            return true;
        }
    }
    return false;
}

int step_out_of_probe(struct unwind_walk *walk, struct unwind_frame *frame)
{
    uint64_t distance;
    bool found;
    if (walk->input->is_32_bit)
        return UNWIND_NO_RULES;
    if (frame->code.returning) {
        found = return_as_noted(walk, frame, frame->sp);
        walk->frames.count -= found;
    } else if (read_note(walk, 0, &distance)) {
        found = walk_find_code(walk, frame, frame->pc + distance, false) &&
                unwind_code_rule(walk->unwinder, &frame->code).kind != RULE_PROBE_PAGE;
    } else if (frame->pc % 4096 < (walk->input->arch == ARCH_X86_64 ? SLOT_SIZE : 4)) {
        found = leave_trampoline(walk, frame);
    } else {
        found = find_probed_function(walk, frame);
    }
    return found ? STEP_TAKEN : UNWIND_PROBED;
}

/* The kernel puts a call in the place of a long nop, which the file still has. The longer nop also
 * has room to step over the red zone first. */
int step_out_of_probe_call(struct unwind_walk *walk, struct unwind_frame *frame)
{
    static const struct {
        const char *bytes;
        size_t size, skipped;
    } nops[] = {{.bytes = "\x0f\x1f\x44\0\0", .size = 5},
                {.bytes = "\x66\x2e\x0f\x1f\x84\0\0\0\0\0", .size = 10, .skipped = STACK_RED_ZONE}};
    uint64_t pc;
    for (uint64_t at = frame->sp;
         at <= frame->sp + 8 * TRAMPOLINE_PUSHES && walk_read(walk, at, &pc); at += 8) {
        for (size_t i = 0; i < COUNT_OF(nops); i++) {
            struct unwind_frame probed = *frame;
            if (!walk_find_code(walk, &probed, pc - nops[i].size, false) ||
                !binary_traits(probed.code.binary)->is_file)
                continue;
            struct cursor code = binary_code(probed.code.binary, probed.code.offset, nops[i].size);
            const void *bytes = cursor_bytes(&code, nops[i].size);
            if (code.overrun || memcmp(bytes, nops[i].bytes, nops[i].size) != 0)
                continue;
            probed.sp = at + 8 + nops[i].skipped;
            *frame = probed;
            return STEP_TAKEN;
        }
    }
    return UNWIND_PROBED;
}
