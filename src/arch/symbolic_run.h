/* Runs machine code without its data: each register and stack slot holds an expression over the
 * registers at the start. Private to src/arch. */
#pragma once

#include "arch/effects.h"
#include "base/map.h"
#include "base/vec.h"

enum {
    SYMBOLIC_UNKNOWN = REGISTER_OTHER, /* as a base; higher ones are realigned stack pointers */
    SYMBOLIC_MOST_LOADS = 2,
    SYMBOLIC_MOST_STORES = 24,
};

/* base + offsets[0]; or with one load, [base + offsets[0]] + offsets[1]; and so on. */
struct symbolic_value {
    uint8_t base, loads;
    int32_t offsets[SYMBOLIC_MOST_LOADS + 1];
};

/* What a path has passed that may have led it out of its function. */
enum symbolic_doubt {
    DOUBT_NONE,
    DOUBT_CALL,         /* which may never return */
    DOUBT_COMPUTED_JUMP /* whose target is taken to have the frame of the code that follows it */
};

struct symbolic_path {
    size_t at;
    enum symbolic_doubt doubt;
    struct symbolic_value registers[REGISTER_COUNT];
    struct symbolic_store {
        struct symbolic_value address, value;
    } stores[SYMBOLIC_MOST_STORES];
    uint8_t store_count, realignments;
    bool releasing;                   /* the last change to the stack pointer raised it */
    struct symbolic_value sp_at_call; /* the highest */
    bool call_ends_function;          /* padding or an aligned address follows that call */
};

struct symbolic_run {
    enum arch arch;
    const uint8_t *code;
    size_t low, high; /* paths stay within code[low..high) */
    size_t goal;      /* a path also ends here; SIZE_MAX for nowhere */
    unsigned budget;  /* of instructions */
    bool lost_track;  /* some path could not be followed */
    VEC(struct symbolic_path) pending;
    struct map visited;
};

/* Starts again at code[at]. With `after_call`, the code before it has just made one. */
void symbolic_run_start(struct symbolic_run *run, size_t at, bool after_call);
/* Gives the next path that reaches the goal, a return or a tail call, the surest first. */
bool symbolic_run_next(struct symbolic_run *run, struct symbolic_path *path);
void symbolic_run_deinit(struct symbolic_run *run);

struct symbolic_value symbolic_plus(struct symbolic_value value, int64_t offset);
struct symbolic_value symbolic_load(const struct symbolic_path *path,
                                    struct symbolic_value address);
/* Whether `a` is `b` plus a constant, which it gives. */
bool symbolic_distance(struct symbolic_value a, struct symbolic_value b, int64_t *distance);
