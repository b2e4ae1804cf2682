/* The little of DWARF that names an address: units, and a few attributes of their entries.
 *
 * libdw could read these, but one handle serves one thread, and it keeps far more of each unit than
 * we need. It also cannot read .dwp files. Damaged input gives missing values. */
#pragma once

#include "base/map.h"
#include "base/once.h"
#include "base/sort.h"
#include "binary/elf/elf_file.h"

/* The sections of an ELF file, or one unit's share of a .dwp. Threads may share it. */
struct dwarf_file {
    struct cursor info, abbrev, str, str_offsets, line_str, line, addr, ranges, rnglists;
    struct dwarf_file *dwz;
    const struct dwarf_unit *skeleton; /* in split DWARF */
    uint64_t lowest_code; /* linkers move the code that they discard to addresses below this */

    pthread_mutex_t lock; /* for the rest */
    u64_vec unit_offsets;
    struct map units;
};

/* `suffix` is "" or ".dwo". */
void dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf, const char *suffix);
void dwarf_file_deinit(struct dwarf_file *file);
uint64_t dwarf_lowest_code(const struct elf_file *elf);

enum dwarf_attribute {
    AT_IGNORED,
    AT_NAME,
    AT_LINKAGE_NAME,
    AT_ORIGIN, /* the abstract origin or the specification */
    AT_LOW_PC,
    AT_HIGH_PC,
    AT_RANGES,
    AT_CALL_FILE,
    AT_CALL_LINE,
    AT_DECL_LINE,
    AT_DECL_COLUMN,
    AT_SIBLING,
    AT_LANGUAGE,
    AT_STMT_LIST,
    AT_COMP_DIR,
    AT_DWO_NAME,
    AT_DWO_ID,
    AT_ADDR_BASE,
    AT_STR_OFFSETS_BASE,
    AT_RNGLISTS_BASE,
    AT_GNU_RANGES_BASE,
    AT_COUNT
};

struct dwarf_value {
    uint64_t number; /* of an inline string, the pointer */
    uint32_t form;   /* 0 if the attribute is absent */
};

struct dwarf_entry {
    struct dwarf_value at[AT_COUNT];
};

struct dwarf_field {
    int64_t constant;
    uint16_t form;
    uint8_t attribute;
};

struct dwarf_abbrev {
    uint64_t code;
    uint32_t first_field, field_count;
    int32_t fixed_size; /* of its attributes, or -1 */
    uint16_t tag;
    bool has_children;
};

/* It does not change once it is read. */
struct dwarf_unit {
    struct dwarf_file *file;
    uint64_t offset;
    struct cursor entries; /* from the root on; its offsets are the section's */
    uint16_t version;
    uint8_t address_size, offset_size;
    uint64_t dwo_id, addr_base, str_offsets_base, rnglists_base;
    struct dwarf_entry root;
    VEC(struct dwarf_abbrev) abbrevs;
    VEC(struct dwarf_field) fields;
};

/* With `root_only`, no other entry can be read. */
MUST_USE bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
                              bool root_only);
void dwarf_unit_deinit(struct dwarf_unit *unit);
/* Where each unit starts. */
const u64_vec *dwarf_file_unit_offsets(struct dwarf_file *file);
/* The file's one copy of a unit, or NULL. */
const struct dwarf_unit *dwarf_file_unit(struct dwarf_file *file, uint64_t offset);

static inline uint64_t dwarf_uleb(struct cursor *in)
{
    return LIKELY(in->at < in->end && *in->at < 0x80) ? *in->at++ : cursor_uleb128(in);
}

/* -1 if it varies, or depends on a `unit` that is NULL. */
int dwarf_form_size(const struct dwarf_unit *unit, uint32_t form);
uint64_t dwarf_read_sized(struct cursor *in, unsigned size);
/* Reads a length, which also tells the size of offsets, and takes that many bytes. */
struct cursor dwarf_take_block(struct cursor *in, uint8_t *offset_size);
struct dwarf_value dwarf_read_value(const struct dwarf_unit *unit, struct cursor *in,
                                    uint32_t form);

const struct dwarf_abbrev *dwarf_find_abbrev(const struct dwarf_unit *unit, uint64_t code);
/* Reads the attributes that follow an entry's code. */
void dwarf_read_entry(const struct dwarf_unit *unit, struct cursor *in,
                      const struct dwarf_abbrev *abbrev, struct dwarf_entry *entry);
void dwarf_skip_entry(const struct dwarf_unit *unit, struct cursor *in,
                      const struct dwarf_abbrev *abbrev);
