/* What one machine frame of a JVM stands for: a line of a method and those that it is inlined in,
 * or a stub. Equal ones are kept once, however often their code is compiled or loaded, and they
 * never change, so they are read without a lock. */
#pragma once

#include "base/intern.h"
#include "binary/source/source_function.h"

struct hotspot_site {
    struct source_function *function;
    const struct hotspot_site *outer; /* or NULL */
    uint64_t line;
};

/* Zeroed, it is empty. */
struct hotspot_sites {
    struct interner strings, functions, sites;
    VEC(struct source_function *) hashed; /* by the id in `functions` */
    struct arena arena;
};

void hotspot_sites_deinit(struct hotspot_sites *sites);

/* `file` is NULL for a stub. */
struct source_function *hotspot_function(struct hotspot_sites *sites, const char *name,
                                         const char *file, uint32_t first_line);
const struct hotspot_site *hotspot_site(struct hotspot_sites *sites,
                                        struct source_function *function, uint32_t line,
                                        const struct hotspot_site *outer);
const struct hotspot_site *hotspot_stub_site(struct hotspot_sites *sites, const char *name);
