#include "arch/arm64.h"

struct pattern {
    uint32_t mask, bits;
    enum instruction_kind kind;
    enum instruction_target target_kind;
    uint8_t low, width; /* of the offset, which counts words */
};

static const struct pattern patterns[] = {
    {0xfc000000, 0x94000000, INSTRUCTION_CALL, TARGET_CODE, 0, 26},   /* bl */
    {0xfc000000, 0x14000000, INSTRUCTION_JUMP, TARGET_CODE, 0, 26},   /* b */
    {0xff000000, 0x54000000, INSTRUCTION_BRANCH, TARGET_CODE, 5, 19}, /* b.cond */
    {0x7e000000, 0x34000000, INSTRUCTION_BRANCH, TARGET_CODE, 5, 19}, /* cbz, cbnz */
    {0x7e000000, 0x36000000, INSTRUCTION_BRANCH, TARGET_CODE, 5, 14}, /* tbz, tbnz */
    {0x3b000000, 0x18000000, INSTRUCTION_OTHER, TARGET_DATA, 5, 19},  /* ldr of a literal */
    {0xfefff000, 0xd63f0000, INSTRUCTION_CALL, TARGET_NONE, 0, 0},    /* blr, blraa */
    {0xfefff000, 0xd61f0000, INSTRUCTION_JUMP, TARGET_NONE, 0, 0},    /* br, braa */
    {0xfffff000, 0xd65f0000, INSTRUCTION_RETURN, TARGET_NONE, 0, 0},  /* ret, retaa */
    {0xffffffff, 0xd503201f, INSTRUCTION_NOP, TARGET_NONE, 0, 0},
    {0xffe0001f, 0xd4200000, INSTRUCTION_TRAP, TARGET_NONE, 0, 0}, /* brk */
    {0xffff0000, 0x00000000, INSTRUCTION_TRAP, TARGET_NONE, 0, 0}, /* udf */
};

static int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);

    return (arm64_field(word, low, width) ^ sign) - sign;
}

/* Number 31 is the stack pointer as a base and in arithmetic with an immediate, and the zero
 * register elsewhere. */
static enum frame_register frame_register(uint32_t word, unsigned low, bool may_be_sp)
{
    uint32_t number = arm64_field(word, low, 5);

    if (number == 31)
        return may_be_sp ? FRAME_SP : FRAME_OTHER;
    if (number == 30)
        return FRAME_LR;
    return number == 29 ? FRAME_FP : FRAME_OTHER;
}

enum indexing {
    INDEX_NONE,
    INDEX_AFTER,
    INDEX_OFFSET,
    INDEX_BEFORE
}; /* as the instructions encode it */

static void transfer(uint32_t word, bool whole_registers, bool pair, enum indexing indexing,
                     int64_t offset, struct frame_effects *effects)
{
    enum frame_register base = frame_register(word, 5, true);
    bool writes_back = indexing == INDEX_AFTER || indexing == INDEX_BEFORE;

    for (unsigned i = 0; whole_registers && i <= pair; i++)
        frame_effects_add(effects,
                          (struct frame_effect){
                              .kind = arm64_field(word, 22, 1) ? EFFECT_LOAD : EFFECT_STORE,
                              .reg = frame_register(word, 10 * i, false),
                              .base = base,
                              .offset = (indexing == INDEX_AFTER ? 0 : offset) + INT64_C(8) * i});
    if (writes_back)
        frame_effects_add(
            effects,
            (struct frame_effect){.kind = EFFECT_SET, .reg = base, .base = base, .offset = offset});
}

static void describe(uint32_t word, struct frame_effects *effects)
{
    bool vector = arm64_field(word, 26, 1);
    uint32_t size = arm64_field(word, 30, 2);

    if ((word & 0xbf800000) ==
        0x91000000) { /* add or sub with an immediate, which is also mov to and from sp */
        int64_t amount = (int64_t)arm64_field(word, 10, 12) << 12 * arm64_field(word, 22, 1);

        frame_effects_add(
            effects, (struct frame_effect){.kind = EFFECT_SET,
                                           .reg = frame_register(word, 0, true),
                                           .base = frame_register(word, 5, true),
                                           .offset = arm64_field(word, 30, 1) ? -amount : amount});
    } else if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
        int64_t unit = 4 << (vector ? size : size == 2);

        transfer(word, !vector && size == 2, true, arm64_field(word, 23, 2),
                 signed_field(word, 15, 7) * unit, effects);
    } else if ((word & 0x3b200000) == 0x38000000) { /* ldr, str with a signed offset */
        transfer(word, !vector && size == 3, false, arm64_field(word, 10, 2),
                 signed_field(word, 12, 9), effects);
    } else if ((word & 0xff800000) ==
               0xf9000000) { /* ldr, str of a whole register with a scaled offset */
        transfer(word, true, false, INDEX_OFFSET, INT64_C(8) * arm64_field(word, 10, 12), effects);
    } else if ((word & 0x3fe00000) == 0x0b200000 || (word & 0x7f800000) == 0x12000000 ||
               (word & 0xffe0f800) ==
                   0x04205000) { /* add or sub of a register, and, addvl: these can write sp */
        frame_effects_clobber(effects, frame_register(word, 0, true));
    } else if ((word & 0x1c000000) == 0x10000000 ||
               (word & 0x0e000000) == 0x0a000000) { /* other arithmetic */
        frame_effects_clobber(effects, frame_register(word, 0, false));
    }
}

void arm64_decode(const uint8_t *code, size_t size, struct instruction *instruction,
                  struct frame_effects *effects)
{
    if (size < 4)
        return;

    uint32_t word = arm64_word(code);

    instruction->length = 4;
    instruction->kind = INSTRUCTION_OTHER;
    if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t offset = (uint64_t)signed_field(word, 5, 19) * 4 + arm64_field(word, 29, 2);

        instruction->target_kind = TARGET_DATA;
        instruction->target = word >> 31
                                  ? (instruction->address & ~UINT64_C(0xfff)) + (offset << 12)
                                  : instruction->address + offset;
    }
    for (const struct pattern *p = patterns; p < patterns + COUNT_OF(patterns); p++) {
        if ((word & p->mask) != p->bits)
            continue;
        instruction->kind = p->kind;
        instruction->target_kind = p->target_kind;
        if (p->width)
            instruction->target =
                instruction->address + (uint64_t)signed_field(word, p->low, p->width) * 4;
        break;
    }
    if (!effects)
        return;
    if (instruction->kind == INSTRUCTION_CALL)
        frame_effects_clobber(effects, FRAME_LR);
    else if (instruction->kind == INSTRUCTION_JUMP && instruction->target_kind == TARGET_NONE)
        effects->leaves = arm64_field(word, 6, 4) == 8; /* through x16 or x17 */
    else
        describe(word, effects);
}
