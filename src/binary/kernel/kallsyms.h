/* The functions that a kallsyms file lists. Any number of threads may look them up. */
#pragma once

#include "binary/elf/symbol.h"
#include "binary/kernel/running_kernel.h"

/* Takes `text`, which came from malloc. NULL if it has no addresses, as under kptr_restrict. */
MUST_USE struct kallsyms *kallsyms_create(char *text);
void kallsyms_destroy(struct kallsyms *kallsyms);

/* `module` becomes the function's module, or NULL. */
MUST_USE bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address,
                            struct symbol *function, const char **module);
/* These return 0 if there is none. */
uint64_t kallsyms_address_of(const struct kallsyms *kallsyms, const char *name);
uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module);
