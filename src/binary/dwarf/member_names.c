#include "binary/dwarf/member_names.h"

#include "base/map.h"
#include "binary/dwarf/libdw_handle.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
    DEEPEST_NESTING = 64 /* damaged types may hold themselves */
};

struct member_names {
    struct libdw_handle *libdw;
    VEC(Dwarf_Die) variables;
    struct map by_address; /* to a position plus 1 */
};

static bool static_address(Dwarf_Die *variable, Dwarf_Addr *address)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
        return false;
    *address = operations->number;
    if (operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index)
        return dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
               dwarf_formaddr(&indexed, address) == 0;
    return operations->atom == DW_OP_addr;
}

static void add_variables(struct member_names *names, Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING || dwarf_child(scope, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        Dwarf_Addr address;
        if (tag == DW_TAG_variable && static_address(&child, &address)) {
            VEC_PUSH(&names->variables, child);
            *map_at(&names->by_address, address) = names->variables.count;
        } else if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
                   tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
            add_variables(names, &child, depth + 1);
        }
    } while (dwarf_siblingof(&child, &child) == 0);
}

struct member_names *member_names_create(struct binary *binary)
{
    struct member_names *names = NEW(struct member_names);
    const struct elf_file *debug = binary_debug_elf(binary);
    if (debug)
        error_free(libdw_handle_open(debug, binary_dwz_elf(binary), &names->libdw));
    Dwarf_Die root, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL; names->libdw && dwarf_get_units(names->libdw->dwarf, unit, &unit,
                                                                NULL, &type, &root, &split) == 0;)
        add_variables(names, type == DW_UT_skeleton && split.cu ? &split : &root, 0);
    return names;
}

void member_names_destroy(struct member_names *names)
{
    if (names->libdw)
        libdw_handle_close(names->libdw);
    VEC_FREE(&names->variables);
    map_deinit(&names->by_address);
    free(names);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type, Dwarf_Word *size)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0 && dwarf_aggregate_size(type, size) == 0;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

/* A place in a value of a type. */
struct place {
    Dwarf_Die type;
    Dwarf_Word size;
    uint64_t offset;
};

/* An empty class takes no room as a base or with [[no_unique_address]], yet has a size of 1. */
static bool is_empty(Dwarf_Die *type, Dwarf_Word size, int depth)
{
    int tag = dwarf_tag(type);
    if (size != 1 || depth > DEEPEST_NESTING ||
        (tag != DW_TAG_structure_type && tag != DW_TAG_class_type))
        return false;
    Dwarf_Die member, inner;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member))
        if ((dwarf_hasattr(&member, DW_AT_data_member_location) ||
             dwarf_hasattr(&member, DW_AT_bit_size)) &&
            !(type_of(&member, &inner, &size) && is_empty(&inner, size, depth + 1)))
            return false;
    return true;
}

/* Bit-fields are passed over: an access covers several. */
static bool enter_member(struct place *place, struct out *out)
{
    Dwarf_Die member;
    if (dwarf_child(&place->type, &member) != 0)
        return false;
    do {
        int tag = dwarf_tag(&member);
        struct place inner;
        Dwarf_Word start;
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&member, DW_AT_bit_size) ||
            !number_of(&member, DW_AT_data_member_location, &start) ||
            !type_of(&member, &inner.type, &inner.size) || place->offset - start >= inner.size ||
            is_empty(&inner.type, inner.size, 0))
            continue;
        if (dwarf_diename(&member))
            out_printf(out, ".%s", dwarf_diename(&member));
        inner.offset = place->offset - start;
        *place = inner;
        return true;
    } while (dwarf_siblingof(&member, &member) == 0);
    return false;
}

/* Where the language's arrays start unless they say otherwise. */
static Dwarf_Word usual_first_index(Dwarf_Die *type)
{
    Dwarf_Die unit;
    Dwarf_Sword first = 0;
    if (dwarf_diecu(type, &unit, NULL, NULL))
        dwarf_default_lower_bound(dwarf_srclang(&unit), &first);
    return (Dwarf_Word)first;
}

/* An array that lies column by column is not entered. */
static bool enter_element(struct place *place, struct out *out)
{
    struct place inner = {.offset = place->offset};
    Dwarf_Die range;
    Dwarf_Word ordering;
    if (number_of(&place->type, DW_AT_ordering, &ordering) && ordering == DW_ORD_col_major)
        return false;
    if (!type_of(&place->type, &inner.type, &inner.size) || dwarf_child(&place->type, &range) != 0)
        return false;
    uint64_t stride = place->size;
    do {
        Dwarf_Word count, first;
        if (!number_of(&range, DW_AT_lower_bound, &first))
            first = usual_first_index(&place->type);
        if (number_of(&range, DW_AT_upper_bound, &count))
            count += 1 - first;
        else if (!number_of(&range, DW_AT_count, &count))
            count = 0;
        if (!count || count > stride) {
            place->offset = inner.offset;
            return false;
        }
        stride /= count;
        out_printf(out, "[%" PRId64 "]", (int64_t)(first + inner.offset / stride));
        inner.offset %= stride;
    } while (dwarf_siblingof(&range, &range) == 0);
    *place = inner;
    return true;
}

/* A union is not entered, since nothing says which of its members was meant. */
static bool enter(struct place *place, struct out *out)
{
    int tag = dwarf_tag(&place->type);
    if (tag == DW_TAG_array_type)
        return enter_element(place, out);
    return (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) && enter_member(place, out);
}

bool member_names_knows(const struct member_names *names, uint64_t address)
{
    return map_get(&names->by_address, address);
}

uint64_t member_names_write(const struct member_names *names, uint64_t address, uint64_t offset,
                            struct out *out)
{
    uint64_t position = map_get(&names->by_address, address);
    struct place place = {.offset = offset};
    if (!position || !type_of(&names->variables.items[position - 1], &place.type, &place.size))
        return offset;
    for (int depth = 0; depth < DEEPEST_NESTING && enter(&place, out);)
        depth++;
    return place.offset;
}
