/* Questions about DWARF entries that libdw leaves to its callers. */
#pragma once

#include "probe/image.h"

#include <dwarf.h>

enum {
    DIE_MAX_DEPTH = 200,    /* deeper nesting is damage, or a cycle of references */
    AT_ZIG_PARENT = 0x2ccd, /* the struct or file that a declaration is in */
};

#define DIE_FOREACH_CHILD(child, parent)                                                           \
    for (Dwarf_Die child, *more_##child = dwarf_child(parent, &(child)) ? NULL : &(child);         \
         more_##child; more_##child = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

/* These look through abstract origins and specifications. */
uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise);
const char *die_string(Dwarf_Die *die, unsigned name);
MUST_USE bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *result);
/* For an attribute that holds a location or a list of them. It takes and returns NULL too. */
Dwarf_Attribute *attribute_as_location(Dwarf_Attribute *attribute);
const char *die_linkage_name(Dwarf_Die *die);
const char *die_dwo_name(Dwarf_Die *skeleton);
/* The path in DW_AT_decl_file or DW_AT_call_file, or NULL. It decodes the unit's line table. */
const char *die_file(Dwarf_Die *die, unsigned name);

/* The entry at the end of the chain of abstract origins, which all instances share. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* That entry's declaration, if it is defined apart from one. */
Dwarf_Die die_declaration(Dwarf_Die *die);
/* "ns::Class::name", from the entries around its declaration. */
const char *die_qualified_name(Dwarf_Die *die, struct arena *arena);

/* The unit that has the line table and the directory for an entry: the skeleton of a split one. */
Dwarf_Die die_line_unit(Dwarf_Die *die);
uint64_t die_language(Dwarf_Die *die);
bool die_is_c(Dwarf_Die *die);
bool die_is_cxx(Dwarf_Die *die);
bool die_is_from_gcc(Dwarf_Die *die);
/* Whether a function is known to be. */
bool die_is_optimised(Dwarf_Die *function);
/* Whether LLVM may have taken away its result or a parameter, if no other file can call it. */
bool die_may_have_new_signature(Dwarf_Die *function);
/* Optimising gcc marks where each statement and each inlined call begins, in every copy of it. */
bool die_has_statement_marks(Dwarf_Die *die);

/* Whether its code holds the address, or has an empty range there, as gcc gives to each copy of an
 * inlined call's first statement. */
bool die_touches(Dwarf_Die *die, uint64_t address);

/* One function of a unit: its abstract definition, its own code, or an inlined copy. */
struct function_die {
    Dwarf_Die die;
    int parent; /* an inlined copy's caller, or -1 */
    int frame;  /* the function whose code this is part of; itself if it is not inlined */
    bool has_code;
};
typedef VEC(struct function_die) function_die_vec;

/* Replaces the vector's contents. Callers come before what is inlined into them. */
void unit_functions(Dwarf_Die *unit, function_die_vec *functions);
/* clang may start a range at the padding before a loop, which runs once for all its rounds. */
uint64_t skip_padding(const struct probe_image *image, uint64_t start, uint64_t end);
/* Where a function's code is entered. False if the linker discarded it. */
MUST_USE bool function_entry(struct probe_image *image, const function_die_vec *functions,
                             int index, uint64_t *entry);
/* The innermost function that holds the address, or -1. */
int function_holding(const function_die_vec *functions, uint64_t address);
