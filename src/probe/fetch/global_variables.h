/* Which of a program's variables outside functions a name means at a site. Several files may each
 * have a static one of that name. */
#pragma once

#include "probe/fetch/variables.h"

/* By the debug information, else by BTF and the symbols. If the name cannot be told from another's,
 * the variable has a `doubt`. */
MUST_USE bool global_variable_find(struct probe_image *image, struct probe_site *site,
                                   const char *name, struct probe_variable *variable);
/* The same for a symbol's exact name. NULL without a `doubt` means that there is none. */
const struct symbol_entry *global_symbol_find(struct probe_image *image, struct probe_site *site,
                                              const char *name, const char **doubt);
/* gcc's link-time optimisation declares a static variable in its source's unit, and gives its
 * address in another. This replaces the first entry with the second, if there is one. */
void variable_seek_definition(struct probe_image *image, struct probe_variable *variable);
/* Unlike an automatic variable, a function's static one has. */
bool die_has_fixed_address(Dwarf_Die *die);
/* The size that a variable without a type is known to have, or 0. */
uint64_t symbol_data_size(const struct probe_image *image, const struct symbol_entry *symbol);
