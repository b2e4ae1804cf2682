/* What one instruction does to the general registers and to memory, apart from control flow and
 * the flags. Registers go by their DWARF numbers. */
#pragma once

#include "arch/instruction.h"
#include "arch/registers.h"

enum {
    REGISTER_OTHER = REGISTER_COUNT, /* no general register, or a value that is computed */
    REGISTER_FIXED, /* as a base: a variable of the file or of the thread, which is always mapped */
};

struct instruction_effect {
    enum {
        EFFECT_SET,   /* reg = base + offset */
        EFFECT_LOAD,  /* reg = [base + offset] */
        EFFECT_STORE, /* [base + offset] = reg */
    } kind;
    uint8_t reg, base;
    uint16_t bits; /* how many of the low bits that holds for; the size of an access to memory */
    int64_t offset;
};

struct instruction_effects {
    struct instruction_effect list[8]; /* in the order in which they happen */
    unsigned count;
    bool leaves;  /* an indirect jump of the form that tail calls and PLT stubs have */
    bool divides; /* it can fault without touching memory */
    bool enters_kernel;
    bool incomplete; /* it may do more than the list says */
};

/* Like instruction_decode(). Of a call, a jump or a return, only the link register is described. */
struct instruction instruction_decode_effects(enum arch arch, const uint8_t *code, size_t size,
                                              uint64_t address,
                                              struct instruction_effects *effects);

/* The rest is for the decoders. */

static inline void effects_add(struct instruction_effects *effects,
                               struct instruction_effect effect)
{
    if (effects->count == COUNT_OF(effects->list))
        effects->incomplete = true;
    else if (effect.kind != EFFECT_SET || effect.reg != REGISTER_OTHER)
        effects->list[effects->count++] = effect;
}

static inline void effects_set(struct instruction_effects *effects, uint8_t reg, uint8_t base,
                               int64_t offset, uint16_t bits)
{
    effects_add(effects,
                (struct instruction_effect){
                    .kind = EFFECT_SET, .reg = reg, .base = base, .bits = bits, .offset = offset});
}

static inline void effects_clobber(struct instruction_effects *effects, uint8_t reg)
{
    effects_set(effects, reg, REGISTER_OTHER, 0, 64);
}
