#include "capture/bpf/interrupt_registers.h"

#include "arch/arch.h"
#include "perfdata/core_kinds.h"

bool set_needs_interrupt_registers(const struct counter_set *set)
{
    return ARCH_HOST == ARCH_X86_64 && (set->event->attr.precise_ip || set->event->precise_max);
}

bool interrupt_registers_take(copy_piece_vec *pieces, uint64_t mask, void *words)
{
    /* By bit of the mask, the word of struct pt_regs. The segment registers are left alone. */
    static const int8_t saved_at[] = {10, 5,  11, 12, 13, 14, 4, 19, 16, 18, -1, -1,
                                      -1, -1, -1, -1, 9,  8,  7, 6,  3,  2,  1,  0};
    if (!pieces->count || VEC_LAST(pieces)->address != COPY_REGISTERS)
        return false;
    const uint8_t *saved = pieces->items[--pieces->count]->bytes;
    uint8_t *word = words;
    for (size_t bit = 0; bit < COUNT_OF(saved_at); bit++) {
        if (!(mask >> bit & 1))
            continue;
        if (saved_at[bit] >= 0)
            memcpy(word, saved + saved_at[bit] * sizeof(uint64_t), sizeof(uint64_t));
        word += sizeof(uint64_t);
    }
    return true;
}

void interrupt_registers_warn(const struct recording *recording, const struct counters *counters)
{
    VEC_FOREACH (set, &counters->sets) {
        if (!set->attr.precise_ip || !set->attr.sample_stack_user || set->stack_copy_limit)
            continue;
        enum precise_registers registers = recording_core_traits(recording).precise_registers;
        if (registers == PRECISE_REGISTERS_OF_EVENT ||
            (registers == PRECISE_REGISTERS_OF_INTERRUPT && set->attr.exclude_callchain_user))
            notice(
                "some stacks of '%s' will be cut or wrong, because a precise sample's registers "
                "are older than its stack dump; leave out p or P, or record as root with plain -g",
                set->name);
        return;
    }
}
