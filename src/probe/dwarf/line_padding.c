#include "probe/dwarf/line_padding.h"

#include "binary/dwarf/dwarf_unit.h"
#include "probe/dwarf/dies.h"

static void replace_in_table(struct cursor table, uint8_t offset_size)
{
    uint16_t version = cursor_u16(&table);
    cursor_bytes(&table, version >= 5 ? 2 : 0);
    struct cursor header =
        cursor_take(&table, offset_size == 8 ? cursor_u64(&table) : cursor_u32(&table));
    cursor_bytes(&header, version >= 4 ? 5 : 4);
    uint8_t opcode_base = cursor_u8(&header);
    const uint8_t *argument_counts = cursor_bytes(&header, opcode_base - 1U);
    while (argument_counts && cursor_left(&table)) {
        uint8_t *start = (uint8_t *)table.at, opcode = cursor_u8(&table);
        if (!opcode) {
            struct cursor extended = cursor_take(&table, cursor_uleb128(&table));
            uint8_t kind = cursor_u8(&extended);
            if (!table.overrun && (!kind || kind >= DW_LNE_lo_user))
                memset(start, DW_LNS_set_basic_block, (size_t)(table.at - start));
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            cursor_u16(&table);
        } else if (opcode < opcode_base) {
            for (unsigned i = 0; i < argument_counts[opcode - 1]; i++)
                cursor_uleb128(&table);
        }
    }
}

void line_padding_replace(struct probe_image *image)
{
    static const uint8_t parent[] = {(AT_ZIG_PARENT & 0x7f) | 0x80, AT_ZIG_PARENT >> 7,
                                     DW_FORM_ref_addr};
    struct cursor abbreviations = elf_file_read(image->debug, ".debug_abbrev");
    Elf_Data *lines = libdw_handle_section(image->libdw, image->debug, ".debug_line");
    if (!lines || !lines->d_size || !cursor_left(&abbreviations) ||
        !memmem(abbreviations.at, cursor_left(&abbreviations), parent, sizeof parent))
        return;
    lines->d_buf = arena_copy(&image->arena, lines->d_buf, lines->d_size);
    for (struct cursor in = cursor_over(lines->d_buf, lines->d_size, image->name, 0);
         cursor_left(&in);) {
        uint8_t offset_size;
        struct cursor table = dwarf_take_block(&in, &offset_size);
        replace_in_table(table, offset_size);
    }
}
