/* The headers are read here, not by libelf, whose handles load lazily and so cannot be shared
 * between threads. */
#include "binary/elf/elf_file.h"

#include "base/input/mapping.h"
#include "base/text.h"
#include "binary/elf/dynamic_sections.h"
#include "binary/elf/elf_contents.h"

#include <errno.h>

struct cursor elf_file_slice(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor whole = cursor_over(file->data, file->size, file->path, 0);
    whole.swap = file->swap;
    return cursor_slice(&whole, offset, size);
}

static struct elf_section read_section(const struct elf_file *file, struct cursor *in,
                                       uint32_t *name)
{
    struct elf_section section = {.name = ""};
    *name = cursor_u32(in);
    section.type = cursor_u32(in);
    section.flags = elf_file_word(file, in);
    section.address = elf_file_word(file, in);
    section.offset = elf_file_word(file, in);
    section.size = elf_file_word(file, in);
    section.link = cursor_u32(in);
    section.info = cursor_u32(in);
    section.alignment = elf_file_word(file, in);
    section.entry_size = elf_file_word(file, in);
    if (section.type != SHT_NOBITS && section.type != SHT_NULL && section.offset <= file->size &&
        section.size <= file->size - section.offset)
        section.data = file->data + section.offset;
    return section;
}

/* A program runs without section headers, so damaged ones count as absent. */
static void read_sections(struct elf_file *file, uint64_t offset, uint64_t count, uint32_t names_at)
{
    if (!offset || offset > file->size)
        return;
    struct cursor in = elf_file_slice(file, offset, file->size - offset), first_in = in;
    uint32_t name;
    struct elf_section first = read_section(file, &first_in, &name);
    count = count ? count : first.size;
    names_at = names_at == SHN_XINDEX ? first.link : names_at;
    size_t entry_size = file->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    if (count > cursor_left(&in) / entry_size || names_at >= count)
        return;

    struct cursor names_in = cursor_slice(&in, names_at * entry_size, entry_size);
    struct elf_section names = read_section(file, &names_in, &name);
    for (uint64_t i = 0; i < count; i++) {
        struct elf_section section = read_section(file, &in, &name);
        if (names.data && name < names.size && memchr(names.data + name, 0, names.size - name))
            section.name = (const char *)names.data + name;
        VEC_PUSH(&file->sections, section);
    }
}

static struct error *read_segments(struct elf_file *file, uint64_t offset, uint64_t count)
{
    size_t entry_size = file->is_64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    struct cursor in = elf_file_slice(file, count ? offset : 0, count * entry_size);
    for (uint64_t i = 0; i < count && !in.overrun; i++) {
        struct elf_segment segment = {.type = cursor_u32(&in)};
        if (file->is_64)
            segment.flags = cursor_u32(&in);
        segment.offset = elf_file_word(file, &in);
        segment.address = elf_file_word(file, &in);
        elf_file_word(file, &in);
        segment.file_size = elf_file_word(file, &in);
        segment.memory_size = elf_file_word(file, &in);
        if (!file->is_64)
            segment.flags = cursor_u32(&in);
        elf_file_word(file, &in);
        VEC_PUSH(&file->segments, segment);
    }
    return cursor_check(&in, "the program headers");
}

/* The kernel's order: the code that stays, then the rest. */
static void place_sections(struct elf_file *file)
{
    uint64_t next = 0;
    for (int pass = 0; pass < 2; pass++) {
        VEC_FOREACH (section, &file->sections) {
            bool first = (section->flags & SHF_EXECINSTR) && !text_after(section->name, ".init");
            if (!(section->flags & SHF_ALLOC) || first != (pass == 0))
                continue;
            section->address = ALIGN_UP(next, MAX(section->alignment, 1));
            next = section->address + section->size;
        }
    }
}

static struct build_id find_build_id(const struct elf_file *file)
{
    struct build_id id = {0};
    VEC_FOREACH (section, &file->sections)
        if (!id.size && section->type == SHT_NOTE)
            id = build_id_in_notes(elf_file_slice(file, section->offset, section->size));
    VEC_FOREACH (segment, &file->segments)
        if (!id.size && segment->type == PT_NOTE)
            id = build_id_in_notes(elf_file_slice(file, segment->offset, segment->file_size));
    return id;
}

static struct error *read_headers(struct elf_file *file)
{
    if (file->size < EI_NIDENT || memcmp(file->data, ELFMAG, SELFMAG) != 0)
        return error_new("%s: not an ELF file", file->path);
    file->is_64 = file->data[EI_CLASS] == ELFCLASS64;
    file->swap = (file->data[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);

    struct cursor in = elf_file_slice(file, EI_NIDENT, file->size - EI_NIDENT);
    file->type = cursor_u16(&in);
    file->machine = cursor_u16(&in);
    if (file->machine == EM_X86_64 || file->machine == EM_AARCH64)
        file->arch = file->machine == EM_X86_64 ? ARCH_X86_64 : ARCH_AARCH64;
    cursor_u32(&in); /* version */
    file->entry = elf_file_word(file, &in);
    uint64_t segments_at = elf_file_word(file, &in), sections_at = elf_file_word(file, &in);
    cursor_bytes(&in, 8); /* flags, and the sizes of the header and of a segment's */
    uint16_t segment_count = cursor_u16(&in);
    cursor_u16(&in);
    uint16_t section_count = cursor_u16(&in), names_at = cursor_u16(&in);
    TRY(cursor_check(&in, "the ELF header"));

    TRY(read_segments(file, segments_at, segment_count));
    read_sections(file, sections_at, section_count, names_at);
    if (!file->sections.count && (file->type == ET_DYN || file->type == ET_EXEC))
        dynamic_sections_make(file);
    if (file->type == ET_REL)
        place_sections(file);
    file->build_id = find_build_id(file);
    file->contents = elf_contents_create(file->sections.count);
    const char *name;
    struct build_id checksum = elf_file_supplement(file, &name);
    if (checksum.size && !*name)
        file->build_id = checksum;
    return NULL;
}

static struct error *finish_opening(struct elf_file contents, const char *path,
                                    struct elf_file **result)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = xmemdup(&contents, sizeof contents);
    file->path = xstrdup(path);
    TRY(read_headers(file));
    *result = STEAL(file);
    return NULL;
}

