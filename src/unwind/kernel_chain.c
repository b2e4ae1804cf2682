/* The kernel's walk along the frame pointers sees memory that was not copied. */
#include "unwind/walk.h"

/* Whether the frame pointer points at this frame's own record of its caller. */
static bool keeps_frame_pointer(const struct unwind_walk *walk, union unwind_rule rule)
{
    if (rule.kind == RULE_FROM_FP)
        return rule_has_frame_record(rule) && rule.cfa_words == rule.return_words + 1U;
    if (rule.kind == RULE_FROM_SP) /* arm64's tables stay with sp */
        return rule_has_frame_record(rule) && walk->input->arch == ARCH_AARCH64;
    return rule.kind == RULE_GO || rule.kind == RULE_NONE;
}

/* Repeats the kernel's walk within the copied bytes, to find its entry for the frame record at
 * `record`. Returns 0 if the walk did not come by there. */
static size_t chain_index_of(struct unwind_walk *walk, uint64_t record)
{
    const struct unwind_input *input = walk->input;
    uint64_t fp = input->registers.values[walk->roles->fp], pc;
    size_t index = 1;
    for (; fp != record; index++) {
        if (index >= input->chain_count || !walk_read(walk, fp + 8, &pc) ||
            !walk_read(walk, fp, &fp) ||
            (uint32_t)pc != (uint32_t)input->chain[index]) /* the kernel strips signatures */
            return 0;
    }
    /* At a probe on a function's entry the kernel adds the caller, which has no record yet. */
    if (index == 1 && walk->frames.count > 1 && input->chain_count > 1 &&
        input->chain[1] == walk->frames.addresses[1])
        return 0;
    return index;
}

enum unwind_end kernel_chain_follow(struct unwind_walk *walk, struct unwind_frame *frame,
                                    union unwind_rule rule)
{
    const struct unwind_input *input = walk->input;
    uint64_t record =
        frame_stack_pointer(frame, rule) + 8 * ((uint64_t)rule.cfa_words - rule.return_words - 1);
    if (!input->chain_count || input->is_32_bit || !keeps_frame_pointer(walk, rule) ||
        (rule.kind == RULE_FROM_SP && frame->fp != record))
        return UNWIND_DUMP_ENDED;
    size_t index = chain_index_of(walk, frame->fp);
    for (; index && index < input->chain_count && keeps_frame_pointer(walk, rule); index++) {
        if (!walk_find_caller(walk, frame, input->chain[index]) ||
            !walk_is_at_return_address(walk, frame))
            break;
        if (!unwind_frames_add(&walk->frames, frame->pc, 0))
            return UNWIND_TOO_DEEP;
        rule = unwind_code_rule(walk->unwinder, &frame->code);
        if (rule.kind == RULE_GO && walk_is_at_erlang_root(walk, frame))
            return UNWIND_WHOLE;
    }
    return rule.kind == RULE_ROOT ? UNWIND_WHOLE : UNWIND_DUMP_ENDED;
}

/* The chain has some of the callers, in their order. What is not among the frames lies beyond. */
void kernel_chain_append(struct unwind_walk *walk)
{
    const struct unwind_input *input = walk->input;
    struct unwind_frames *frames = &walk->frames;
    size_t unwound = frames->count, next = 1;
    for (size_t i = 1; i < input->chain_count && unwound; i++) {
        struct unwind_frame frame;
        size_t match = next;
        while (match < unwound && frames->addresses[match] != input->chain[i])
            match++;
        if (match < unwound) {
            next = match + 1;
            frames->count = unwound; /* what came before it was a dead frame's */
        } else if (walk_find_caller(walk, &frame, input->chain[i]) &&
                   !binary_traits(frame.code.binary)->name_only &&
                   walk_is_at_return_address(walk, &frame)) {
            unwind_frames_add(frames, frame.pc, 0);
        }
    }
}
