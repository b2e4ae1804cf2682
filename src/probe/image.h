/* What probes are placed in: a program or library, the kernel, or a module. It brings together the
 * code, the symbols and the debug information. Addresses are the file's own, or those of kallsyms
 * for a kernel without a file. */
#pragma once

#include "arch/arch.h"
#include "base/map.h"
#include "base/out.h"
#include "binary/dwarf/libdw_handle.h"
#include "probe/options.h"

enum image_kind {
    IMAGE_USER,
    IMAGE_KERNEL,
    IMAGE_MODULE,
};

enum image_symbol_kind {
    SYMBOL_CODE,
    SYMBOL_IFUNC, /* the address is the resolver's */
    SYMBOL_DATA,
    SYMBOL_PER_THREAD, /* or per CPU */
};

struct image_symbol {
    uint64_t address, size;
    const char *name;
    const char *version; /* or NULL */
    enum image_symbol_kind kind;
    bool old_version; /* name@VERSION, not name@@VERSION */
    bool global;
};

struct probe_image {
    const struct probe_options *options;
    enum image_kind kind;
    enum arch arch;
    const char *name;   /* for messages: a path, "the kernel" or "module ext4" */
    const char *path;   /* a program's, absolute, as this process reaches it */
    const char *module; /* a module's name */
    bool running;       /* it is the running kernel, or a loaded module */
    struct build_id build_id;
    struct elf_file *binary; /* NULL for a kernel or module whose file was not found */
    struct elf_file *debug;  /* `binary` itself, another file, or NULL */
    VEC(struct image_symbol) symbols;
    struct out trail; /* where debug information was sought */
    struct arena arena;

    /* Opened on demand. */
    struct elf_file *dwz, *minidebuginfo;
    struct libdw_handle *libdw;
    bool libdw_tried, lacks_split_unit;
    Dwarf_CFI *eh_frame;
    Elf *eh_frame_elf;
    VEC(Dwarf_Die) units;
    struct btf_types *btf;
    char *kallsyms;
    struct keyed *by_address; /* to indexes of symbols; made once lookups prove to be many */
    uint64_t longest_function;
    struct map
        by_name; /* likewise: a name's hash to its address plus 1, or UINT64_MAX for several */
    unsigned address_lookups, name_lookups;
};

/* Opens what the options name. They must outlive the image. */
MUST_USE struct error *image_open(const struct probe_options *options, struct probe_image **image);
/* Opens the program at `path`, whatever the options name. */
MUST_USE struct error *image_open_program(const struct probe_options *options, const char *path,
                                          struct probe_image **image);
void image_close(struct probe_image *image);
DEFINE_AUTO(struct probe_image, image_close)

/* NULL without debug information. */
Dwarf *image_dwarf(struct probe_image *image);
/* Says that `what` needs debug information, where that was sought and how to get it. */
ERROR_CONSTRUCTOR struct error *image_lacks_dwarf(struct probe_image *image, const char *what);
/* The unwind row for an address, for the caller to free; or NULL. */
Dwarf_Frame *image_unwind_row(struct probe_image *image, uint64_t address);

/* The bytes from `address` to the end of its section; empty if no file holds them. */
struct cursor image_bytes(const struct probe_image *image, uint64_t address);
/* False for the addresses that linkers give to discarded functions. */
bool image_is_code(const struct probe_image *image, uint64_t address);

/* A notice, unless the options ask for quiet. */
#define IMAGE_NOTICE(image, ...) ((image)->options->quiet ? (void)0 : notice(__VA_ARGS__))

/* The rest is in image_symbols.c. */

void image_add_symbols(struct probe_image *image, const struct elf_file *file, uint32_t table_type);
MUST_USE struct error *image_add_kallsyms(struct probe_image *image);

static inline bool symbol_is_code(const struct image_symbol *symbol)
{
    return symbol->kind == SYMBOL_CODE || symbol->kind == SYMBOL_IFUNC;
}

/* The function, or else the variable, that holds an address; or NULL. */
const struct image_symbol *image_function_at(struct probe_image *image, uint64_t address);
const struct image_symbol *image_data_at(struct probe_image *image, uint64_t address);
/* A global definition is preferred. */
const struct image_symbol *image_symbol_named(const struct probe_image *image, const char *name);
/* Whether no symbol at another address has its name. */
bool image_symbol_is_unique(struct probe_image *image, const struct image_symbol *symbol);
/* The address as the kernel can look it up: "vfs_read+4", or an offset from another symbol where
 * the name is ambiguous. NULL if there is no such way. */
const char *image_kernel_address(struct probe_image *image, const struct image_symbol *symbol,
                                 uint64_t address);
/* The slot of the global offset table that points at the variable `name`, or 0. */
uint64_t image_got_slot(const struct probe_image *image, const char *name);
