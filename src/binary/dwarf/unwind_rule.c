#include "binary/dwarf/unwind_rule.h"

#include <dwarf.h>
#include <string.h>

union unwind_rule unwind_rule_of_shape(const struct register_roles *roles,
                                       const struct frame_shape *shape)
{
    union unwind_rule rule =
        unwind_rule_of_kind(shape->cfa_register == roles->fp ? RULE_FROM_FP : RULE_FROM_SP);
    bool return_saved = shape->saved >> roles->return_address & 1;
    int64_t return_offset = return_saved ? shape->offsets[roles->return_address] : 0;
    int64_t fp_offset = shape->offsets[roles->fp];
    rule.fp_saved = shape->saved >> roles->fp & 1;
    rule.cfa_words = (uint64_t)shape->cfa_offset / 8;
    rule.return_words = -(uint64_t)return_offset / 8;
    rule.fp_words = rule.fp_saved ? fp_offset / 8 - return_offset / 8 : 0;
    bool fits = (shape->cfa_register == roles->sp || shape->cfa_register == roles->fp) &&
                !shape->cfa_is_stored && roles->word_size == 8 &&
                (int64_t)rule.cfa_words * 8 == shape->cfa_offset &&
                (int64_t)rule.return_words * -8 == return_offset &&
                (return_offset != 0) == return_saved &&
                (!rule.fp_saved || return_offset + (int64_t)rule.fp_words * 8 == fp_offset);
    return fits ? rule : unwind_rule_of_kind(RULE_ROW);
}

enum saving {
    SAVING_NONE,
    SAVING_UNDEFINED,
    SAVING_AT_CFA,
    SAVING_OTHER
};

static enum saving saving_of(Dwarf_Frame *frame, int number, int64_t *offset)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return SAVING_OTHER;
    if (count == 0)
        return ops ? SAVING_UNDEFINED : SAVING_NONE;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return SAVING_OTHER;
    *offset = (int64_t)ops[1].number;
    return SAVING_AT_CFA;
}

union unwind_rule unwind_rule_of_frame(const struct register_roles *roles, Dwarf_Frame *frame)
{
    struct frame_shape shape = {0};
    int64_t *return_offset = &shape.offsets[roles->return_address];
    bool signal = false;
    int column = dwarf_frame_info(frame, NULL, NULL, &signal);
    enum saving return_address = saving_of(frame, column, return_offset);
    enum saving fp = saving_of(frame, roles->fp, &shape.offsets[roles->fp]);
    if (return_address == SAVING_UNDEFINED)
        return unwind_rule_of_kind(RULE_ROOT);

    Dwarf_Op *cfa;
    size_t count;
    if (signal || column != roles->return_address || return_address == SAVING_OTHER ||
        fp == SAVING_OTHER || dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 ||
        cfa->atom != DW_OP_bregx || cfa->number >= roles->count)
        return unwind_rule_of_kind(RULE_ROW);
    shape.cfa_register = (uint8_t)cfa->number;
    shape.cfa_offset = (int64_t)cfa->number2;
    shape.saved = (uint64_t)(return_address == SAVING_AT_CFA) << roles->return_address |
                  (uint64_t)(fp == SAVING_AT_CFA) << roles->fp;
    /* A frame includes its return address. arm64's lazy binding forgets the words that the PLT
     * pushed. */
    if (*return_offset == 8 && fp != SAVING_AT_CFA && shape.cfa_offset < INT32_MAX) {
        shape.cfa_offset += 16;
        *return_offset = -8;
    }
    return unwind_rule_of_shape(roles, &shape);
}

static struct unwind_expression keep(struct arena *arena, const Dwarf_Op *ops, size_t count)
{
    return (struct unwind_expression){arena_copy(arena, ops, count * sizeof *ops), count};
}

const struct unwind_row *unwind_row_of_frame(const struct register_roles *roles, Dwarf_Frame *frame,
                                             struct arena *arena)
{
    struct unwind_expression places[REGISTER_COUNT];
    struct unwind_row head = {0};
    Dwarf_Op room[3], *ops;
    size_t count, used = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return NULL;
    head.cfa = keep(arena, ops, count);
    int column = dwarf_frame_info(frame, NULL, NULL, &head.signal);
    for (int number = 0; number < roles->count; number++) {
        /* libdw calls registers undefined that nothing touched, so those count as unchanged. */
        if (dwarf_frame_register(frame, number == roles->return_address ? column : number, room,
                                 &ops, &count) != 0 ||
            count == 0)
            continue;
        head.saved |= UINT64_C(1) << number;
        places[used++] = keep(arena, ops, count);
    }
    struct unwind_row *row = arena_alloc(arena, sizeof *row + used * sizeof *places);
    *row = head;
    memcpy(row->places, places, used * sizeof *places);
    return row;
}

const struct unwind_row *unwind_row_of_shape(const struct register_roles *roles,
                                             const struct frame_shape *shape, struct arena *arena)
{
    size_t count = (size_t)__builtin_popcountll(shape->saved);
    struct unwind_row *row = arena_alloc(arena, sizeof *row + count * sizeof *row->places);
    const Dwarf_Op base = {.atom = DW_OP_bregx, .number = shape->cfa_register};
    const Dwarf_Op cfa[] = {
        {.atom = DW_OP_bregx, .number = shape->cfa_register, .number2 = (uint64_t)shape->cfa_slot},
        {.atom = shape->cfa_is_stored ? DW_OP_deref : DW_OP_nop},
        {.atom = DW_OP_plus_uconst, .number = (uint64_t)shape->cfa_offset},
        base,
        {.atom = DW_OP_plus}};
    size_t steps = COUNT_OF(cfa) - (shape->size_is_stored ? 0 : 2);
    *row = (struct unwind_row){.cfa = keep(arena, cfa, steps), .saved = shape->saved};
    struct unwind_expression *place = row->places;
    for (uint64_t saved = shape->saved; saved; saved &= saved - 1) {
        int number = __builtin_ctzll(saved);
        bool from_base = shape->size_is_stored && number != roles->return_address;
        const Dwarf_Op slot[] = {
            from_base ? base : (Dwarf_Op){.atom = DW_OP_call_frame_cfa},
            {.atom = DW_OP_plus_uconst, .number = (uint64_t)shape->offsets[number]}};
        *place++ = keep(arena, slot, COUNT_OF(slot));
    }
    return row;
}
