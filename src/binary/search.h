/* Where the files of a build are sought. A file is taken only if it is that build: by build-id, or
 * by the debug link's checksum when there is no id. Each function returns a file for the caller to
 * close, or NULL. */
#pragma once

#include "base/out.h"
#include "binary/elf/elf_file.h"

/* A zeroed search is quiet and local. */
struct file_search {
    const char *symfs;             /* put before every path; the caches are still used */
    bool verbose;                  /* says on stderr where it looks */
    struct out *trail;             /* if set, gets a line "  PATH: OUTCOME" for each place tried */
    struct debuginfod *debuginfod; /* if set, asked last */
    bool other_build;              /* becomes true when a file of another build is passed over */
};

/* One candidate. An unknown or NULL `id` accepts any build. The path is used as it is. */
PRINTF_LIKE(3)
struct elf_file *search_try(struct file_search *search, const struct build_id *id,
                            const char *path_format, ...);

/* The file with the code: at `path`, in our cache, in perf's ~/.debug, by /usr/lib/debug's links.
 */
struct elf_file *search_binary(struct file_search *search, const char *path,
                               const struct build_id *id);

enum debug_need {
    NEED_SYMTAB,
    NEED_DWARF,
    NEED_SEPARATE_DWARF /* the installed file is known to have none */
};

/* The separate debug file of the program that was at `path`: by build-id, in the caches, by debug
 * link, and under /usr/lib/debug by path. Ask only
 * when the binary itself lacks what is needed. */
struct elf_file *search_debug_file(struct file_search *search, const struct elf_file *binary,
                                   const char *path, enum debug_need need);

/* The file that dwz moved the shared parts of `debug` to. */
struct elf_file *search_dwz_file(struct file_search *search, const struct elf_file *debug);

/* The symbols that `binary` holds compressed in .gnu_debugdata (MiniDebugInfo). */
struct elf_file *search_minidebuginfo(struct file_search *search, const struct elf_file *binary);

/* The uncompressed kernel of a release such as "6.1.0-18-amd64", which may be NULL. One with DWARF
 * is preferred. */
struct elf_file *search_vmlinux(struct file_search *search, const char *release,
                                const struct build_id *id);

/* A module's .ko (also .ko.xz, .ko.zst, .ko.gz) by name, in which '-' and '_' are alike. With
 * NEED_DWARF only a file that has DWARF is returned; it may lack the code. */
struct elf_file *search_module(struct file_search *search, const char *release, const char *name,
                               const struct build_id *id, enum debug_need need);
