/* An object of the probed program at a site, and the steps that lead from one object to another. */
#pragma once

#include "probe/ctype.h"
#include "probe/location.h"
#include "probe/spec.h"

struct value {
    struct image *image;
    struct site *site;
    const char *name; /* for messages: "order->next" */
    struct ctype type;
    struct location location; /* of the outermost object that it is a part of */
    uint64_t bit_offset;      /* within that */
    unsigned bit_size;        /* 0 unless it is a bit-field */
    bool user_memory;         /* pointers are followed into a user's address space */
};

/* A run of a value's bits within one place. */
struct part {
    struct place place;
    uint64_t shift; /* below 8 in memory */
};

/* The error's code is ENODATA: see fetch.h. */
ERROR_CONSTRUCTOR struct error *value_unavailable(const struct value *value, const char *why_not);

MUST_USE struct error *value_step(struct value *value, const struct access_step *step);
/* Makes the value what it points or refers to. An array stays where it is, as its first element. */
MUST_USE struct error *value_follow(struct value *value);
/* The value's first `bits`. A constant comes back as a PLACE_VALUE without a fetch or a shift. */
MUST_USE struct error *value_part(const struct value *value, uint64_t bits, struct part *part);
/* The fetch that loads from a part in memory. */
MUST_USE struct error *value_load(const struct value *value, const struct part *part,
                                  const char **fetch);
