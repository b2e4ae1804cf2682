/* SDT markers, read from a file's .note.stapsdt. No cache is involved. */
#pragma once

#include "probe/fetch/field_list.h"
#include "probe/sites/site.h"
#include "probe/spec/spec.h"
#include "probe/tracefs/definition.h"

struct sdt_marker {
    const char *provider, *name, *arguments;
    uint64_t address, semaphore; /* the second may be 0 */
};
typedef VEC(struct sdt_marker) marker_vec;

/* Appends them; their strings last as long as the file. */
void markers_read(const struct elf_file *file, marker_vec *markers);
void marker_operands(const struct sdt_marker *marker, struct arena *arena, string_vec *operands);
bool marker_matches(const struct sdt_marker *marker, const struct probe_point *point);

/* Appends a definition for each site of each marker that the spec names, if there are any. */
MUST_USE struct error *markers_resolve(struct probe_image *image, const struct probe_spec *spec,
                                       definition_vec *definitions);
/* Its code is ENOENT, and it lists the markers that there are. */
ERROR_CONSTRUCTOR struct error *markers_not_found(struct probe_image *image,
                                                  const struct probe_point *point);

/* In marker_operand.c: one argument, such as "-4@8(%rbp)", as its own type unless `type` is given.
 * Returns NULL, or why it cannot be fetched. */
const char *marker_operand_fetch(struct probe_image *image, const struct sdt_marker *marker,
                                 const char *operand, const char *type,
                                 struct fetch_result *fetched);
