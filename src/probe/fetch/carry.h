/* Carries a probe's fields from one instruction of a basic block to another, so that they record
 * the same values from wherever those are by then. This follows the instructions, not the debug
 * information, so it serves registers that the user named and cached probes too. */
#pragma once

#include "arch/effects.h"
#include "probe/tracefs/definition.h"

/* A register's low `bits` are those of `origin` as it was at the start, plus `offset`. */
struct register_content {
    uint8_t origin;
    uint8_t bits;
    int64_t offset;
};

/* What a run of instructions has done. */
struct machine_change {
    enum arch arch;
    struct register_content registers[REGISTER_FIXED + 1];
    bool from_entry;    /* nothing below the stack pointer was in use at the start */
    bool has_frame;     /* the frame pointer pointed into the stack at the start */
    bool wrote_memory;  /* that was in use */
    bool built_frame;   /* it wrote below that */
    bool may_fault;     /* it followed a pointer, or divided */
    bool is_incomplete; /* it did something else too */
};

/* Nothing has changed yet. Set `from_entry` and `has_frame` after this. */
void machine_change_init(struct machine_change *change, enum arch arch);
void machine_change_add(struct machine_change *change, const struct instruction_effects *effects);
bool machine_change_keeps(const struct machine_change *change, unsigned reg);

enum carry_direction {
    CARRY_TO_END, /* the fields are written for the start of the run */
    CARRY_TO_START,
};

/* Gives the definition new fields. If a value is not to be had, it leaves them as they are and
 * returns that field's name. */
const char *fields_carry(struct probe_definition *definition, const struct machine_change *change,
                         enum carry_direction direction, struct arena *arena);
