/* A function's instructions, and the order in which they can run. */
#pragma once

#include "arch/effects.h"
#include "probe/sites/site.h"

/* One instruction, which is invalid if the file does not hold it. `effects` may be NULL. */
struct instruction image_decode(struct probe_image *image, uint64_t address,
                                struct instruction_effects *effects);

struct function_code {
    VEC(struct instruction) instructions; /* by address */
    uint64_t entry;
};

/* The function that holds the site, cold part included. It is empty if the code is not at hand. */
void function_code_init(struct function_code *code, struct probe_image *image,
                        struct probe_site *site);
/* The one that holds an address, by symbols and unwind tables alone. */
void function_code_init_at(struct function_code *code, struct probe_image *image, uint64_t address);
void function_code_deinit(struct function_code *code);

/* The instruction that holds `address`, or NULL. */
const struct instruction *function_code_at(const struct function_code *code, uint64_t address);
/* Whether a later instruction jumps back to `address`. */
bool function_code_loops_to(const struct function_code *code, uint64_t address);
/* Whether an indirect jump has the form of a switch, and so stays in the function. */
bool function_code_jumps_by_table(const struct function_code *code, struct probe_image *image,
                                  const struct instruction *jump);

struct flow_mark {
    uint64_t address;
    enum {
        MARK_CANDIDATE,
        MARK_RESET, /* after it, a candidate counts again */
        MARK_OTHER, /* a statement starts here, so a jump table may lead here */
    } kind;
    bool first;
};
typedef VEC(struct flow_mark) flow_mark_vec;

/* Sets `first` on the candidates that can run with no other candidate since the entry or the last
 * reset. The marks are in order of address, and then of execution. */
void function_code_find_first(const struct function_code *code, flow_mark_vec *marks);

/* Fails if the site is inside an instruction, or if that cannot be ruled out. */
MUST_USE struct error *function_code_check_boundary(struct probe_image *image,
                                                    struct probe_site *site);
