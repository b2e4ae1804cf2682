/* Where the System V (x86-64) and AAPCS64 calling conventions put parameters and results. They
 * stand in for DWARF where it is missing, or true only after the prologue. */
#pragma once

#include "probe/fetch/btf_types.h"
#include "probe/fetch/location.h"

/* `plain_records` says that records are passed as C passes them. Both are false where the rules
 * are not followed here, which is never a guess. */
MUST_USE bool convention_parameter(struct probe_image *image,
                                   const struct function_prototype *prototype, size_t index,
                                   bool plain_records, struct value_location *location);
/* `first` is the fetch for the first result register. */
MUST_USE bool convention_result(struct probe_image *image, struct ctype type, bool plain_records,
                                const char *first, struct value_location *location);

struct value_location convention_two_words(struct probe_image *image, const char *first,
                                           const char *second);

/* The same as convention_register(), but by Go's convention in a function of Go. */
const char *convention_register_at(const struct probe_image *image, const struct probe_site *site,
                                   size_t index);
/* The register of the integer parameter at `index`, or NULL if it is on the stack. */
const char *convention_register(enum arch arch, size_t index);
