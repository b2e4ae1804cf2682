/* Source lines and inlined calls by address, from DWARF 2 to 5. Only the units that are asked about
 * are read. Any number of threads may ask at once. */
#pragma once

#include "binary/elf/symbol.h"
#include "binary/search.h"

/* `dwz` may be NULL. `path` is the program's, beside which split DWARF is also sought. The files,
 * the path and what `search` points to must outlive the result. */
ALLOCATOR struct source_lines *source_lines_create(const struct elf_file *debug,
                                                   const struct elf_file *dwz, const char *path,
                                                   const struct file_search *search);
void source_lines_destroy(struct source_lines *lines);

/* As binary_source_frames(), for an address of the file. */
size_t source_lines_find(struct source_lines *lines, uint64_t address, struct source_frame *frames,
                         size_t capacity);

/* What the lookups so far have found wrong, as a phrase with its remedy; or NULL. */
const char *source_lines_fault(const struct source_lines *lines);

/* Shows each .dwo and .dwp file that has been opened, with the id that the cache would hold it by.
 */
void source_lines_visit_split(const struct source_lines *lines,
                              void (*visit)(void *context, const struct build_id *id,
                                            const char *role, const char *origin,
                                            const struct elf_file *file),
                              void *context);
