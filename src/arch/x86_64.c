#include "arch/x86_64.h"

#include <Zydis/Zydis.h>

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return INSTRUCTION_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return INSTRUCTION_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return INSTRUCTION_RETURN;
    case ZYDIS_MNEMONIC_NOP:
        return INSTRUCTION_NOP;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
        return INSTRUCTION_TRAP;
    default:
        return decoded->raw.imm[0].is_relative ? INSTRUCTION_BRANCH : INSTRUCTION_OTHER;
    }
}

enum {
    FP = 6,
    SP = 7,
};

/* Any part of a general register gives the number of the whole. */
static uint8_t register_number(ZydisRegister reg)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, SP, FP, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return REGISTER_OTHER;
    return numbers[whole - ZYDIS_REGISTER_RAX];
}

/* The register whose low bits the operand is. */
static uint8_t operand_register(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
        return REGISTER_OTHER;
    return register_number(operand->reg.value);
}

static uint8_t operand_base(const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;

    if (memory->index != ZYDIS_REGISTER_NONE || memory->segment == ZYDIS_REGISTER_GS)
        return REGISTER_OTHER;
    if (memory->base == ZYDIS_REGISTER_RIP ||
        (memory->base == ZYDIS_REGISTER_NONE &&
         (memory->segment == ZYDIS_REGISTER_FS || memory->disp.value > UINT16_MAX)))
        return REGISTER_FIXED;
    if (memory->segment == ZYDIS_REGISTER_FS ||
        ZydisRegisterGetClass(memory->base) != ZYDIS_REGCLASS_GPR64)
        return REGISTER_OTHER;
    return register_number(memory->base);
}

static void access_memory(struct instruction_effects *effects, const ZydisDecodedOperand *memory,
                          uint8_t reg)
{
    bool writes = memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

    effects_add(effects, (struct instruction_effect){.kind = writes ? EFFECT_STORE : EFFECT_LOAD,
                                                     .reg = reg,
                                                     .base = operand_base(memory),
                                                     .bits = memory->size,
                                                     .offset = memory->mem.disp.value});
}

static void push(struct instruction_effects *effects, uint8_t reg)
{
    effects_set(effects, SP, SP, -8, 64);
    effects_add(effects, (struct instruction_effect){
                             .kind = EFFECT_STORE, .reg = reg, .base = SP, .bits = 64});
}

static void pop(struct instruction_effects *effects, uint8_t reg)
{
    effects_add(effects, (struct instruction_effect){
                             .kind = EFFECT_LOAD, .reg = reg, .base = SP, .bits = 64});
    effects_set(effects, SP, SP, 8, 64);
}

static bool describe_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from,
                          struct instruction_effects *effects)
{
    uint8_t reg = operand_register(to);

    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
        access_memory(effects, to, operand_register(from));
    else if (reg == REGISTER_OTHER)
        return false;
    else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
        access_memory(effects, from, reg);
    else
        effects_set(effects, reg, operand_register(from), 0, MIN(to->size, from->size));
    return true;
}

/* The instructions that move values and build frames. Returns false for any other. */
static bool describe_exactly(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
                             struct instruction_effects *effects)
{
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    uint8_t reg = operand_register(to);

    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
            access_memory(effects, to, REGISTER_OTHER);
        push(effects, reg);
        return true;
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(effects, REGISTER_OTHER);
        return true;
    case ZYDIS_MNEMONIC_POP:
        pop(effects, reg);
        if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
            access_memory(effects, to, REGISTER_OTHER);
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(effects, REGISTER_OTHER);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        effects_set(effects, SP, FP, 0, 64);
        pop(effects, FP);
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (reg == REGISTER_OTHER || from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        effects_set(effects, reg, reg,
                    mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s,
                    to->size);
        return true;
    case ZYDIS_MNEMONIC_LEA:
        effects_set(effects, reg, operand_base(from), from->mem.disp.value, to->size);
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_MOVZX:
        return describe_move(to, from, effects);
    default:
        return false;
    }
}

static void describe(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                     struct instruction_effects *effects)
{
    if (describe_exactly(decoded->mnemonic, operands, effects))
        return;
    effects->divides =
        decoded->mnemonic == ZYDIS_MNEMONIC_DIV || decoded->mnemonic == ZYDIS_MNEMONIC_IDIV;
    effects->enters_kernel = decoded->meta.category == ZYDIS_CATEGORY_SYSCALL ||
                             decoded->meta.category == ZYDIS_CATEGORY_INTERRUPT;
    effects->incomplete = effects->enters_kernel;
    /* Addresses are taken before any register changes. */
    for (const ZydisDecodedOperand *o = operands; o < operands + decoded->operand_count; o++)
        if (o->type == ZYDIS_OPERAND_TYPE_MEMORY)
            access_memory(effects, o, REGISTER_OTHER);
    for (const ZydisDecodedOperand *o = operands; o < operands + decoded->operand_count; o++)
        if (o->type == ZYDIS_OPERAND_TYPE_REGISTER && o->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            effects_clobber(effects, register_number(o->reg.value));
}

void x86_64_decode(const uint8_t *code, size_t size, struct instruction *instruction,
                   struct instruction_effects *effects)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code, size, &decoded)))
        return;

    uint64_t next = instruction->address + decoded.length;

    instruction->length = decoded.length;
    instruction->kind = kind_of(&decoded);
    if (decoded.raw.imm[0].is_relative) {
        instruction->target_kind = TARGET_CODE;
        instruction->target = next + decoded.raw.imm[0].value.u;
    } else if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded.raw.modrm.mod == 0 &&
               decoded.raw.modrm.rm == 5) {
        instruction->target_kind = TARGET_DATA;
        instruction->target = next + (uint64_t)decoded.raw.disp.value;
    }
    if (!effects)
        return;

    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};

    effects->leaves =
        instruction->kind == INSTRUCTION_JUMP && instruction->target_kind == TARGET_DATA;
    if (instruction->kind == INSTRUCTION_OTHER &&
        ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                                ZYDIS_MAX_OPERAND_COUNT)))
        describe(&decoded, operands, effects);
}
