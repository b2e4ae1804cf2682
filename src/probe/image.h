/* What probes are placed in: a program or library, the kernel, or a module. It finds the files that
 * the options name, and reads them as a binary. Addresses are the file's own, or those of kallsyms
 * for a kernel without a file. */
#pragma once

#include "arch/arch.h"
#include "base/out.h"
#include "binary/dwarf/libdw_handle.h"
#include "binary/symbol_table.h"
#include "probe/options.h"

enum image_kind {
    IMAGE_USER,
    IMAGE_KERNEL,
    IMAGE_MODULE,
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
    struct catalog *catalog;      /* of this one binary */
    struct binary *model;         /* NULL for a kernel or module whose file was not found */
    const struct elf_file *elf;   /* likewise */
    const struct elf_file *debug; /* with the DWARF: `elf` itself, another file, or NULL */
    struct symbol_table symbols;
    struct out trail; /* where debug information was sought */
    struct arena arena;

    /* Opened on demand. */
    const struct elf_file *dwz;
    struct libdw_handle *libdw;
    bool libdw_tried, lacks_split_unit;
    VEC(Dwarf_Die) units;
    struct split_package *package;
    struct btf_types *btf;
    struct code_index *code_index;
    bool kallsyms_tried, lists_variables;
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
/* Says that `what` needs debug information, where that was sought and how to get it. The
 * code is ENOPKG. */
ERROR_CONSTRUCTOR struct error *image_lacks_dwarf(struct probe_image *image, const char *what);
/* The unwind row for an address, for the caller to free; or NULL. */
Dwarf_Frame *image_unwind_row(struct probe_image *image, uint64_t address);

/* The bytes from `address` to the end of its section; empty if no file holds them. */
struct cursor image_bytes(const struct probe_image *image, uint64_t address);
/* False for the addresses that linkers give to discarded functions. */
bool image_is_code(const struct probe_image *image, uint64_t address);

/* A notice, unless the options ask for quiet. */
#define IMAGE_NOTICE(image, ...) ((image)->options->quiet ? (void)0 : notice(__VA_ARGS__))
#define IMAGE_CAVEAT(image, ...)                                                                   \
    ((image)->options->no_caveats ? (void)0 : IMAGE_NOTICE(image, __VA_ARGS__))

static inline const struct symbol_entry *image_function_at(struct probe_image *image,
                                                           uint64_t address)
{
    return symbol_table_at(&image->symbols, address, true);
}

static inline const struct symbol_entry *image_symbol_named(struct probe_image *image,
                                                            const char *name)
{
    return symbol_table_named(&image->symbols, name);
}

/* The address as the kernel can look it up: "vfs_read+4", or an offset from another symbol where
 * the name is ambiguous. NULL if there is no such way. */
const char *image_kernel_address(struct probe_image *image, const struct symbol_entry *symbol,
                                 uint64_t address);

#define HINT_KALLSYMS_ALL                                                                          \
    "this kernel was built without CONFIG_KALLSYMS_ALL, so it knows no variable by name"
/* False if the probe is for the running kernel, and that has the names of functions only. */
bool image_kernel_lists_variables(struct probe_image *image);