struct error *elf_file_from_memory(void *image, size_t size, const char *name,
                                   struct elf_file **file)
{
    return finish_opening((struct elf_file){.data = image, .size = size}, name, file);
}

struct error *elf_file_from_fd(int fd, const char *path, struct elf_file **file)
{
    struct elf_file contents = {.mapped = true};
    if (fstat(fd, &contents.status) != 0)
        return error_errno(errno, "%s", path);
    if (!S_ISREG(contents.status.st_mode) || contents.status.st_size < EI_NIDENT)
        return error_new("%s: not an ELF file", path);
    contents.size = (size_t)contents.status.st_size;
    contents.data = mapping_open(fd, path, &contents.status);
    if (!contents.data)
        return error_errno(errno, "cannot map %s", path);
    return finish_opening(contents, path, file);
}

struct error *elf_file_open(const char *path, struct elf_file **file)
{
    AUTO_CLOSE int fd = -1;
    struct stat status;
    TRY(file_open_regular(path, &fd, &status));
    return elf_file_from_fd(fd, path, file);
}

bool elf_program_is_32_bit(const char *command)
{
    AUTO(arena_deinit) struct arena arena = {0};
    const char *path = file_find_program(command, &arena);
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    AUTO_PTR(error_free) struct error *error = path ? elf_file_open(path, &file) : NULL;
    return file && !file->is_64;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_contents_destroy(file->contents, file->sections.count);
    if (file->mapped)
        mapping_close(file->data);
    else
        free((void *)file->data);
    VEC_FREE(&file->sections);
    VEC_FREE(&file->segments);
    free(file->path);
    free(file);
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    bool debug = text_after(name, ".debug_");
    VEC_FOREACH (section, &file->sections) {
        if (section->data &&
            (text_equals(section->name, name) || (debug && text_after(section->name, ".z") &&
                                                  text_equals(section->name + 2, name + 1))))
            return section;
    }
    return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    VEC_FOREACH (section, &file->sections)
        if (section->type == type && section->data)
            return section;
    return NULL;
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
    VEC_FOREACH (section, &file->sections)
        if ((section->flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
            address - section->address < section->size)
            return section;
    return NULL;
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VEC_FOREACH (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

bool elf_file_offset_to_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    VEC_FOREACH (segment, &file->segments) {
        if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    VEC_FOREACH (section, &file->sections) { /* as in the files of an old `perf inject --jit` */
        if (!file->segments.count && (section->flags & SHF_EXECINSTR) &&
            offset - section->offset < section->size) {
            *address = offset - section->offset + section->address;
            return true;
        }
    }
    return false;
}

/* How many bytes of the file lie together from `address` on. */
static uint64_t locate(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    VEC_FOREACH (segment, &file->segments) {
        uint64_t within = address - segment->address;
        if (segment->type == PT_LOAD && within < segment->file_size) {
            *offset = segment->offset + within;
            return segment->file_size - within;
        }
    }
    const struct elf_section *section =
        file->segments.count ? NULL : elf_file_section_at(file, address);
    if (!section || !section->data)
        return 0;
    *offset = section->offset + (address - section->address);
    return section->size - (address - section->address);
}

bool elf_file_address_to_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    return locate(file, address, offset) != 0;
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    const struct elf_section *section = elf_file_section_at(file, address);
    uint64_t offset = 0, size = section && !section->data ? 0 : locate(file, address, &offset);
    if (offset > file->size)
        return elf_file_slice(file, 0, 0);
    return elf_file_slice(file, offset, MIN(size, file->size - offset));
}

struct build_id elf_file_identity(const struct elf_file *file)
{
    return file->build_id.size ? file->build_id : build_id_of_contents(file->data, file->size);
}

bool elf_file_is_build(const struct elf_file *file, const struct build_id *id)
{
    if (!file->build_id.size && id->size != CONTENT_ID_SIZE)
        return false;
    struct build_id identity = elf_file_identity(file);
    return build_id_equals(&identity, id);
}

struct build_id elf_file_supplement(const struct elf_file *file, const char **name)
{
    struct cursor in = elf_file_read(file, ".debug_sup");
    cursor_bytes(&in, 3); /* version, whether this is the dwz file */
    *name = cursor_string(&in);
    struct cursor checksum = cursor_take(&in, cursor_uleb128(&in));
    return build_id_from(checksum.at, cursor_left(&checksum));
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info") != NULL;
}

bool elf_file_has_code(const struct elf_file *file)
{
    VEC_FOREACH (section, &file->sections)
        if ((section->flags & SHF_EXECINSTR) && section->size)
            return section->data != NULL;
    return true;
}
