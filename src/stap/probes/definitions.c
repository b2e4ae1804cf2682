#include "stap/probes/definitions.h"

#include "probe/define.h"
#include "probe/entries/entries.h"
#include "probe/sites/placement.h"
#include "stap/fetch/pt_regs.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    USUAL_MOST_ACTIVE = 4096
};

struct probe_definer {
    struct stap_plan *plan;
    struct arena *arena;
    definition_vec *definitions;
    stap_source_vec owners; /* of each definition */
    struct map taken;       /* events' instructions */
};

static bool is_carried(const struct stap_slot *slot)
{
    return slot->term->kind == TERM_REGISTER && slot->term->number != WORD_IP;
}

/* Placement may move the probe, and then rewrites these for the new instruction. As addresses, the
 * registers may be had with an offset, and only if no memory is written on the way. */
static void list_registers(const struct stap_hit_source *source, struct arena *arena,
                           probe_field_vec *fields)
{
    VEC_FOREACH (slot, &source->layout.slots)
        if (is_carried(slot))
            VEC_PUSH(fields, (struct probe_field){.name = pt_regs_name(slot->word),
                                                  .fetch = arena_printf(arena, "+0(%%%s)",
                                                                        pt_regs_name(slot->word))});
    if (!fields->count && source->layout.needs & NEEDS_USER_MEMORY)
        VEC_PUSH(fields, (struct probe_field){.name = "memory", .fetch = "@+0"});
}

static struct error *define(struct probe_definer *definer, struct stap_hit_source *source)
{
    static const char text[] = "a probe of the script";
    const struct stap_site_origin *origin = source->origin;
    struct probe_spec spec = {
        .text = text,
        .event = arena_printf(definer->arena, "s%d_%" PRIu32, getpid(), source->tag),
        .point = {.kind = origin->point_kind,
                  .name = origin->function,
                  .glob = origin->dispensable ? origin->function : NULL,
                  .exact = origin->point_kind == POINT_ADDRESS}};
    AUTO_VEC probe_field_vec fields = {0};
    AUTO_VEC definition_vec one = {0};
    list_registers(source, definer->arena, &fields);
    if (!source->is_return)
        entry_take_detour(origin->image, &source->site, &fields);
    struct error *error = probe_define(origin->image, &spec, &source->site, &fields, &one);
    if (error && error->code == ENOEXEC && origin->dispensable) {
        notice("left out %s: %.*s", origin->name, (int)strcspn(error->message, "\n"),
               error->message);
        error_free(error);
        return NULL;
    }
    TRY(error);
    struct probe_definition *definition = one.items;
    if (origin->marker && origin->marker->semaphore &&
        !elf_file_address_to_offset(origin->image->elf, origin->marker->semaphore,
                                    &definition->semaphore))
        return error_new("%s does not hold the marker's semaphore", origin->image->name);
    if (definition->is_return && !definition->path)
        definition->most_active = origin->most_active ? origin->most_active : USUAL_MOST_ACTIVE;
    VEC_PUSH(definer->definitions, *definition);
    VEC_PUSH(&definer->owners, source);
    return NULL;
}

static void find_registers(struct stap_hit_source *source,
                           const struct probe_definition *definition, struct arena *arena)
{
    const struct probe_field *field = definition->fields;
    uint64_t entry;
    VEC_FOREACH (slot, &source->layout.slots) {
        if (is_carried(slot)) {
            char *name;
            slot->offset = strtoll(field++->fetch, &name, 0);
            name += strlen("(%");
            slot->word = pt_regs_word(arena_copy(arena, name, strcspn(name, ")")));
        } else if (slot->term->kind == TERM_REGISTER && definition->path &&
                   elf_file_address_to_offset(source->origin->image->elf,
                                              source->origin->entry.address, &entry)) {
            slot->offset = (int64_t)(entry - definition->offset);
        }
    }
}

/* An event's sites have the same fields, samples and filter, and no two of them one instruction. */
static void share_event(struct probe_definer *definer, const struct stap_hit_source *source,
                        struct probe_definition *definition)
{
    const struct stap_layout *layout = &source->layout;
    struct probe_field *fields =
        ARENA_ARRAY(definer->arena, struct probe_field, layout->slots.count + 1);
    fields[0] =
        (struct probe_field){.name = SOURCE_TAG_FIELD,
                             .fetch = arena_printf(definer->arena, "\\%" PRIu32, source->tag),
                             .type = "x64"};
    for (size_t i = 0; i < layout->slots.count; i++)
        fields[i + 1] =
            (struct probe_field){.name = arena_printf(definer->arena, "slot%zu", i),
                                 .fetch = arena_printf(definer->arena, "%%%s",
                                                       pt_regs_name(layout->slots.items[i].word)),
                                 .type = "x64"};
    definition->fields = fields;
    definition->field_count = layout->slots.count + 1;
    uint64_t place = definition->path ? hash_text(definition->path) + definition->offset
                                      : hash_text(definition->place);
    for (unsigned copy = 0;; copy++) {
        definition->event = arena_printf(
            definer->arena, "%c%c%d_%d_%zu_%x_%" PRIx64 "_%u", definition->path ? 'u' : 'k',
            definition->is_return ? 'r' : 'p', getpid(), source->sees_us, layout->slots.count,
            layout->needs & (NEEDS_KERNEL_STACK | NEEDS_USER_STACK), layout->user_registers, copy);
        if (!(*map_at(&definer->taken, hash_text(definition->event) + place))++)
            return;
    }
}

static void tell_doubts(const struct stap_plan *plan)
{
    VEC_FOREACH (image, &plan->session->images) {
        AUTO_VEC site_vec sites = {0};
        VEC_FOREACH (source, &plan->sources)
            if ((*source)->origin->image == *image && !(*source)->is_return)
                VEC_PUSH(&sites, (*source)->site);
        if (sites.count)
            entries_tell_doubts(*image, &sites);
    }
}

static struct error *define_all(struct probe_definer *definer)
{
    /* The kernel runs the newest probe of an instruction first, and an entry may be an exit. */
    for (int returns = 1; returns >= 0; returns--)
        VEC_FOREACH (source, &definer->plan->sources)
            if ((*source)->kind == ORIGIN_CODE && (*source)->is_return == returns)
                TRY(error_context(define(definer, *source), "%s", (*source)->origin->name));
    uprobes_keep_order(definer->definitions);
    for (size_t i = 0; i < definer->owners.count; i++) {
        struct stap_hit_source *source = definer->owners.items[i];
        struct probe_definition *definition = &definer->definitions->items[i];
        find_registers(source, definition, definer->arena);
        definition->field_count = 0;
        if (!source->programmed)
            share_event(definer, source, definition);
        source->event = definition->event;
    }
    tell_doubts(definer->plan);
    return NULL;
}

struct error *definitions_of_plan(struct stap_plan *plan, definition_vec *definitions)
{
    struct probe_definer definer = {
        .plan = plan, .arena = &plan->session->arena, .definitions = definitions};
    struct error *error = define_all(&definer);
    VEC_FREE(&definer.owners);
    map_deinit(&definer.taken);
    return error;
}
