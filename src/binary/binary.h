/* One program, library, kernel, module or body of JIT code. Its files are opened when first
 * needed. Any thread may call any function, and what is returned lasts as long as the catalog. */
#pragma once

#include "binary/catalog.h"

/* Its address identifies it. */
struct symbol {
    uint64_t start, end; /* in the binary's offsets */
    const char *raw_name;
};

struct source_frame {
    const char *raw_name; /* of an inlined function; NULL for the outermost, the symbol */
    const char *file;     /* NULL if unknown */
    unsigned line;
};

/* 0, 1, 2... within the catalog. */
uint32_t binary_id(const struct binary *binary);
enum binary_kind binary_kind(const struct binary *binary);
/* As `perf script` shows it: "/usr/lib/libc.so.6", "[kernel.kallsyms]", "/tmp/perf-42.map". */
const char *binary_path(const struct binary *binary);
/* As `perf report` shows it: "libc.so.6", "[kernel.kallsyms]", "[ext4]", "[JIT] tid 42". */
const char *binary_name(const struct binary *binary);
const struct build_id *binary_build_id(const struct binary *binary);

/* Loads the symbols now, so that an idle thread can do it ahead of need. */
void binary_load_symbols(struct binary *binary);
/* The function that holds `offset`, or NULL. */
const struct symbol *binary_symbol(struct binary *binary, uint64_t offset);
/* A symbol's or an inlined function's name for display, demangled unless the options forbid it.
 * The caller frees it, and keeps it if it is needed again. */
ALLOCATOR char *binary_demangle(const struct binary *binary, const char *raw_name);

/* The frames at `offset`, innermost first: inlined functions, then the real one with the line of
 * the outermost call. Returns how many were stored, or 0 without line information. */
size_t binary_source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                            size_t capacity);

/* JIT code can reuse an address. If this binary knows when its code was loaded, turns an address
 * into an offset that is unique to the code there at `time`, and returns true. */
bool binary_offset_at_time(struct binary *binary, uint64_t time, uint64_t *offset);
/* A process that has this JIT binary also mapped a jitdump file at `path`. */
void binary_add_jitdump(struct binary *binary, const char *path);

/* The file with the code, and the one with the DWARF. NULL if the recorded build is not at hand. */
const struct elf_file *binary_elf(struct binary *binary);
const struct elf_file *binary_debug_elf(struct binary *binary);
/* The binary's one table: see unwind_table.h. */
struct unwind_table *binary_unwind_table(struct binary *binary);
