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

static enum frame_register frame_register(ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_RSP)
        return FRAME_SP;
    return reg == ZYDIS_REGISTER_RBP ? FRAME_FP : FRAME_OTHER;
}

static enum frame_register operand_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? frame_register(operand->reg.value)
                                                        : FRAME_OTHER;
}

static enum frame_register operand_base(const ZydisDecodedOperand *operand)
{
    bool plain =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE;

    return plain ? frame_register(operand->mem.base) : FRAME_OTHER;
}

static void pop(struct frame_effects *effects, enum frame_register reg)
{
    frame_effects_add(effects, (struct frame_effect){
                                   .kind = EFFECT_LOAD, .reg = reg, .base = FRAME_SP, .offset = 0});
    frame_effects_add(
        effects,
        (struct frame_effect){.kind = EFFECT_SET, .reg = FRAME_SP, .base = FRAME_SP, .offset = 8});
}

/* The instructions that build and tear down frames. Returns false for any other. */
static bool describe_frame_code(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
                                struct frame_effects *effects)
{
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    enum frame_register reg = operand_register(to);

    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        frame_effects_add(effects,
                          (struct frame_effect){
                              .kind = EFFECT_SET, .reg = FRAME_SP, .base = FRAME_SP, .offset = -8});
        if (reg == FRAME_FP)
            frame_effects_add(
                effects, (struct frame_effect){
                             .kind = EFFECT_STORE, .reg = FRAME_FP, .base = FRAME_SP, .offset = 0});
        return true;
    case ZYDIS_MNEMONIC_POP:
        pop(effects, reg);
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(effects, FRAME_OTHER);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        frame_effects_add(effects,
                          (struct frame_effect){
                              .kind = EFFECT_SET, .reg = FRAME_SP, .base = FRAME_FP, .offset = 0});
        pop(effects, FRAME_FP);
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (reg == FRAME_OTHER || from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        int64_t amount = mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s;

        frame_effects_add(
            effects,
            (struct frame_effect){.kind = EFFECT_SET, .reg = reg, .base = reg, .offset = amount});
        return true;
    case ZYDIS_MNEMONIC_LEA:
        frame_effects_add(effects, (struct frame_effect){.kind = EFFECT_SET,
                                                         .reg = reg,
                                                         .base = operand_base(from),
                                                         .offset = from->mem.disp.value});
        return reg != FRAME_OTHER;
    case ZYDIS_MNEMONIC_MOV:
        if (operand_register(from) == FRAME_FP && operand_base(to) != FRAME_OTHER)
            frame_effects_add(effects, (struct frame_effect){.kind = EFFECT_STORE,
                                                             .reg = FRAME_FP,
                                                             .base = operand_base(to),
                                                             .offset = to->mem.disp.value});
        else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
            frame_effects_add(effects, (struct frame_effect){.kind = EFFECT_LOAD,
                                                             .reg = reg,
                                                             .base = operand_base(from),
                                                             .offset = from->mem.disp.value});
        else
            frame_effects_add(effects, (struct frame_effect){.kind = EFFECT_SET,
                                                             .reg = reg,
                                                             .base = operand_register(from),
                                                             .offset = 0});
        return effects->count > 0;
    default:
        return false;
    }
}

static void describe(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                     struct frame_effects *effects)
{
    if (describe_frame_code(decoded->mnemonic, operands, effects))
        return;
    for (unsigned i = 0; i < decoded->operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            frame_effects_clobber(effects, frame_register(ZydisRegisterGetLargestEnclosing(
                                               ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)));
    }
}

void x86_64_decode(const uint8_t *code, size_t size, struct instruction *instruction,
                   struct frame_effects *effects)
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
