/* The names of inlined functions. Compilers leave out the mangled name of one that no other file
 * can call, so its namespaces and classes have to be found from the entries around it. */
#pragma once

#include "base/arena.h"
#include "binary/dwarf/dwarf_unit.h"

/* What lookups have learnt. A zeroed one is ready. One thread at a time. */
struct dwarf_names {
    struct map children;  /* of an entry, by where it is in memory */
    struct map qualified; /* names, likewise */
    struct arena arena;
};

void dwarf_names_deinit(struct dwarf_names *names);

/* The function that `reference` leads to: mangled if it has such a name, and else in C++ and Rust
 * with its scopes, as in "main::{lambda at 12:20}::operator()". Or NULL. */
const char *dwarf_function_name(struct dwarf_names *names, const struct dwarf_unit *unit,
                                struct dwarf_value reference);
