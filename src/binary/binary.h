/* One program, library, kernel, module or body of JIT code. Its files are opened when first
 * needed. Any thread may call any function, and what is returned lasts as long as the binary. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "binary/catalog.h"
#include "binary/source/function_table.h"

struct names_section;

typedef VEC(struct binary *) binary_vec;

struct binary_traits {
    bool is_file;          /* its path names a program or a library */
    bool is_generated;     /* by a JIT compiler, so its name holds a pid */
    bool in_kernel;        /* the kernel or a module */
    bool relative_offsets; /* they count from the start of an ELF image, and are not addresses */
    bool name_only;        /* nothing is known of its contents */
    bool is_made_up;       /* a runtime's frames: see source_function.h */
    bool is_source;        /* of those, the ones in the source file that its path names */
};

/* NULL has the traits of a binary that is only a name. */
const struct binary_traits *binary_traits(const struct binary *binary);
/* 0, 1, 2... within the catalog. */
uint32_t binary_id(const struct binary *binary);
/* As `perf script` shows it: "/usr/lib/libc.so.6", "[kernel.kallsyms]", "/tmp/perf-42.map". */
const char *binary_path(const struct binary *binary);
/* As `perf report` shows it: "libc.so.6", "[kernel.kallsyms]", "[ext4]", "[JIT] tid 42". */
const char *binary_name(const struct binary *binary);
const struct build_id *binary_build_id(const struct binary *binary);
/* The key that it was first asked for by. */
const struct binary_key *binary_key(const struct binary *binary);

/* Loads the symbols now, so that an idle thread can do it ahead of need. */
void binary_load_symbols(struct binary *binary);
/* The function that holds `offset`, or NULL. */
const struct symbol *binary_symbol(struct binary *binary, uint64_t offset);
/* A symbol's or an inlined function's name for display, demangled unless the options forbid it.
 * The caller frees it, and keeps it if it is needed again. */
ALLOCATOR char *binary_demangle(struct binary *binary, const char *raw_name);

/* NULL unless the binary, which may be NULL, is made up. It keeps the function from the sweep. */
const struct known_function *binary_source_function(struct binary *binary, uint64_t offset);

/* The frames at `offset`, innermost first: inlined functions, then the real one with the line of
 * the outermost call. Returns how many were stored, or 0 without line information. */
size_t binary_source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                            size_t capacity);

/* JIT code can reuse an address. If this one was, turns it into an offset that is unique to the
 * code there at `time`, and returns true. */
bool binary_offset_at_time(struct binary *binary, uint64_t time, uint64_t *offset);
/* Whether other code was listed at this offset too, and nothing tells which was there when. */
bool binary_name_is_doubtful(struct binary *binary, uint64_t offset);
/* A process that has this JIT binary also mapped a jitdump file at `path`, at `time`. */
void binary_add_jitdump(struct binary *binary, const char *path, uint64_t time);
bool binary_has_jitdump(struct binary *binary);

/* Whether its runtime's frame pointers lead from the thread's stack to others, and end with zero.
 */
bool binary_links_stacks(const struct binary *binary);
/* For the generated code of a forked process, whose runtime an ancestor had loaded. */
void binary_inherit_runtime(struct binary *binary, int ancestor);
/* Copies generated code from the running process, or else from its jitdump. Returns how much. */
size_t binary_read_generated(struct binary *binary, uint64_t address, void *bytes, size_t size);

/* Whether the recording describes it, or its file is at hand. */
bool binary_is_known(struct binary *binary);

/* The file with the code, and the one with the DWARF. NULL if the recorded build is not at hand. */
const struct elf_file *binary_elf(struct binary *binary);
const struct elf_file *binary_debug_elf(struct binary *binary);
/* For callers that find files in their own way: gives them to a binary that has opened none, which
 * will close them. `debug` may be `elf` or NULL. */
void binary_adopt_files(struct binary *binary, struct elf_file *elf, struct elf_file *debug);
/* The binary's one table: see unwind_table.h. */
struct unwind_table *binary_unwind_table(struct binary *binary);
/* The file that dwz shares DWARF in, and one that has the symbols that the code's file lacks. */
const struct elf_file *binary_dwz_elf(struct binary *binary);
const struct elf_file *binary_symbol_elf(struct binary *binary);

/* The address that objdump would show for `offset`. Without a file to tell, it is the offset
 * itself, and the result is false. */
bool binary_address(struct binary *binary, uint64_t offset, uint64_t *address);
/* Up to `size` bytes of machine code, from the ELF file, /proc/kcore or the jitdump; empty if they
 * are not at hand. */
struct cursor binary_code(struct binary *binary, uint64_t offset, size_t size);

/* Why some of the binary's code has no name or only a made-up one, and what to do about it. Both
 * are lower-case phrases, and may hold untrusted text. */
struct unnamed_cause {
    const char *reason, *remedy;
};
struct unnamed_cause binary_unnamed_cause(struct binary *binary);
/* Says why binary_code() has no bytes, and what to do about it. */
ERROR_CONSTRUCTOR struct error *binary_lacks_code(const struct binary *binary);

struct binary_file {
    struct build_id id;
    const char *role; /* its name in the cache's entry */
    const char *origin;
    const void *bytes;
    size_t size;
};
typedef void binary_file_visitor(void *context, const struct binary_file *file);
/* Shows each of the binary's files, with the split DWARF that lookups have opened so far. Returns
 * NULL, or why there is none. No other thread may be using the binary. */
const char *binary_visit_files(struct binary *binary, binary_file_visitor *visitor, void *context);

/* Adds every function that binary_symbol() has returned. */
void binary_record_names(struct binary *binary, struct names_section *section);
