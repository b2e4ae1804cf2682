/* An object of the probed program at a site, and the steps that lead from one object to another. */
#pragma once

#include "probe/fetch/ctype.h"
#include "probe/fetch/location.h"
#include "probe/spec/spec.h"

struct probe_value {
    struct probe_image *image;
    struct probe_site *site;
    const char *name; /* for messages: "order->next" */
    struct ctype type;
    struct value_location location; /* of the outermost object that it is a part of */
    uint64_t bit_offset;            /* within that */
    unsigned bit_size;              /* 0 unless it is a bit-field */
    bool user_memory;               /* pointers are followed into a user's address space */
};

/* A run of a value's bits within one place. */
struct value_slice {
    struct value_storage place;
    uint64_t shift; /* below 8 in memory */
};

/* The error's code is ENODATA: see fetch.h. */
ERROR_CONSTRUCTOR struct error *value_unavailable(const struct probe_value *value,
                                                  const char *why_not);

MUST_USE struct error *value_step(struct probe_value *value, const struct access_step *step);
/* Makes the value what it points or refers to. An array stays where it is, as its first element. */
MUST_USE struct error *value_follow(struct probe_value *value);
/* The same for a pointer whose type is not at hand. */
MUST_USE struct error *value_dereference(struct probe_value *value);
/* The value's first `bits`. A constant comes back as a PLACE_VALUE without a fetch or a shift. */
MUST_USE struct error *value_part(const struct probe_value *value, uint64_t bits,
                                  struct value_slice *part);
/* The fetch that loads from a part in memory. */
MUST_USE struct error *value_load(const struct probe_value *value, const struct value_slice *part,
                                  const char **fetch);
