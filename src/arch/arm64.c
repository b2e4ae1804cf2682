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

enum {
    LR = 30,
    SP = 31,
    ADDRESS_BITS = 48, /* a signature goes above them */
};

/* Number 31 is the stack pointer as a base and in arithmetic with an immediate, and the zero
 * register elsewhere. */
static uint8_t register_at(uint32_t word, unsigned low, bool may_be_sp)
{
    uint32_t number = arm64_field(word, low, 5);

    return number != SP || may_be_sp ? (uint8_t)number : REGISTER_OTHER;
}

enum indexing {
    INDEX_NONE,
    INDEX_AFTER,
    INDEX_OFFSET,
    INDEX_BEFORE
}; /* as the instructions encode it */

struct transfer {
    bool loads, pair;
    bool general; /* not of vector registers, nor a prefetch */
    unsigned bytes;
    uint8_t base;
    enum indexing indexing;
    int64_t offset;
};

static void add_transfer(uint32_t word, struct transfer transfer,
                         struct instruction_effects *effects)
{
    int64_t offset = transfer.indexing == INDEX_AFTER ? 0 : transfer.offset;

    for (unsigned i = 0; i <= transfer.pair; i++)
        effects_add(effects,
                    (struct instruction_effect){
                        .kind = transfer.loads ? EFFECT_LOAD : EFFECT_STORE,
                        .reg = transfer.general ? register_at(word, 10 * i, false) : REGISTER_OTHER,
                        .base = transfer.base,
                        .bits = (uint16_t)(8 * transfer.bytes),
                        .offset = offset + (int64_t)i * transfer.bytes});
    if (transfer.indexing == INDEX_AFTER || transfer.indexing == INDEX_BEFORE)
        effects_set(effects, transfer.base, transfer.base, transfer.offset, 64);
}

static struct transfer pair_transfer(uint32_t word)
{
    bool vector = arm64_field(word, 26, 1);
    uint32_t size = arm64_field(word, 30, 2);
    unsigned bytes = 4U << (vector ? size : size / 2);

    return (struct transfer){.loads = arm64_field(word, 22, 1),
                             .pair = true,
                             .general = !vector,
                             .bytes = bytes,
                             .base = register_at(word, 5, true),
                             .indexing = arm64_field(word, 23, 2),
                             .offset = signed_field(word, 15, 7) * bytes};
}

static struct transfer single_transfer(uint32_t word)
{
    bool vector = arm64_field(word, 26, 1);
    uint32_t size = arm64_field(word, 30, 2), operation = arm64_field(word, 22, 2);
    struct transfer transfer = {.loads = vector ? operation & 1 : operation != 0,
                                .general = !vector && !(size == 3 && operation == 2),
                                .bytes = vector && operation & 2 ? 16 : 1U << size,
                                .base = register_at(word, 5, true)};

    if (arm64_field(word, 24, 1)) { /* with a scaled offset */
        transfer.offset = (int64_t)arm64_field(word, 10, 12) * transfer.bytes;
    } else if (arm64_field(word, 21, 1)) { /* with an index register */
        transfer.base = REGISTER_OTHER;
    } else {
        transfer.indexing = arm64_field(word, 10, 2);
        transfer.offset = signed_field(word, 12, 9);
    }
    return transfer;
}

static struct transfer literal_transfer(uint32_t word)
{
    bool vector = arm64_field(word, 26, 1);
    uint32_t size = arm64_field(word, 30, 2);

    return (struct transfer){.loads = true,
                             .general = !vector && size != 3,
                             .bytes = 4U << (vector ? size : size % 2),
                             .base = REGISTER_FIXED};
}

static bool matches(uint32_t word, uint32_t mask, uint32_t bits)
{
    return (word & mask) == bits;
}

static bool describe_arithmetic(uint32_t word, struct instruction_effects *effects)
{
    uint16_t bits = word >> 31 ? 64 : 32;

    if (matches(word, 0x1f800000, 0x11000000)) { /* add or sub with an immediate, and mov of sp */
        int64_t amount = (int64_t)arm64_field(word, 10, 12) << 12 * arm64_field(word, 22, 1);

        effects_set(effects, register_at(word, 0, !arm64_field(word, 29, 1)),
                    register_at(word, 5, true), arm64_field(word, 30, 1) ? -amount : amount, bits);
    } else if (matches(word, 0x7fe0ffe0, 0x2a0003e0)) { /* mov */
        effects_set(effects, register_at(word, 0, false), register_at(word, 16, false), 0, bits);
    } else if (matches(word, 0xfffffc00, 0x93407c00)) { /* sxtw */
        effects_set(effects, register_at(word, 0, false), register_at(word, 5, false), 0, 32);
    } else if (matches(word, 0x3fe00000, 0x0b200000) || matches(word, 0x7f800000, 0x12000000) ||
               matches(word, 0xffe0f800, 0x04205000)) {
        /* add or sub of a register, and, addvl: these can write sp */
        effects_clobber(effects, register_at(word, 0, true));
    } else if (matches(word, 0x1c000000, 0x10000000) || matches(word, 0x0e000000, 0x0a000000)) {
        if (!matches(word, 0x3fe00000, 0x3a400000)) /* ccmp has flags in that field */
            effects_clobber(effects, register_at(word, 0, false));
    } else {
        return false;
    }
    return true;
}

/* Conversions to integers, fmov, smov and umov. */
static bool moves_out_of_vector(uint32_t word)
{
    uint32_t operation = arm64_field(word, 16, 3);

    if (matches(word, 0x7f20fc00, 0x1e200000) || matches(word, 0x7f200000, 0x1e000000))
        return operation != 2 && operation != 3 && operation != 7;
    return matches(word, 0xbfe0ec00, 0x0e002c00);
}

static void describe(uint32_t word, struct instruction_effects *effects)
{
    if (describe_arithmetic(word, effects))
        return;
    if (matches(word, 0x3a000000, 0x28000000) && !matches(word, 0xfc400000, 0x68000000)) {
        add_transfer(word, pair_transfer(word), effects); /* ldp, stp, but not stgp */
    } else if (matches(word, 0x3b000000, 0x39000000) || matches(word, 0x3b200000, 0x38000000) ||
               matches(word, 0x3b200c00, 0x38200800)) {
        add_transfer(word, single_transfer(word), effects);
    } else if (matches(word, 0x0e000000, 0x0e000000)) { /* floating point and vectors */
        if (moves_out_of_vector(word))
            effects_clobber(effects, register_at(word, 0, false));
    } else if (matches(word, 0x3b000000, 0x18000000)) {
        add_transfer(word, literal_transfer(word), effects);
    } else if (matches(word, 0xffffff1f, 0xd503231f)) { /* paciasp, autiasp and their like */
        effects_set(effects, LR, LR, 0, ADDRESS_BITS);
    } else if (!matches(word, 0xffffff3f, 0xd503241f) && word != 0xd503203f &&
               !matches(word, 0xfffff09f, 0xd503309f)) { /* not bti, yield or a barrier */
        effects->enters_kernel = matches(word, 0xff000000, 0xd4000000);
        effects->incomplete = true;
    }
}

void arm64_decode(const uint8_t *code, size_t size, struct instruction *instruction,
                  struct instruction_effects *effects)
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
        effects_clobber(effects, LR);
    else if (instruction->kind == INSTRUCTION_JUMP && instruction->target_kind == TARGET_NONE)
        effects->leaves = arm64_field(word, 6, 4) == 8; /* through x16 or x17 */
    else if (instruction->kind == INSTRUCTION_OTHER)
        describe(word, effects);
}
