#include "binary/elf/dynamic_sections.h"

static void add_loaded(struct elf_file *file, const struct elf_segment *segment)
{
    bool is_code = segment->flags & PF_X;
    struct cursor bytes = elf_file_slice(file, segment->offset, segment->file_size);
    struct elf_section section = {.name = is_code ? ".text" : ".data",
                                  .type = SHT_PROGBITS,
                                  .flags = SHF_ALLOC | (is_code ? SHF_EXECINSTR : 0),
                                  .address = segment->address,
                                  .offset = segment->offset,
                                  .size = segment->file_size,
                                  .data = bytes.overrun ? NULL : bytes.at};
    VEC_PUSH(&file->sections, section);
    if (segment->memory_size > segment->file_size)
        VEC_PUSH(&file->sections,
                 (struct elf_section){.name = ".bss",
                                      .type = SHT_NOBITS,
                                      .flags = SHF_ALLOC,
                                      .address = segment->address + segment->file_size,
                                      .size = segment->memory_size - segment->file_size});
}

/* 0 if it is not there. */
static uint64_t dynamic_entry(const struct elf_file *file, uint64_t wanted)
{
    const struct elf_segment *segment = elf_file_segment(file, PT_DYNAMIC);
    struct cursor in =
        elf_file_slice(file, segment ? segment->offset : 0, segment ? segment->file_size : 0);
    for (uint64_t tag; (tag = elf_file_word(file, &in)) != DT_NULL;) {
        uint64_t value = elf_file_word(file, &in);
        if (tag == wanted)
            return value;
    }
    return 0;
}

static struct cursor table_of(const struct elf_file *file, uint64_t tag)
{
    uint64_t address = dynamic_entry(file, tag);
    return address ? elf_file_bytes_at(file, address) : elf_file_slice(file, 0, 0);
}

/* Only the hash tables tell. In GNU's, the last symbol ends the chain that starts last. */
static uint64_t count_symbols(const struct elf_file *file)
{
    struct cursor in = table_of(file, DT_HASH);
    if (cursor_u32(&in))
        return cursor_u32(&in);
    in = table_of(file, DT_GNU_HASH);
    uint64_t bucket_count = cursor_u32(&in), first = cursor_u32(&in), words = cursor_u32(&in);
    cursor_u32(&in);
    cursor_array(&in, words, file->is_64 ? sizeof(uint64_t) : sizeof(uint32_t));
    uint64_t last = 0;
    for (struct cursor buckets = cursor_take(&in, bucket_count * 4); cursor_left(&buckets);) {
        uint64_t start = cursor_u32(&buckets);
        last = MAX(last, start);
    }
    if (last < first)
        return first;
    cursor_array(&in, last - first, sizeof(uint32_t));
    while (!(cursor_u32(&in) & 1) && !in.overrun)
        last++;
    return last + 1;
}

void dynamic_sections_make(struct elf_file *file)
{
    file->has_made_sections = true;
    VEC_PUSH(&file->sections, (struct elf_section){.name = ""});
    VEC_FOREACH (segment, &file->segments)
        if (segment->type == PT_LOAD)
            add_loaded(file, segment);

    uint64_t symbols = count_symbols(file);
    const struct {
        const char *name;
        uint32_t type;
        uint64_t tag, size;
    } tables[] = {
        {".dynstr", SHT_STRTAB, DT_STRTAB, dynamic_entry(file, DT_STRSZ)},
        {".dynsym", SHT_DYNSYM, DT_SYMTAB,
         symbols * (file->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym))},
        {".gnu.version", SHT_GNU_versym, DT_VERSYM, symbols * sizeof(Elf64_Versym)},
        {".gnu.version_d", SHT_GNU_verdef, DT_VERDEF, UINT64_MAX},
        {".rela.dyn", SHT_RELA, DT_RELA, dynamic_entry(file, DT_RELASZ)},
        {".rela.plt", dynamic_entry(file, DT_PLTREL) == DT_RELA ? SHT_RELA : SHT_REL, DT_JMPREL,
         dynamic_entry(file, DT_PLTRELSZ)},
    };
    uint32_t strings = (uint32_t)file->sections.count;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct cursor bytes = table_of(file, tables[i].tag);
        if (cursor_left(&bytes))
            VEC_PUSH(&file->sections,
                     (struct elf_section){.name = tables[i].name,
                                          .type = tables[i].type,
                                          .link = strings,
                                          .flags = SHF_ALLOC,
                                          .address = dynamic_entry(file, tables[i].tag),
                                          .offset = (uint64_t)(bytes.at - file->data),
                                          .size = MIN(tables[i].size, cursor_left(&bytes)),
                                          .data = bytes.at});
    }
}
