#include "binary/elf/plt.h"

#include "arch/instruction.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"

static void name_after(const struct elf_file *file, const struct elf_relocation *entry,
                       struct plt_stub *stub)
{
    struct elf_symbols symbols = elf_symbols_of(file, SHT_DYNSYM);
    if (entry->symbol)
        stub->target = elf_symbols_get(&symbols, entry->symbol).name;
    else
        stub->resolver = (uint64_t)entry->addend;
}

static void name_by_slot(const struct elf_file *file, uint64_t slot, struct plt_stub *stub)
{
    struct elf_relocation entry;
    if (elf_relocation_at(file, slot, &entry))
        name_after(file, &entry, stub);
}

static void name_by_index(const struct elf_file *file, uint32_t index, struct plt_stub *stub)
{
    const struct elf_section *section = elf_file_section(file, ".rela.plt");
    struct cursor entries = elf_file_contents(file, section);
    cursor_array(&entries, index, file->is_64 ? sizeof(Elf64_Rela) : sizeof(Elf32_Rela));
    struct elf_relocation entry;
    if (elf_relocation_next(file, section, &entries, &entry))
        name_after(file, &entry, stub);
}

static void find_x86(const struct elf_file *file, const struct elf_section *section,
                     uint64_t address, struct plt_stub *stub)
{
    const uint8_t *first = section->data;
    bool short_stubs =
        section->entry_size == 8 || (section->size >= 8 && first[0] == 0xff && first[1] == 0x25 &&
                                     first[6] != 0x68 && (section->size < 16 || first[8] == 0xff));
    uint64_t size = short_stubs ? 8 : 16;
    stub->start = address - (address - section->address) % size;
    stub->end = stub->start + size;

    struct cursor code = elf_file_bytes_at(file, stub->start);
    code = cursor_take(&code, MIN(size, cursor_left(&code)));
    code.origin = stub->start;
    while (cursor_left(&code)) {
        uint8_t opcode = cursor_u8(&code);
        if (opcode == 0xf3) { /* endbr64 */
            cursor_bytes(&code, 3);
        } else if (opcode == 0x41 && cursor_u8(&code) == 0xbb) { /* mold's mov $index, %r11d */
            cursor_u32(&code);
        } else if (opcode == 0x68) { /* push $index, in the lazy half of a split table */
            name_by_index(file, cursor_u32(&code), stub);
            return;
        } else if (opcode == 0xff && cursor_u8(&code) == 0x25) { /* jmp *slot(%rip) */
            int32_t distance = (int32_t)cursor_u32(&code);
            name_by_slot(file, cursor_offset(&code) + (uint64_t)distance, stub);
            return;
        } else if (opcode != 0xf2) { /* bnd */
            return;
        }
    }
}

static uint32_t arm64_word(const struct elf_file *file, uint64_t address)
{
    struct cursor code = elf_file_bytes_at(file, address);
    return cursor_u32(&code);
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, #OFFSET]; add x16, ...; [autia1716;] br x17 */
static void find_arm64(const struct elf_file *file, const struct elf_section *section,
                       uint64_t address, struct plt_stub *stub)
{
    const uint32_t bti = 0xd503245f;
    uint64_t at = address & ~UINT64_C(3);
    stub->start = at;
    stub->end = at + 4;
    at += arm64_word(file, at) == bti ? 4 : 0;
    for (int steps = 0; (arm64_word(file, at) & 0x9f00001f) != 0x90000010; steps++, at -= 4)
        if (steps == 6 || at == section->address)
            return;
    struct cursor adrp = elf_file_bytes_at(file, at);
    uint64_t slot = instruction_decode(ARCH_AARCH64, adrp.at, cursor_left(&adrp), at).target +
                    (uint64_t)(arm64_word(file, at + 4) >> 10 & 0xfff) * 8;
    stub->start = at > section->address && arm64_word(file, at - 4) == bti ? at - 4 : at;
    bool padded = stub->start != at || arm64_word(file, at + 12) != 0xd61f0220;
    stub->end = MAX(stub->start + (padded ? 24 : 16), stub->end);
    name_by_slot(file, slot, stub);
}

bool plt_find(const struct elf_file *file, const struct elf_section *section, uint64_t address,
              struct plt_stub *stub)
{
    if (!section || !section->data || !(section->flags & SHF_EXECINSTR) ||
        !(text_after(section->name, ".plt") || text_equals(section->name, ".iplt")))
        return false;
    *stub = (struct plt_stub){.start = section->address, .end = section->address + section->size};
    if (file->machine == EM_X86_64)
        find_x86(file, section, address, stub);
    else if (file->machine == EM_AARCH64)
        find_arm64(file, section, address, stub);
    return true;
}
