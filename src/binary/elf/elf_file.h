/* A mapped ELF file of either class and byte order. It holds no descriptor, and any number of
 * threads may use it.
 *
 * An address is the file's own, as in its symbols and DWARF. The sections of a relocatable file (a
 * kernel module) are given addresses from 0, code first, in the order in which the kernel loads
 * them; its symbols and debug sections are relocated to match. */
#pragma once

#include "arch/arch.h"
#include "base/file.h"
#include "binary/elf/build_id.h"

#include <elf.h>

struct elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, offset, size, alignment, entry_size;
    const uint8_t *data; /* as stored; NULL if the file does not hold all of it */
};

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size;
};

struct elf_file {
    char *path; /* where it was opened */
    const uint8_t *data;
    size_t size;
    struct stat status; /* zeroed for an image in memory */
    uint16_t type, machine;
    enum arch arch; /* by the machine alone */
    bool is_64, swap;
    uint64_t entry;
    struct build_id build_id;
    VEC(struct elf_section) sections; /* by ELF index */
    VEC(struct elf_segment) segments;

    bool has_made_sections; /* it has no section headers: see dynamic_sections.h */
    bool mapped;
    struct elf_contents *contents; /* by section */
};

/* Opens only regular files. */
MUST_USE struct error *elf_file_open(const char *path, struct elf_file **file);
/* Of the file that execvp() would run. */
bool elf_program_is_32_bit(const char *command);
/* The descriptor, of a regular file, stays the caller's. */
MUST_USE struct error *elf_file_from_fd(int fd, const char *path, struct elf_file **file);
/* Takes `image`, which came from malloc, even if it fails. */
MUST_USE struct error *elf_file_from_memory(void *image, size_t size, const char *name,
                                            struct elf_file **file);
void elf_file_close(struct elf_file *file);
DEFINE_AUTO(struct elf_file, elf_file_close)

/* The first section of that name that has data, or NULL. ".debug_x" also finds ".zdebug_x". */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* The allocated section that holds `address`, even if its data was stripped; or NULL. */
const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address);
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);

/* Bytes by their offset; overrun if they are not all there. */
struct cursor elf_file_slice(const struct elf_file *file, uint64_t offset, uint64_t size);
/* A section decompressed and, if it is a debug section, relocated. That is done once, and the bytes
 * last as long as the file. The cursor is empty if the section is NULL or damaged. */
struct cursor elf_file_contents(const struct elf_file *file, const struct elf_section *section);

/* The same by name. The file may be NULL. */
struct cursor elf_file_read(const struct elf_file *file, const char *section_name);

/* These go through the PT_LOAD that holds the byte, and fail if there is none. */
MUST_USE bool elf_file_offset_to_address(const struct elf_file *file, uint64_t offset,
                                         uint64_t *address);
MUST_USE bool elf_file_address_to_offset(const struct elf_file *file, uint64_t address,
                                         uint64_t *offset);
/* The bytes from `address` to the end of its segment; empty if the file does not hold them. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* The build-id or, in a file that has none, a 16-byte hash of the contents. */
struct build_id elf_file_identity(const struct elf_file *file);
/* An id that is such a hash is matched too. */
bool elf_file_is_build(const struct elf_file *file, const struct build_id *id);

/* From .debug_sup, DWARF 5's link to a dwz file: its checksum, and its name or, in the dwz file
 * itself, "". The checksum stands in for that file's build-id. */
struct build_id elf_file_supplement(const struct elf_file *file, const char **name);

bool elf_file_has_dwarf(const struct elf_file *file);
/* False for a file that only holds debug information. */
bool elf_file_has_code(const struct elf_file *file);

/* Reads a word of the file's class. */
static inline uint64_t elf_file_word(const struct elf_file *file, struct cursor *cursor)
{
    return file->is_64 ? cursor_u64(cursor) : cursor_u32(cursor);
}
