#include "probe/dwarf/abbreviations.h"

#include "binary/dwarf/dwarf_unit.h"

#include <dwarf.h>

#define SIZE_VARIES (SIZE_MAX / 1024)

static void read_entry(struct unit_abbreviations *table, struct cursor *bytes, uint64_t code)
{
    bool is_function = cursor_uleb128(bytes) == DW_TAG_subprogram, named = false;
    cursor_u8(bytes);
    struct name_abbreviation namer = {.code = code};
    for (;;) {
        uint64_t name = cursor_uleb128(bytes), form = cursor_uleb128(bytes);
        if (!name && !form)
            break;
        if (form == DW_FORM_implicit_const)
            cursor_sleb128(bytes);
        if (name == DW_AT_abstract_origin || name == DW_AT_specification)
            table->refers_outside |= form < DW_FORM_ref1 || form > DW_FORM_ref_udata;
        table->completes |= is_function && name == DW_AT_specification;
        table->uncertain |= form == DW_FORM_indirect;
        namer.declares |= name == DW_AT_declaration;
        named |= name == DW_AT_name;
        if (is_function && !named) {
            int size = dwarf_form_size(NULL, (uint32_t)form);
            namer.gap = size < 0 ? SIZE_VARIES : MIN(namer.gap + (size_t)size, SIZE_VARIES);
        }
    }
    if (is_function && named)
        VEC_PUSH(&table->namers, namer);
}

void abbreviations_init(struct unit_abbreviations *table, struct cursor bytes)
{
    *table = (struct unit_abbreviations){0};
    for (uint64_t code; (code = cursor_uleb128(&bytes));)
        read_entry(table, &bytes, code);
}

void abbreviations_deinit(struct unit_abbreviations *table)
{
    VEC_FREE(&table->namers);
}

bool abbreviations_allow_function(const struct unit_abbreviations *table, const uint8_t *start,
                                  const uint8_t *at)
{
    if (table->uncertain)
        return true;
    VEC_FOREACH (namer, &table->namers) {
        /* The last byte of a LEB128 number holds its highest bits. */
        uint64_t last = namer->code;
        while (last > 0x7f)
            last >>= 7;
        if (namer->declares && !table->completes)
            continue;
        if (namer->gap == SIZE_VARIES ||
            ((size_t)(at - start) > namer->gap && *(at - namer->gap - 1) == last))
            return true;
    }
    return false;
}
