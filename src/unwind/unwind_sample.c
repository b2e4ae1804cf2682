/* The unwinder's side that faces recordings. */
#include "unwind/unwind.h"

const char *unwind_end_name(enum unwind_end end)
{
    static const char *const names[UNWIND_END_COUNT] = {
        [UNWIND_WHOLE] = "[whole]",
        [UNWIND_DUMP_ENDED] = "[cut: stack deeper than its dump]",
        [UNWIND_NO_RULES] = "[cut: no unwind information]",
        [UNWIND_NO_BINARY] = "[cut: binary not found]",
        [UNWIND_UNMAPPED] = "[cut: unmapped address]",
        [UNWIND_BAD_FRAME] = "[cut: damaged frame]",
        [UNWIND_TOO_DEEP] = "[cut: too many frames]",
        [UNWIND_NO_STACK] = "[cut: no stack copied]",
    };
    return (unsigned)end < UNWIND_END_COUNT ? names[end] : "[cut]";
}

static void unwind_input_init(struct unwind_input *input, enum arch arch,
                              const struct sample *sample)
{
    const struct register_roles *roles = register_roles(arch);
    input->arch = sample->user_abi == PERF_SAMPLE_REGS_ABI_64 ? arch : ARCH_OTHER;
    input->registers.known = 0;
    input->memory = (struct stack_memory){0};
    input->chain = NULL;
    input->chain_count = 0;
    if (roles && sample->user_registers)
        registers_from_sample(&input->registers, arch, sample->event->attr.base.sample_regs_user,
                              sample->user_registers);
    if (roles && registers_have(&input->registers, roles->sp))
        input->memory.dump = (struct stack_part){.address = input->registers.values[roles->sp],
                                                 .size = sample->user_stack_size,
                                                 .bytes = sample->user_stack};
    if (sample->stack_overflow)
        memcpy(&input->memory.overflow, sample->stack_overflow, sizeof input->memory.overflow);
    for (uint32_t i = 0; i < sample->callchain_count && !input->chain; i++) {
        if (sample->callchain[i] == PERF_CONTEXT_USER) {
            input->chain = sample->callchain + i + 1;
            input->chain_count = sample->callchain_count - i - 1;
        }
    }
}

/* A stack inside a heap has no known top, and copying costs, so the copies grow only on demand. */
static void ask_for_more(const struct stack_memory *memory)
{
    const struct stack_overflow *overflow = &memory->overflow;
    const struct stack_part *last =
        overflow->count ? &overflow->parts[overflow->count - 1] : &memory->dump;
    uint64_t reach = MIN(last->address + last->size - memory->dump.address, 1U << 28);
    uint32_t guess = __atomic_load_n(overflow->guess, __ATOMIC_RELAXED);
    __atomic_store_n(overflow->guess, MAX(guess, (uint32_t)reach * 4), __ATOMIC_RELAXED);
}

/* exec and exit go on in the kernel after the program's memory has gone, and its registers remain.
 * Then its code is not mapped any more, or the kernel begins no chain for it. */
static bool program_is_gone(const struct sample *sample, const struct unwind_input *input,
                            enum unwind_end end, size_t count)
{
    if ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL || count > 1 ||
        input->memory.dump.size || input->memory.overflow.count)
        return false;
    return end == UNWIND_UNMAPPED || (sample->callchain_count && !input->chain &&
                                      !sample->event->attr.base.exclude_callchain_user);
}

enum unwind_end unwind_sample(struct unwinder *unwinder, enum arch arch,
                              const struct unwind_space *space, const struct sample *sample,
                              struct unwind_frames *frames)
{
    struct unwind_input input;
    unwind_input_init(&input, arch, sample);
    frames->count = 0;
    if (sample->user_abi == PERF_SAMPLE_REGS_ABI_NONE) /* a kernel thread */
        return UNWIND_WHOLE;
    enum unwind_end end = unwind_stack(unwinder, space, &input, frames);
    if (program_is_gone(sample, &input, end, frames->count)) {
        frames->count = 0;
        return UNWIND_WHOLE;
    }
    if (end == UNWIND_DUMP_ENDED && input.memory.overflow.guess)
        ask_for_more(&input.memory);
    /* What cannot be unwound, such as a 32-bit process, still has the place where it was. */
    if (frames->count == 0) {
        if (input.chain_count)
            unwind_frames_add(frames, input.chain[0], 0);
        else if ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
            unwind_frames_add(frames, sample->ip, 0);
    }
    return end;
}
