#include "probe/entries/lost_calls.h"

#include "arch/disassembler.h"
#include "base/text.h"

static bool holds(const struct entry_frame *frame, int copy, uint32_t node)
{
    return frame_is_within(frame, frame->nodes[node].owner, copy);
}

void lost_calls_deinit(struct lost_calls *lost)
{
    map_deinit(&lost->value_copies);
    map_deinit(&lost->merged);
    if (lost->disassembler)
        disassembler_destroy(lost->disassembler);
}

/* A copy that neither calls, stores nor branches is computed where and as often as it suits. */
static bool is_only_value(const struct entry_frame *frame, int copy)
{
    for (uint32_t node = 0; node < frame->graph.outside; node++)
        if (holds(frame, copy, node) &&
            (frame_decides_or_calls(frame, node) || frame_has_effect(frame, node)))
            return false;
    return true;
}

/* Moves and zeroing use vectors for a struct too. */
static bool computes_on_vectors(enum arch arch, const struct instruction_text *text)
{
    const char *name = text->mnemonic + (arch == ARCH_X86_64 && *text->mnemonic == 'v');
    if (strstr(name, "mov") || strstr(name, "xor") || strstr(name, "unpck") || strstr(name, "shuf"))
        return false;
    if (arch == ARCH_X86_64)
        return strstr(text->operands, "mm") &&
               (*name == 'p' || (!strstr(name, "and") && !text_after(name, "or") &&
                                 (text_ends_with(name, "ps") || text_ends_with(name, "pd"))));
    return strstr(text->operands, ".4s") || strstr(text->operands, ".2d") ||
           strstr(text->operands, ".8h") || strstr(text->operands, ".16b");
}

static bool uses_vectors(struct lost_calls *lost, const struct entry_frame *frame, int copy)
{
    struct probe_image *image = frame->image;
    if (!lost->disassembler && !lost->lacks_disassembler) {
        AUTO_PTR(error_free)
        struct error *error = disassembler_create(image->arch, SYNTAX_ATT, &lost->disassembler);
        lost->lacks_disassembler = error != NULL;
    }
    for (uint32_t node = 0; !lost->lacks_disassembler && node < frame->graph.outside; node++) {
        const struct instruction *instruction = flow_instruction(&frame->graph, node);
        /* An intrinsic asks for vectors itself. */
        if (!holds(frame, copy, node) ||
            dwarf_hasattr_integrate(frame_die(frame, frame->nodes[node].owner), DW_AT_artificial))
            continue;
        struct instruction_text text;
        disassembler_format(lost->disassembler, instruction,
                            image_bytes(image, instruction->address).at, &text);
        if (computes_on_vectors(image->arch, &text) && !frame_is_in_own_loop(frame, node, copy))
            return true;
    }
    return false;
}

static bool is_vectorised(struct lost_calls *lost, struct source_reader *source,
                          const struct entry_frame *frame, int copy)
{
    return frame->image->kind == IMAGE_USER && uses_vectors(lost, frame, copy) &&
           source_body_loops(source, frame_die(frame, copy)) != SOURCE_YES &&
           frame_any_loops(frame, source, frame->functions->items[copy].parent, -1) != SOURCE_NO;
}

/* clang gives no line to a call that stands for two. */
static void read_merged_calls(struct lost_calls *lost, const struct entry_frame *frame)
{
    struct probe_image *image = frame->image;
    Dwarf_Die *die = frame_die(frame, frame->index);
    if (lost->unit == die->cu)
        return;
    lost->unit = die->cu;
    map_clear(&lost->merged);
    lost->spans_units = lost->merged_others = false;
    VEC_FOREACH (function, frame->functions) {
        lost->spans_units |= die_origin(&function->die).cu != die->cu;
    }
    AUTO_VEC statement_row_vec rows = {0};
    line_rows_between(die, 0, UINT64_MAX, &rows);
    for (size_t i = 0; i + 1 < rows.count; i++) {
        uint64_t address = rows.items[i].address;
        while (!rows.items[i].line && address < rows.items[i + 1].address) {
            struct instruction_effects effects;
            struct instruction instruction = image_decode(image, address, &effects);
            lost->merged_others |=
                effects_reach_outside(image->arch, &effects, false) ||
                (instruction.kind == INSTRUCTION_CALL && instruction.target_kind != TARGET_CODE);
            if (instruction.target_kind == TARGET_CODE && instruction.kind != INSTRUCTION_BRANCH)
                *map_at(&lost->merged, instruction.target) = address;
            if (!instruction_falls_through(&instruction) || instruction.kind == INSTRUCTION_INVALID)
                break;
            address += instruction.length;
        }
    }
}

/* The address of one that may be the copy's, since the copy does nothing but such calls; or 0. */
static uint64_t find_merged_call(struct lost_calls *lost, const struct entry_frame *frame, int copy)
{
    read_merged_calls(lost, frame);
    uint64_t found = 0;
    for (uint32_t node = 0; node < frame->graph.outside; node++) {
        if (!holds(frame, copy, node) || !frame_decides_or_calls(frame, node))
            continue;
        found = map_get(&lost->merged, flow_instruction(&frame->graph, node)->target);
        if (!found || !frame_has_effect(frame, node))
            return 0;
    }
    return found;
}

bool lost_calls_may_repeat(struct lost_calls *lost, const struct entry_frame *frame, uint32_t node)
{
    read_merged_calls(lost, frame);
    const struct instruction *instruction = flow_instruction(&frame->graph, node);
    return lost->spans_units || (instruction->target_kind == TARGET_CODE
                                     ? map_get(&lost->merged, instruction->target) != 0
                                     : lost->merged_others);
}

const char *lost_calls_doubt(struct lost_calls *lost, struct source_reader *source,
                             const struct entry_frame *frame, int copy, const char *name)
{
    if (!die_is_optimised(frame_die(frame, frame->index)))
        return NULL;
    if (is_vectorised(lost, source, frame, copy))
        return "it is inlined in a vectorised loop, where one pass makes several calls";
    /* gcc's marks outlast the code, unless it finds the value in another copy. */
    if (is_only_value(frame, copy) &&
        (++*map_at(&lost->value_copies, hash_text(name)) > 1 || !frame->has_marks))
        return "it is inlined as a mere value, so the compiler may have dropped, merged or moved "
               "calls of it";
    uint64_t merged = frame->has_marks ? 0 : find_merged_call(lost, frame, copy);
    return merged ? doubt_at(frame->image, merged,
                             "the compiler merged calls that may be its inlined code")
                  : NULL;
}
