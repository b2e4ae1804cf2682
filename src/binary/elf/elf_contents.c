#include "binary/elf/elf_contents.h"

#include "base/parallel.h"
#include "base/text.h"
#include "binary/elf/decompress.h"
#include "binary/elf/elf_symbols.h"

enum {
    COMPRESSED_BY_ZSTD = 2 /* ELFCOMPRESS_ZSTD */
};

struct elf_contents {
    pthread_mutex_t lock;
    bool made;
    uint8_t *bytes;
    size_t size;
};

struct elf_contents *elf_contents_create(size_t section_count)
{
    return NEW_ARRAY(struct elf_contents, section_count + 1);
}

void elf_contents_destroy(struct elf_contents *contents, size_t section_count)
{
    for (size_t i = 0; contents && i < section_count; i++)
        free(contents[i].bytes);
    free(contents);
}

static void decompress_section(const struct elf_file *file, const struct elf_section *section,
                               struct elf_contents *contents)
{
    struct cursor in = elf_file_slice(file, section->offset, section->size);
    uint32_t kind = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (section->flags & SHF_COMPRESSED) {
        kind = cursor_u32(&in);
        cursor_bytes(&in, file->is_64 ? 4 : 0);
        size = elf_file_word(file, &in);
        elf_file_word(file, &in);
    } else { /* .zdebug: "ZLIB" and a big-endian size */
        cursor_u32(&in);
        in.swap = BYTE_ORDER != BIG_ENDIAN;
        size = cursor_u64(&in);
    }
    contents->bytes =
        decompress_exactly(kind == COMPRESSED_BY_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB, in.at,
                           cursor_left(&in), size);
    contents->size = contents->bytes ? size : 0;
}

static size_t absolute_relocation_size(uint16_t machine, uint32_t type)
{
    if (machine == EM_X86_64 &&
        (type == R_X86_64_64 || type == R_X86_64_32 || type == R_X86_64_32S))
        return type == R_X86_64_64 ? 8 : 4;
    if (machine == EM_AARCH64 && (type == R_AARCH64_ABS64 || type == R_AARCH64_ABS32))
        return type == R_AARCH64_ABS64 ? 8 : 4;
    return 0;
}

static const struct elf_section *relocations_of(const struct elf_file *file,
                                                const struct elf_section *target)
{
    if (file->type != ET_REL || (target->flags & SHF_ALLOC) || target->type != SHT_PROGBITS)
        return NULL;
    VEC_FOREACH (section, &file->sections)
        if (section->type == SHT_RELA && section->info == target - file->sections.items)
            return section;
    return NULL;
}

static void relocate(const struct elf_file *file, const struct elf_section *relocations,
                     struct elf_contents *contents)
{
    struct elf_symbols symbols = elf_symbols_of(file, SHT_SYMTAB);
    struct cursor entries = elf_file_contents(file, relocations);
    for (struct elf_relocation entry; elf_relocation_next(file, relocations, &entries, &entry);) {
        size_t size = absolute_relocation_size(file->machine, entry.type);
        if (!size || size > contents->size || entry.offset > contents->size - size)
            continue;
        uint64_t value = elf_symbols_get(&symbols, entry.symbol).address + (uint64_t)entry.addend;
        for (size_t i = 0; i < size; i++) {
            size_t place = file->data[EI_DATA] == ELFDATA2MSB ? size - 1 - i : i;
            contents->bytes[entry.offset + place] = (uint8_t)(value >> 8 * i);
        }
    }
}

struct cursor elf_file_contents(const struct elf_file *file, const struct elf_section *section)
{
    if (!section || !section->data)
        return elf_file_slice(file, 0, 0);
    bool compressed = (section->flags & SHF_COMPRESSED) || text_after(section->name, ".zdebug_");
    const struct elf_section *relocations = relocations_of(file, section);
    if (!compressed && !relocations)
        return elf_file_slice(file, section->offset, section->size);

    struct elf_contents *contents = &file->contents[section - file->sections.items];
    LOCK_SCOPE(&contents->lock);
    if (!contents->made) {
        contents->made = true;
        if (compressed) {
            decompress_section(file, section, contents);
        } else {
            contents->bytes = xmemdup(section->data, section->size);
            contents->size = section->size;
        }
        if (relocations)
            relocate(file, relocations, contents);
    }
    struct cursor result = cursor_over(contents->bytes, contents->size, file->path, 0);
    result.swap = file->swap;
    return result;
}

struct cursor elf_file_read(const struct elf_file *file, const char *section_name)
{
    return file ? elf_file_contents(file, elf_file_section(file, section_name))
                : cursor_over(NULL, 0, "", 0);
}
