/* The unwinder's side that faces recordings. */
#include "unwind/skid.h"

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
        [UNWIND_OTHER_STACK] = "[cut: caller on another stack]",
        [UNWIND_BRANCHES_FULL] = "[cut: branch records full]",
        [UNWIND_PROBED] = "[cut: hidden by a probe]",
        [UNWIND_CODE_GONE] = "[cut: code gone before it was read]",
        [UNWIND_FROZEN] = "[cut: frames parked in the heap]",
    };
    return (unsigned)end < UNWIND_END_COUNT ? names[end] : "[cut]";
}

inline void unwind_input_init(struct unwind_input *input, enum arch arch,
                              const struct sample *sample)
{
    const struct register_roles *roles = register_roles(arch);
    input->arch = arch;
    input->is_32_bit = sample->user_abi != PERF_SAMPLE_REGS_ABI_64;
    input->in_kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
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
    if (input->is_32_bit)
        input->registers = registers_narrow(&input->registers);
    if (sample->stack_overflow)
        stack_memory_add_overflow(&input->memory, sample->stack_overflow);
    for (uint32_t i = 0; i < sample->callchain_count && !input->chain; i++) {
        if (sample->callchain[i] == PERF_CONTEXT_USER) {
            input->chain = sample->callchain + i + 1;
            input->chain_count = sample->callchain_count - i - 1;
        }
    }
}

/* exec and exit go on in the kernel after the program's memory has gone, and its registers remain.
 * Then its code is not mapped any more, or the kernel begins no chain for it. */
static bool program_is_gone(const struct sample *sample, const struct unwind_input *input,
                            enum unwind_end end, size_t count)
{
    uint64_t word; /* the copier may have taken the new program's stack, which is elsewhere */
    if (!input->in_kernel || count > 1 ||
        stack_memory_read(&input->memory, input->memory.dump.address, &word))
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
    unsigned level =
        sample->misc & PERF_RECORD_MISC_EXACT_IP ? 2 : sample->event->attr.base.precise_ip;
    enum unwind_end end = level && input.chain_count
                              ? unwind_skidded_stack(unwinder, space, &input, level > 1, frames)
                              : unwind_stack(unwinder, space, &input, frames);
    if (program_is_gone(sample, &input, end, frames->count)) {
        frames->count = 0;
        return UNWIND_WHOLE;
    }
    /* What cannot be unwound still has the place where it was. */
    if (!frames->count && (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
        unwind_frames_add(frames, sample->ip, 0);
    return end;
}
