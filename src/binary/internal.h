/* What the parts of catalog.h and binary.h share. Nothing outside src/binary includes this. */
#pragma once

#include "base/intern.h"
#include "base/once.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "binary/cache/names_section.h"
#include "binary/elf/go_table.h"
#include "binary/jit/jit_table.h"
#include "binary/search.h"

/* A recording, as its binaries see it. */
struct catalog_origin {
    struct binary_origin facts;
    bool this_host, other_host; /* neither if the recording does not say */
    struct names_section names;
    bool names_in_pieces;      /* see catalog_add_names() */
    struct map runtime_by_pid; /* to the remedies for its JIT code */
    _Atomic(struct binary *) kernel;
};

struct catalog {
    struct catalog_options options;
    struct debuginfod *debuginfod;
    struct function_table *functions;

    pthread_mutex_t lock; /* for all below, and each origin's runtimes */
    struct interner origin_keys;
    VEC(struct catalog_origin *) origins;
    struct map binaries; /* by a hash of their identity */
    u32_vec free_ids;
    struct arena arena;

    struct once kallsyms_read[2]; /* the running kernel's kallsyms, and that of --kallsyms */
    struct kallsyms *kallsyms_tables[2];
};

struct kernel_state {
    const char *module; /* as kallsyms spells it; NULL in the kernel proper */
    struct once read;
    struct kallsyms *kallsyms, *own_kallsyms;
    const char *kallsyms_path;
    uint64_t shift; /* a recorded address less this is the listing's */
    struct once core_opened;
    struct elf_file *core; /* the headers of /proc/kcore */
};

struct jit_state {
    struct jit_history history;
    bool is_timed; /* it has a jitdump, or the recorder timed its map */
    const char *dump_path;
    uint64_t dump_mapped_at;
    struct once read;
    _Atomic(struct jit_layer *) layers; /* newest first; more than one only while live */
    size_t layer_count, map_read, dump_read;
    uint64_t next_offset, clock_shift, refreshed_at;
    bool has_file, refused, links_stacks;
    bool is_complete; /* it came from the recorder */
};

/* Where binary_visit_files() sends what it finds. */
struct file_export {
    binary_file_visitor *visitor;
    void *context;
};

/* What differs from one kind of code to the next. Most are as the function of binary.h that they
 * are named after. */
struct binary_ops {
    struct binary_traits traits;
    const char *lacks_code; /* the error's text, if it is not that a file is missing */

    /* `identity` tells it from the binary's other functions. It is left 0 if the start does. */
    bool (*find_function)(struct binary *, uint64_t offset, struct symbol *, uint64_t *identity);
    bool (*address)(struct binary *, uint64_t offset, uint64_t *address);
    size_t (*source_frames)(struct binary *, uint64_t offset, struct source_frame *, size_t);
    struct cursor (*code)(struct binary *, uint64_t offset, size_t size); /* may give more */
    struct unnamed_cause (*unnamed_cause)(struct binary *);

    /* The rest may be NULL. */
    void (*init)(struct binary *); /* under the catalog's lock */
    void (*deinit)(struct binary *);
    struct elf_file *(*open_elf)(struct binary *, struct file_search *);
    struct elf_file *(*open_debug)(struct binary *, struct file_search *, enum debug_need);
    void (*load_symbols)(struct binary *);
    const char *(*visit_files)(struct binary *, struct file_export *);
    /* Amends a function for the names section, and returns what that is sorted by. */
    uint64_t (*to_record)(struct binary *, uint64_t identity, struct named_function *);
};

extern const struct binary_ops file_ops, vdso_ops, kernel_ops, module_ops, opaque_ops, jit_ops,
    source_ops, stubs_ops;

struct binary {
    const struct binary_ops *ops;
    struct catalog *catalog;
    struct catalog_origin *origin;
    uint32_t id;
    _Atomic bool wanted; /* since the last sweep */
    struct binary_key key;
    const char *path, *name;
    _Atomic(const struct named_binary *) recorded; /* in the names section, or NULL */
    _Atomic enum {
        RECORDED_UNUSED,
        RECORDED_BEFORE_FILES,
        RECORDED_AFTER_FILES
    } recorded_use; /* for finding functions */

    struct once elf_opened, symbols_opened, debug_opened, dwz_opened;
    struct once functions_read, lines_opened, unwind_made, data_names_read, ada_units_read;
    _Atomic(struct elf_file *) live_file; /* opened while its process ran, and not needed yet */
    struct elf_file *elf, *symbol_file, *debug, *dwz;
    uint64_t shift;       /* in a kernel or module: an offset less this is the ELF file's address */
    bool fault_was_given; /* under the catalog's lock */
    bool other_build;     /* a file was passed over as another build */
    struct elf_functions *functions;
    struct source_lines *lines;
    struct unwind_table *unwind_table;
    struct data_names *data_names;
    struct map ada_units;
    struct go_table go; /* for lines, in a file without DWARF */
    struct kernel_state kernel;
    struct jit_state jit;

    pthread_mutex_t lock; /* for `functions` and all below */
    struct map symbols;
    struct arena arena;
};

/* binary.c: gives it its entry of the names section, which may be NULL. */
void binary_set_recorded(struct binary *binary, const struct named_binary *recorded);

/* binary_files.c */
struct file_search binary_file_search(const struct binary *binary);
/* The id under which the cache holds it. */
const struct build_id *binary_cache_id(const struct binary *binary);

/* binary_export.c. False if there is no file at `path`, which may be NULL. */
bool export_text(struct file_export *visit, const struct binary *binary, const char *role,
                 const char *path);
const char *export_elf_files(struct binary *binary, struct file_export *visit);

/* binary_elf.c, with the operations of all that may have an ELF file. */
void binary_open_live(struct binary *binary, const struct binary_key *key);
void elf_load_symbols(struct binary *binary);
bool elf_find_function(struct binary *binary, uint64_t offset, struct symbol *function,
                       uint64_t *identity);
size_t elf_source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                         size_t capacity);
struct cursor elf_code(struct binary *binary, uint64_t offset, size_t size);

/* binary_kernel.c */
bool kernel_is_running(const struct binary *binary);
/* Fills in its `kernel.kallsyms` and `kernel.shift`. False if there is no kallsyms for it. */
bool kernel_read_kallsyms(struct binary *binary);

/* binary_jit.c: notes a mapping of a known JIT runtime. Call it under the catalog's lock. */
void origin_note_runtime(struct catalog_origin *origin, const char *file_name, int pid);
