#include "probe/sites/placement.h"

#include "arch/disassembler.h"
#include "arch/uprobe.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/fetch/carry.h"
#include "probe/fetch/location.h"
#include "probe/sites/basic_block.h"
#include "probe/sites/code_index.h"
#include "probe/sites/shadow_stack.h"

#include <errno.h>

struct placer {
    struct probe_image *image;
    struct probe_site *site;
    const struct probe_definition *definition;
    const definition_vec *earlier;
    struct function_code code;
    const struct instruction *here; /* NULL if no function is known there */
    struct basic_block block;
    const char *lost_field; /* what kept the probe from a safe instruction */
};

static void find_block(struct placer *placer)
{
    struct probe_site *site = placer->site;
    function_code_init(&placer->code, placer->image, site);
    const struct instruction *here = function_code_at(&placer->code, site->address);
    if (here && here->address == site->address) {
        placer->here = here;
        placer->block = basic_block_around(placer->image, site, &placer->code, here);
    }
}

static void placer_deinit(struct placer *placer)
{
    function_code_deinit(&placer->code);
}

static uint64_t offset_of(const struct placer *placer, uint64_t address)
{
    return placer->definition->offset + (address - placer->site->address);
}

static struct uprobe_verdict verdict_at(const struct placer *placer, uint64_t address)
{
    const struct elf_file *file = placer->image->elf;
    uint64_t offset = offset_of(placer, address);
    VEC_FOREACH (other, placer->earlier) {
        if (other->offset == offset && other->spec == placer->definition->spec &&
            other->path == placer->definition->path &&
            definitions_share_event(other, placer->definition))
            return (struct uprobe_verdict){UPROBE_IGNORED,
                                           "another of the event's sites had to move there"};
    }
    if (code_index_is_restartable(placer->image, address))
        return (struct uprobe_verdict){UPROBE_MISHANDLED,
                                       "it is in a restartable sequence (rseq), which a trap would "
                                       "abort or leave unprotected"};
    if (image_decode(placer->image, address, NULL).kind == INSTRUCTION_CALL &&
        shadow_stack_is_likely(file))
        return (struct uprobe_verdict){UPROBE_MISHANDLED,
                                       "shadow stacks are in use, and the kernel may leave the "
                                       "call off them, which crashes the program"};
    return uprobe_verdict_at(placer->image->arch, file->data, file->size, offset);
}

static struct machine_change change_between(const struct placer *placer,
                                            const struct instruction *from,
                                            const struct instruction *to)
{
    struct probe_image *image = placer->image;
    struct machine_change change;
    struct frame_address cfa;
    machine_change_init(&change, image->arch);
    change.from_entry = from->address == placer->site->frame_entry;
    change.has_frame = !change.from_entry && frame_address_at(image, from->address, &cfa) &&
                       cfa.register_number == register_roles(image->arch)->fp;
    for (; from < to; from++) {
        struct instruction_effects effects;
        image_decode(image, from->address, &effects);
        machine_change_add(&change, &effects);
    }
    return change;
}

/* The kernel's return probe looks for the return address where a call leaves it. */
static bool keeps_return_address(const struct machine_change *change)
{
    const struct register_roles *roles = register_roles(change->arch);
    if (!change->from_entry || !machine_change_keeps(change, roles->sp))
        return false;
    return change->arch == ARCH_X86_64 ||
           (machine_change_keeps(change, roles->return_address) && !change->built_frame);
}

static bool move_to(struct placer *placer, const struct instruction *there,
                    const struct machine_change *change, struct probe_definition *moved)
{
    *moved = *placer->definition;
    moved->offset = offset_of(placer, there->address);
    if (change->is_incomplete)
        return false;
    if (moved->is_return)
        return keeps_return_address(change);
    const char *lost = fields_carry(
        moved, change, there > placer->here ? CARRY_TO_END : CARRY_TO_START, &placer->image->arena);
    placer->lost_field = placer->lost_field ? placer->lost_field : lost;
    return !lost;
}

static bool try_safe(struct placer *placer, const struct instruction *there,
                     struct probe_definition *moved)
{
    if (!uprobe_is_safe(verdict_at(placer, there->address)))
        return false;
    struct machine_change change =
        change_between(placer, MIN(there, placer->here), MAX(there, placer->here));
    return move_to(placer, there, &change, moved);
}

/* The nearest that follows, or else the nearest before. */
static bool find_safe(struct placer *placer, struct probe_definition *moved)
{
    if (!placer->here)
        return false;
    for (const struct instruction *there = placer->here; there < placer->block.last;)
        if (try_safe(placer, ++there, moved))
            return true;
    for (const struct instruction *there = placer->here; there > placer->block.first;)
        if (try_safe(placer, --there, moved))
            return true;
    return false;
}

/* The innermost inlined call that holds an address, or the function itself. */
static const void *scope_at(Dwarf_Die *scope, uint64_t address, int depth)
{
    const void *found = dwarf_tag(scope) == DW_TAG_lexical_block ? NULL : scope->addr;
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        if (depth < DIE_MAX_DEPTH &&
            (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            const void *inner = scope_at(&child, address, depth + 1);
            return inner ? inner : found;
        }
    }
    return found;
}

/* Reports and stacks name the function that a hit's address is in. */
static bool has_same_name(struct placer *placer, uint64_t address)
{
    struct probe_site *site = placer->site;
    if (!site_frame(site) || placer->image->options->addresses_unused)
        return true;
    const void *scope = scope_at(&site->frame, address, 0);
    return scope == site->scope.addr || scope == scope_at(&site->frame, site->address, 0);
}

