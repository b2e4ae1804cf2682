/* Libraries that are slow to start and seldom needed are loaded on demand.
 *
 *     struct pfm { LIBRARY_FUNCTION(pfm_initialize); };
 *     static const struct library_symbol symbols[] = {LIBRARY_SYMBOL(struct pfm, pfm_initialize)};
 */
#pragma once

#include "base/memory.h"

struct library_symbol {
    const char *name;
    size_t offset;
};

#define LIBRARY_FUNCTION(name) __typeof__(name) *(name)
#define LIBRARY_SYMBOL(type, name)                                                                 \
    {                                                                                              \
#name, offsetof(type, name)                                                                \
    }

/* Fills the struct at `functions`. The library stays loaded. `package` is named in the error. */
MUST_USE struct error *library_load(const char *soname, const char *package,
                                    const struct library_symbol *symbols, size_t count,
                                    void *functions);
