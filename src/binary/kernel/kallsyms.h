/* The functions and variables that a kallsyms file lists. Any number of threads may look them up.
 */
#pragma once

#include "binary/elf/symbol.h"
#include "binary/kernel/running_kernel.h"

struct kallsyms_walk {
    size_t position;
    bool in_constants;
};

/* Takes `text`, which came from malloc. NULL if it has no addresses, as under kptr_restrict. */
MUST_USE struct kallsyms *kallsyms_create(char *text);
void kallsyms_destroy(struct kallsyms *kallsyms);

/* `module` becomes the function's module, or NULL. */
MUST_USE bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address,
                            struct symbol *function, const char **module);
/* Steps through the variables of the kernel proper, in order of address. `walk` starts zeroed. */
MUST_USE bool kallsyms_next_variable(const struct kallsyms *kallsyms, struct kallsyms_walk *walk,
                                     struct symbol *variable);
/* The last symbol up to the address, if it is a module's variable. That reaches to its module's
 * next symbol only if this is near, since a module's parts can lie apart. */
MUST_USE bool kallsyms_find_module_variable(const struct kallsyms *kallsyms, uint64_t address,
                                            struct symbol *variable, const char **module);
/* These return 0 if there is none. */
uint64_t kallsyms_address_of(const struct kallsyms *kallsyms, const char *name);
uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module);