static bool is_worth_taking(struct placer *placer, const struct instruction *there)
{
    const struct elf_file *file = placer->image->elf;
    if (verdict_at(placer, there->address).handling != UPROBE_EMULATED)
        return false;
    /* A marker's probe has a semaphore, and the kernel lets no other share its instruction. */
    if (there->kind == INSTRUCTION_NOP && elf_file_section(file, ".note.stapsdt"))
        return false;
    if (there->kind == INSTRUCTION_CALL && shadow_stack_is_allowed(file))
        return false;
    return has_same_name(placer, there->address);
}

/* Most blocks end without one, which is seen before the whole function is decoded. */
static bool leads_to_emulated(const struct placer *placer)
{
    for (uint64_t at = placer->site->address; verdict_at(placer, at).handling != UPROBE_EMULATED;) {
        struct instruction instruction = image_decode(placer->image, at, NULL);
        if (instruction.kind != INSTRUCTION_OTHER && instruction.kind != INSTRUCTION_NOP)
            return false;
        at += instruction.length;
    }
    return true;
}

/* It passes nothing that can fault: the call that crashes is the one that is most wanted. */
static bool find_cheap(struct placer *placer, struct probe_definition *moved)
{
    for (const struct instruction *there = placer->here; there && there < placer->block.last;) {
        if (!is_worth_taking(placer, ++there))
            continue;
        struct machine_change change = change_between(placer, placer->here, there);
        return !change.may_fault && move_to(placer, there, &change, moved);
    }
    return false;
}

static const char *mnemonic_at(struct probe_image *image, uint64_t address)
{
    struct cursor bytes = image_bytes(image, address);
    AUTO_PTR(disassembler_destroy) struct disassembler *disassembler = NULL;
    AUTO_PTR(error_free)
    struct error *error = disassembler_create(image->arch, SYNTAX_ATT, &disassembler);
    if (error || !cursor_left(&bytes))
        return arena_printf(&image->arena, "0x%08x", cursor_u32(&bytes));
    struct instruction instruction = image_decode(image, address, NULL);
    struct instruction_text text;
    disassembler_format(disassembler, &instruction, bytes.at, &text);
    return arena_strdup(&image->arena, text.mnemonic);
}

static struct error *refuse(struct probe_image *image, const struct probe_site *site,
                            struct uprobe_verdict verdict)
{
    struct error *error =
        error_new("cannot probe the instruction '%s' at %s: %s", mnemonic_at(image, site->address),
                  site_address_text(image, site, site->address), verdict.reason);
    error->code = ENOEXEC;
    return error;
}

struct error *uprobe_place(struct probe_image *image, struct probe_site *site,
                           enum placement placement, const definition_vec *earlier,
                           struct probe_definition *definition)
{
    AUTO(placer_deinit)
    struct placer placer = {
        .image = image, .site = site, .definition = definition, .earlier = earlier};
    struct uprobe_verdict verdict = verdict_at(&placer, site->address);
    bool cheapen = placement == PLACEMENT_CHEAP && verdict.handling != UPROBE_EMULATED &&
                   leads_to_emulated(&placer);
    if (uprobe_is_safe(verdict) && !cheapen)
        return NULL;

    find_block(&placer);
    struct probe_definition moved = *definition, cheap;
    bool found = uprobe_is_safe(verdict) || find_safe(&placer, &moved);
    if (found && placement != PLACEMENT_EXACT) {
        if (cheapen && find_cheap(&placer, &cheap) && cheap.offset != moved.offset) {
            cheap.costlier = arena_copy(&image->arena, &moved, sizeof moved);
            moved = cheap;
        }
        *definition = moved;
        return NULL;
    }
    struct error *error = refuse(image, site, verdict);
    if (found)
        return error_hint(
            error, "%s runs exactly as often, and can be probed",
            site_address_text(image, site, site->address + moved.offset - definition->offset));
    if (placer.lost_field)
        return error_hint(error,
                          "'%s' cannot be read at the instructions that could take its place; "
                          "leave it out, or probe another line",
                          placer.lost_field);
    return error_hint(error, "no instruction beside it is sure to run as often; probe another "
                             "line, or the caller");
}

bool uprobe_may_move_to(struct probe_image *image, struct probe_site *site, uint64_t address)
{
    struct probe_definition definition = {0};
    if (image->kind != IMAGE_USER ||
        !elf_file_address_to_offset(image->elf, site->address, &definition.offset))
        return false;
    uint64_t wanted = definition.offset + (address - site->address);
    error_free(uprobe_place(image, site, PLACEMENT_CHEAP, &(definition_vec){0}, &definition));
    return definition.offset == wanted ||
           (definition.costlier && definition.costlier->offset == wanted);
}

bool uprobe_overtakes(const struct probe_definition *moved, const definition_vec *others)
{
    /* The hits of a return probe come later, wherever it is. */
    if (!moved->costlier || moved->is_return)
        return false;
    VEC_FOREACH (other, others) {
        /* The entry and the exit of a timed call are paired in either order. */
        if (other->asked_offset > moved->asked_offset && other->asked_offset <= moved->offset &&
            other->path && text_equals(other->path, moved->path) && !other->is_return &&
            !(other->is_exit && other->spec == moved->spec))
            return true;
    }
    return false;
}

void uprobe_move_back(struct probe_definition *moved)
{
    moved->offset = moved->costlier->offset;
    moved->fields = moved->costlier->fields;
    moved->costlier = NULL;
}

void uprobes_keep_order(definition_vec *definitions)
{
    VEC_FOREACH (definition, definitions) {
        if (uprobe_overtakes(definition, definitions))
            uprobe_move_back(definition);
    }
}
