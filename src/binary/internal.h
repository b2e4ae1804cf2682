/* What the parts of catalog.h and binary.h share. Nothing outside src/binary includes this. */
#pragma once

#include "base/intern.h"
#include "base/once.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "binary/cache/names_section.h"
#include "binary/jit/jit_table.h"
#include "binary/search.h"

/* A recording, as its binaries see it. */
struct catalog_origin {
    struct binary_origin facts;
    bool this_host, other_host; /* neither if the recording does not say */
    struct names_section names;
    struct map runtime_by_pid; /* to its entry in the table of JIT runtimes */
    _Atomic(struct binary *) kernel;
};

struct catalog {
    struct catalog_options options;
    struct debuginfod *debuginfod;

    pthread_mutex_t lock; /* for all below, and each origin's runtimes */
    struct interner origin_keys, binary_keys;
    VEC(struct catalog_origin *) origins;
    VEC(struct binary *) binaries;
    struct arena arena;

    struct once kallsyms_read[2]; /* the running kernel's kallsyms, and that of --kallsyms */
    struct kallsyms *kallsyms_tables[2];
};

struct kernel_state {
    struct once read;
    struct kallsyms *kallsyms, *own_kallsyms;
    const char *kallsyms_path;
    uint64_t shift; /* a recorded address less this is the listing's */
    struct once core_opened;
    struct elf_file *core; /* the headers of /proc/kcore */
};

struct jit_state {
    struct jit_history history;
    const char *dump_path;
    uint64_t dump_mapped_at;
    struct once read;
    _Atomic(struct jit_layer *) layers; /* newest first; more than one only while live */
    size_t map_read, dump_read;
    uint64_t next_offset, clock_shift, refreshed_at;
    bool has_file, refused;
    bool is_complete; /* it came from the recorder */
};

struct binary {
    struct catalog *catalog;
    struct catalog_origin *origin;
    uint32_t id;
    struct binary_key key;
    const char *path, *name;
    const struct named_binary *recorded; /* in the names section, or NULL */

    struct once elf_opened, symbols_opened, debug_opened, dwz_opened;
    struct once functions_read, lines_opened, unwind_made, data_names_read;
    struct elf_file *elf, *symbol_file, *debug, *dwz;
    uint64_t shift;   /* in a kernel or module: an offset less this is the ELF file's address */
    bool other_build; /* a file was passed over as another build */
    struct elf_functions *functions;
    struct source_lines *lines;
    struct unwind_table *unwind_table;
    struct data_names *data_names;
    struct kernel_state kernel;
    struct jit_state jit;

    pthread_mutex_t lock; /* for `functions` and all below */
    struct map symbols;
    struct arena arena;
};

/* binary_files.c */
struct file_search binary_file_search(const struct binary *binary);
/* The id under which the cache holds it. */
const struct build_id *binary_cache_id(const struct binary *binary);
void binary_open_live(struct binary *binary, const struct binary_key *key);
/* NULL if no file with symbols or code is at hand. Use it under the binary's lock. */
struct elf_functions *binary_functions(struct binary *binary);

/* binary_kernel.c */
struct elf_file *kernel_open_elf(struct binary *binary, struct file_search *search);
/* False if there is no kallsyms for it. */
bool kernel_read_kallsyms(struct binary *binary);
MUST_USE bool kernel_find_in_kallsyms(struct binary *binary, uint64_t offset,
                                      struct symbol *function);
struct cursor kernel_code_in_core(struct binary *binary, uint64_t offset, size_t size);
bool kernel_is_running(const struct binary *binary);
bool binary_is_of_this_boot(const struct binary *binary);

/* binary_jit.c */
void jit_read(struct binary *binary);
void jit_deinit(struct binary *binary);
const struct jit_function *jit_find(struct binary *binary, uint64_t offset,
                                    const struct jit_table **table);

/* unnamed_cause.c: notes a mapping of a known JIT runtime. Call it under the catalog's lock. */
void origin_note_runtime(struct catalog_origin *origin, const struct binary_key *key);
