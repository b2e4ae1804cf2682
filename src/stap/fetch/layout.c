#include "stap/fetch/layout.h"

void layout_deinit(struct stap_layout *layout)
{
    VEC_FREE(&layout->slots);
    map_deinit(&layout->slot_by_term);
    VEC_FREE(&layout->saved);
    VEC_FREE(&layout->kept);
    VEC_FREE(&layout->to_save);
    VEC_FREE(&layout->to_keep);
}

static void add_slot(struct stap_layout *layout, const struct hit_term *term)
{
    bool can_fail = term->kind == TERM_LOAD;
    VEC_PUSH(&layout->slots, (struct stap_slot){.term = term,
                                                .status = can_fail ? (int)layout->status_count : -1,
                                                .word = (int)term->number});
    layout->status_count += can_fail;
    if (term_is_text(term))
        layout->text_room += (size_t)term->number;
    *map_at(&layout->slot_by_term, term->id) = layout->slots.count;
}

/* `depth` is 0 for what the handler computes, and counts the operators of what a program does. */
static void collect(struct stap_layout *layout, const struct hit_term *term, size_t depth)
{
    if (!term || map_get(&layout->slot_by_term, term->id))
        return;
    layout->depth = MAX(layout->depth, depth);
    if (term->kind == TERM_ENTRY) {
        terms_add(&layout->to_save, term->a);
        if (depth) {
            terms_add(&layout->to_keep, term->a);
            add_slot(layout, term);
        }
        return;
    }
    if (term->kind == TERM_USER_REGISTER)
        layout->user_registers |= UINT64_C(1) << term->number;
    bool has_slot = term->kind >= TERM_REGISTER;
    size_t inner = has_slot ? 1 : depth + (depth > 0);
    collect(layout, term->a, inner);
    collect(layout, term->b, inner);
    if (has_slot)
        add_slot(layout, term);
}

void layout_add(struct stap_layout *layout, const struct hit_term *term)
{
    layout->needs |= term->needs;
    collect(layout, term, 0);
}

void layout_serve_return(struct stap_layout *entry, const struct stap_layout *exit)
{
    VEC_FOREACH (term, &exit->to_save) {
        terms_add(&entry->saved, *term);
        layout_add(entry, *term);
    }
    VEC_FOREACH (term, &exit->to_keep) {
        terms_add(&entry->kept, *term);
        entry->needs |= NEEDS_PROGRAM;
        collect(entry, *term, 1);
    }
}

struct error *layout_check(const struct stap_layout *layout)
{
    size_t size = layout_fixed_size(layout) + layout->text_room;
    if (layout->slots.count > LAYOUT_MOST_SLOTS)
        return error_new("it reads %zu values at each hit, and the limit is %d",
                         layout->slots.count, LAYOUT_MOST_SLOTS);
    if (size > LAYOUT_LARGEST)
        return error_new("it may read %zu bytes at each hit, and the limit is %d\n"
                         "read fewer strings, or shorter ones with user_string_n() or "
                         "-D MAXSTRINGLEN",
                         size, LAYOUT_LARGEST);
    if (layout->depth > LAYOUT_DEEPEST)
        return error_new("an address in it is computed by more than %d nested operators",
                         LAYOUT_DEEPEST);
    return NULL;
}

uint64_t layout_hash(const struct stap_layout *layout)
{
    AUTO_VEC u32_vec ids = {0};
    VEC_FOREACH (slot, &layout->slots)
        VEC_PUSH(&ids, slot->term->id);
    VEC_PUSH(&ids, UINT32_MAX);
    VEC_FOREACH (term, &layout->kept)
        VEC_PUSH(&ids, (*term)->id);
    return hash_bytes(ids.items, ids.count * sizeof *ids.items);
}
