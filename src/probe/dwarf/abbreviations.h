/* What a unit's abbreviation table tells of its entries before any of them is decoded. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct unit_abbreviations {
    bool refers_outside; /* an entry may take its name from another unit or file */
    bool uncertain;      /* a function's name may stand where `namers` does not tell */
    VEC(struct name_abbreviation {
        uint64_t code;
        size_t gap; /* the bytes between the code and the name */
        bool declares;
    })
    namers;
    bool completes; /* a definition may take its name from a declaration */
};

void abbreviations_init(struct unit_abbreviations *table, struct cursor bytes);
void abbreviations_deinit(struct unit_abbreviations *table);

/* False only if the attribute at `at`, in a unit that begins at `start`, cannot be the name of a
 * function that the unit defines. */
bool abbreviations_allow_function(const struct unit_abbreviations *table, const uint8_t *start,
                                  const uint8_t *at);
