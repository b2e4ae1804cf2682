/* What one instruction does to the three registers that locate a caller. Private to src/arch. */
#pragma once

#include "base/memory.h"

enum frame_register {
    FRAME_SP,
    FRAME_FP,
    FRAME_LR,
    FRAME_OTHER
};

struct effect {
    enum {
        EFFECT_SET,   /* reg = base + offset; unknown if base is FRAME_OTHER */
        EFFECT_LOAD,  /* reg = [base + offset] */
        EFFECT_STORE, /* [base + offset] = reg */
    } kind;
    enum frame_register reg, base;
    int64_t offset;
};

struct effects {
    struct effect list[4];
    unsigned count;
    bool leaves; /* an indirect jump of the form that tail calls and PLT stubs have */
};

static inline void effects_add(struct effects *effects, struct effect effect)
{
    if (effect.reg != FRAME_OTHER && effects->count < COUNT_OF(effects->list))
        effects->list[effects->count++] = effect;
}

static inline void effects_clobber(struct effects *effects, enum frame_register reg)
{
    effects_add(effects, (struct effect){EFFECT_SET, reg, FRAME_OTHER, 0});
}
