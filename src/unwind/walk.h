/* The state of one walk up a stack, and the steps that it is made of. Private to src/unwind. */
#pragma once

#include "unwind/rule_cache.h"

/* A step ends the walk with an `enum unwind_end`, or gives one of these. */
enum {
    STEP_TAKEN = -1,
    STEP_NEEDS_ALL_REGISTERS = -2
};

struct unwind_frame {
    uint64_t pc, sp, fp;
    bool sp_uncertain; /* an arm64 frame record does not tell where its frame ends */
    struct unwind_code code;
};

struct unwind_walk {
    struct unwinder *unwinder;
    const struct unwind_space *space;
    const struct unwind_input *input;
    const struct register_roles *roles;
    struct stack_memory memory;
    bool thorough;           /* every register is restored */
    bool guessed;            /* nothing has confirmed the stack pointer since a doubtful step */
    bool outgrows_dump;      /* a caller's frame of fixed size went on past what was copied */
    uint64_t missed;         /* the last address that was wanted and not copied */
    struct registers others; /* of the current frame, where known; `frame` overrules them */
    struct unwind_frames frames;
};

static inline bool walk_read(struct unwind_walk *walk, uint64_t address, uint64_t *word)
{
    if (LIKELY(stack_memory_read(&walk->memory, address, word)))
        return true;
    walk->missed = address;
    return false;
}

static inline bool walk_find_code(const struct unwind_walk *walk, struct unwind_frame *frame,
                                  uint64_t pc, bool returning)
{
    uint64_t offset;
    frame->pc = pc;
    frame->code.binary = walk->space->find(walk->space->context, pc - returning, &offset);
    if (!frame->code.binary)
        return false;
    frame->code.offset = offset + returning;
    frame->code.returning = returning;
    return true;
}

/* A return probe's address is the first of its page, so no code is mapped before it. */
bool walk_find_trampoline(const struct unwind_walk *walk, struct unwind_frame *frame, uint64_t pc);

static inline bool walk_find_caller(const struct unwind_walk *walk, struct unwind_frame *frame,
                                    uint64_t pc)
{
    if (LIKELY(walk_find_code(walk, frame, pc, true)))
        return true;
    /* arm64 signs return addresses in the bits that the kernel's address size leaves free. */
    static const uint8_t address_bits[] = {52, 48, 47, 42, 39};
    for (size_t i = 0; walk->input->arch == ARCH_AARCH64 && i < COUNT_OF(address_bits); i++)
        if (pc >> address_bits[i] &&
            walk_find_code(walk, frame, pc & ((UINT64_C(1) << address_bits[i]) - 1), true))
            return true;
    return walk_find_trampoline(walk, frame, pc);
}

static inline int walk_return_to(const struct unwind_walk *walk, struct unwind_frame *frame,
                                 uint64_t pc)
{
    if (walk_find_caller(walk, frame, pc))
        return STEP_TAKEN;
    frame->pc = pc;
    return UNWIND_UNMAPPED;
}

static inline bool walk_is_at_return_address(const struct unwind_walk *walk,
                                             const struct unwind_frame *frame)
{
    return unwind_code_is_return_address(walk->unwinder, &frame->code);
}

static inline bool rule_has_frame_record(union unwind_rule rule)
{
    return rule.fp_saved && rule.return_words && rule.fp_words == -1;
}

static inline uint64_t frame_stack_pointer(const struct unwind_frame *frame, union unwind_rule rule)
{
    if (LIKELY(!frame->sp_uncertain) || !rule_has_frame_record(rule))
        return frame->sp;
    return frame->fp + 8 * ((uint64_t)rule.return_words + 1 - rule.cfa_words);
}

/* Whether a frame at `address`, below the stack pointer, can be a caller all the same. */
static inline bool is_other_stack(uint64_t address, uint64_t sp)
{
    return sp - address >= 1024 && address > UINT16_MAX;
}

static inline __attribute__((always_inline)) int
step_by_rule(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule)
{
    if (UNLIKELY(frame->sp_uncertain) && rule.kind == RULE_FROM_SP && !rule_has_frame_record(rule))
        return UNWIND_NO_RULES;
    uint64_t sp = frame_stack_pointer(frame, rule), pc;
    uint64_t cfa = (rule.kind == RULE_FROM_FP ? frame->fp : sp) + 8 * (uint64_t)rule.cfa_words;
    uint64_t return_slot = cfa - 8 * (uint64_t)rule.return_words;
    if (UNLIKELY(return_slot < frame->sp) && !is_other_stack(return_slot, frame->sp))
        return UNWIND_BAD_FRAME;
    if (LIKELY(rule.return_words)) {
        if (!walk_read(walk, return_slot, &pc))
            return UNWIND_DUMP_ENDED;
    } else if (!frame->code.returning && walk->input->arch == ARCH_AARCH64 &&
               registers_have(&walk->others, walk->roles->return_address)) {
        pc = walk->others.values[walk->roles->return_address];
    } else {
        return UNWIND_BAD_FRAME;
    }
    /* In an epilogue the tables still name the slot that a register was popped from. A leaf may
     * also save it there, in the red zone. */
    uint64_t fp_slot = return_slot + (uint64_t)(8 * (int64_t)rule.fp_words);
    if (rule.fp_saved && UNLIKELY(fp_slot < frame->sp) && return_slot >= frame->sp)
        stack_part_read(&walk->memory.red_zone, fp_slot, &frame->fp);
    else if (rule.fp_saved && !walk_read(walk, fp_slot, &frame->fp))
        return UNWIND_DUMP_ENDED;
    frame->sp = cfa;
    frame->sp_uncertain = false;
    walk->others.known = 0;
    return walk_return_to(walk, frame, pc);
}

/* In step.c. Takes any kind of rule. */
int step_by_any_rule(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule);
/* The same, with nothing checked and nothing else tried. The rule is one that gives a CFA. */
int step_unchecked(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule);
bool walk_is_at_erlang_root(const struct unwind_walk *walk, const struct unwind_frame *frame);

/* In checked_step.c. Does not take a table's word for it, and knows the bottoms of stacks. */
int step_checked(struct unwind_walk *walk, struct unwind_frame *frame, union unwind_rule rule);

/* In probe_page.c. */
int step_out_of_probe(struct unwind_walk *walk, struct unwind_frame *frame);
int step_out_of_probe_call(struct unwind_walk *walk, struct unwind_frame *frame);

/* In unlinked_frame.c. Takes the sampled frame of generated code, and steps only if its frame
 * pointer is still, or again, its caller's. */
bool step_out_of_unlinked_frame(struct unwind_walk *walk, struct unwind_frame *frame);

/* In kernel_chain.c. Goes on from a frame whose caller was not copied, as long as each function
 * keeps a frame record. */
enum unwind_end kernel_chain_follow(struct unwind_walk *walk, struct unwind_frame *frame,
                                    union unwind_rule rule);
/* Adds to a stack that stays cut the callers that only the kernel's chain has. */
void kernel_chain_append(struct unwind_walk *walk);
