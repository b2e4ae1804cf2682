#include "runtime/hotspot/lookahead.h"

#include "arch/effects.h"

bool lookahead_read(struct lookahead *run, uint64_t address, uint64_t *word)
{
    for (size_t i = run->store_count; i--;) {
        if (run->stores[i].address == address) {
            *word = run->stores[i].value;
            return run->stores[i].is_known;
        }
    }
    if (stack_memory_read(run->memory, address, word))
        return true;
    run->missed = address;
    return false;
}

static void apply(struct lookahead *run, const struct instruction_effect *effect)
{
    struct registers *registers = &run->registers;
    bool has_base = registers_have(registers, effect->base), is_whole = effect->bits == 64;
    uint64_t value = has_base ? registers->values[effect->base] + (uint64_t)effect->offset : 0;
    bool is_stack = has_base && (effect->base == X86_RSP || effect->base == X86_RBP);
    if (effect->kind == EFFECT_STORE) {
        bool is_known = is_whole && registers_have(registers, effect->reg);
        if (is_stack && is_whole && run->store_count < COUNT_OF(run->stores))
            run->stores[run->store_count++] =
                (struct lookahead_store){.address = value,
                                         .value = is_known ? registers->values[effect->reg] : 0,
                                         .is_known = is_known};
        return;
    }
    if (effect->reg >= REGISTER_COUNT)
        return;
    bool is_known =
        has_base && is_whole &&
        (effect->kind == EFFECT_SET || (is_stack && lookahead_read(run, value, &value)));
    if (is_known)
        registers_set(registers, effect->reg, value);
    else
        registers->known &= ~(UINT64_C(1) << effect->reg);
}

/* The target of `jmp reg`, or 0. */
static uint64_t jump_target(const struct lookahead *run, const uint8_t *bytes, unsigned length)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (length > 3 || bytes[length - 2] != 0xff || (bytes[length - 1] & 0xf8) != 0xe0)
        return 0;
    unsigned number = numbers[(bytes[length - 1] & 7) + (length == 3 && bytes[0] & 1 ? 8 : 0)];
    return registers_have(&run->registers, number) ? run->registers.values[number] : 0;
}

enum lookahead_event lookahead_step(struct lookahead *run)
{
    static const uint8_t align_stack[] = {0x48, 0x83, 0xe4, 0xf0}; /* and rsp, -16 */
    uint64_t at = run->pc - run->code_start, size = cursor_left(&run->code);
    if (at >= size)
        return LOOKAHEAD_STUCK;
    const uint8_t *bytes = run->code.at + at;
    struct instruction_effects effects;
    struct instruction instruction =
        instruction_decode_effects(ARCH_X86_64, bytes, size - at, run->pc, &effects);
    if (instruction.length == sizeof align_stack && !memcmp(bytes, align_stack, sizeof align_stack))
        run->registers.values[X86_RSP] &= ~UINT64_C(15);
    else
        for (unsigned i = 0; i < effects.count; i++)
            apply(run, &effects.list[i]);

    switch (instruction.kind) {
    case INSTRUCTION_RETURN:
        return LOOKAHEAD_RETURNS;
    case INSTRUCTION_TRAP:
    case INSTRUCTION_INVALID:
        return LOOKAHEAD_STUCK;
    case INSTRUCTION_JUMP:
        if (!instruction_jumps_directly(&instruction)) {
            run->pc = jump_target(run, bytes, instruction.length);
            return LOOKAHEAD_JUMPS;
        }
        /* A jump to itself had yet to be given its target when the code was copied. */
        if (instruction.target == run->pc || instruction.target - run->code_start >= size)
            return LOOKAHEAD_LEAVES;
        run->pc = instruction.target;
        return LOOKAHEAD_STEPPED;
    default:
        run->pc += instruction.length;
        return instruction.kind == INSTRUCTION_CALL ? LOOKAHEAD_CALLED : LOOKAHEAD_STEPPED;
    }
}
