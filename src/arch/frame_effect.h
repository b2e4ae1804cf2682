/* What one instruction does to the three registers that locate a caller. Private to src/arch. */
#pragma once

#include "base/memory.h"

enum frame_register {
    FRAME_SP,
    FRAME_FP,
    FRAME_LR,
    FRAME_OTHER
};

struct frame_effect {
    enum {
        EFFECT_SET,   /* reg = base + offset; unknown if base is FRAME_OTHER */
        EFFECT_LOAD,  /* reg = [base + offset] */
        EFFECT_STORE, /* [base + offset] = reg */
    } kind;
    enum frame_register reg, base;
    int64_t offset;
};

struct frame_effects {
    struct frame_effect list[4];
    unsigned count;
    bool leaves; /* an indirect jump of the form that tail calls and PLT stubs have */
};

static inline void frame_effects_add(struct frame_effects *effects, struct frame_effect effect)
{
    if (effect.reg != FRAME_OTHER && effects->count < COUNT_OF(effects->list))
        effects->list[effects->count++] = effect;
}

static inline void frame_effects_clobber(struct frame_effects *effects, enum frame_register reg)
{
    frame_effects_add(
        effects,
        (struct frame_effect){.kind = EFFECT_SET, .reg = reg, .base = FRAME_OTHER, .offset = 0});
}
