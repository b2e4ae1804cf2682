#include "probe/fetch/ctype.h"

#include "probe/dwarf/dies.h"
#include "probe/dwarf/globals.h"
#include "probe/fetch/btf_types.h"

struct ctype ctype_of_die(Dwarf_Die *die)
{
    struct ctype type = {0};
    Dwarf_Die signed_for;
    if (!die_reference(die, DW_AT_type, &type.die))
        return (struct ctype){0};
    if (die_reference(&type.die, DW_AT_signature, &signed_for))
        type.die = signed_for;
    return type;
}

static bool is_record_tag(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_wrapper_tag(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

static struct ctype peel(struct ctype type)
{
    for (int i = 0; i < DIE_MAX_DEPTH && type.die.addr && is_wrapper_tag(dwarf_tag(&type.die)); i++)
        type = ctype_of_die(&type.die);
    return type;
}

static bool is_record_definition(Dwarf_Die *die)
{
    return is_record_tag(dwarf_tag(die)) && !dwarf_hasattr(die, DW_AT_declaration);
}

static enum ctype_kind kind_of_encoding(uint64_t encoding)
{
    switch (encoding) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return CTYPE_SIGNED;
    case DW_ATE_float:
    case DW_ATE_complex_float:
    case DW_ATE_decimal_float:
        return CTYPE_FLOAT;
    default:
        return CTYPE_UNSIGNED;
    }
}

static void shape_array(struct probe_image *image, struct ctype_shape *shape, int depth);

static struct ctype_shape shape_of(struct probe_image *image, struct ctype type, int depth)
{
    struct ctype_shape shape = {.bare = peel(type)};
    Dwarf_Die *die = &shape.bare.die;
    if (!die->addr || depth > DIE_MAX_DEPTH)
        return shape;
    int tag = dwarf_tag(die);
    if (is_record_tag(tag) && !is_record_definition(die))
        shape.incomplete = !global_find_in_any_unit(
            image,
            &(struct global_query){.qualified = die_qualified_name(die, &image->arena),
                                   .base = dwarf_diename(die),
                                   .accept = is_record_definition},
            die);
    shape.size = die_number(die, DW_AT_byte_size, (die_number(die, DW_AT_bit_size, 0) + 7) / 8);
    shape.element = ctype_of_die(die);
    switch (tag) {
    case DW_TAG_base_type:
        shape.kind = kind_of_encoding(die_number(die, DW_AT_encoding, 0));
        shape.is_real = die_number(die, DW_AT_encoding, 0) == DW_ATE_float &&
                        (shape.size == 4 || shape.size == 8);
        break;
    case DW_TAG_enumeration_type:
        shape.size = shape.size ? shape.size : shape_of(image, shape.element, depth + 1).size;
        shape.kind = shape.element.die.addr
                         ? shape_of(image, shape.element, depth + 1).kind
                         : kind_of_encoding(die_number(die, DW_AT_encoding, DW_ATE_signed));
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        shape.kind = tag == DW_TAG_pointer_type ? CTYPE_POINTER : CTYPE_REFERENCE;
        shape.size = sizeof(uint64_t);
        break;
    case DW_TAG_array_type:
        shape_array(image, &shape, depth);
        break;
    default:
        shape.kind = is_record_tag(tag) ? CTYPE_RECORD : CTYPE_OTHER;
    }
    return shape;
}

static void shape_array(struct probe_image *image, struct ctype_shape *shape, int depth)
{
    Dwarf_Die *die = &shape->bare.die;
    shape->kind = dwarf_hasattr(die, DW_AT_GNU_vector) ? CTYPE_FLOAT : CTYPE_ARRAY;
    shape->size = shape_of(image, shape->element, depth + 1).size;
    unsigned dimensions = 0;
    DIE_FOREACH_CHILD(range, die)
    {
        if (dimensions++ >= shape->bare.dimension)
            shape->size *= die_number(&range, DW_AT_count,
                                      die_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
    }
    if (shape->bare.dimension + 1 < dimensions)
        shape->element = (struct ctype){.die = *die, .dimension = shape->bare.dimension + 1};
}

struct ctype_shape ctype_shape(struct probe_image *image, struct ctype type)
{
    return type.btf ? btf_type_shape(type) : shape_of(image, type, 0);
}

/* False for a virtual base, whose place is known only at run time. */
static bool member_byte_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *offset = operations->number;
    return true;
}

static void add_member(Dwarf_Die *die, ctype_member_vec *members)
{
    uint64_t offset;
    if (dwarf_hasattr(die, DW_AT_declaration) || !member_byte_offset(die, &offset))
        return;
    struct ctype_member member = {.name = dwarf_diename(die),
                                  .type = ctype_of_die(die),
                                  .bit_offset =
                                      offset * 8 + die_number(die, DW_AT_data_bit_offset, 0),
                                  .bit_size = (unsigned)die_number(die, DW_AT_bit_size, 0)};
    /* Before DWARF 5, a bit-field's offset counts from the top of its storage unit. */
    if (dwarf_hasattr(die, DW_AT_bit_offset)) {
        Dwarf_Word unit = 0;
        (void)dwarf_aggregate_size(&member.type.die, &unit);
        member.bit_offset += die_number(die, DW_AT_byte_size, unit) * 8 - member.bit_size -
                             die_number(die, DW_AT_bit_offset, 0);
    }
    VEC_PUSH(members, member);
}

void ctype_members(const struct ctype_shape *record, ctype_member_vec *members)
{
    if (record->bare.btf) {
        btf_type_members(record->bare, members);
        return;
    }
    Dwarf_Die die = record->bare.die;
    DIE_FOREACH_CHILD(child, &die)
    {
        if (dwarf_tag(&child) == DW_TAG_member || dwarf_tag(&child) == DW_TAG_inheritance)
            add_member(&child, members);
    }
}

void ctype_constants(const struct ctype_shape *shape, ctype_constant_vec *constants)
{
    Dwarf_Die die = shape->bare.die;
    if (shape->bare.btf)
        btf_type_constants(shape->bare, constants);
    if (!die.addr || dwarf_tag(&die) != DW_TAG_enumeration_type)
        return;
    DIE_FOREACH_CHILD(child, &die)
    {
        if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child))
            VEC_PUSH(constants, (struct ctype_constant){dwarf_diename(&child),
                                                        die_number(&child, DW_AT_const_value, 0)});
    }
}

/* The keyword before a type's name, or the suffix after the type that it is made from. */
static const char *spelling_of(int tag)
{
    switch (tag) {
    case DW_TAG_structure_type:
        return "struct";
    case DW_TAG_class_type:
        return "class";
    case DW_TAG_union_type:
        return "union";
    case DW_TAG_enumeration_type:
        return "enum";
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_array_type:
        return "[]";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    default:
        return "";
    }
}

static const char *name_of(struct ctype type, struct arena *arena, int depth)
{
    if (!type.die.addr || depth > DIE_MAX_DEPTH)
        return "void";
    int tag = dwarf_tag(&type.die);
    const char *name = dwarf_diename(&type.die);
    struct ctype inner = ctype_of_die(&type.die);
    if (tag == DW_TAG_subroutine_type)
        return "(function_type)";
    if (is_record_tag(tag) || tag == DW_TAG_enumeration_type)
        return arena_printf(arena, "%s %s", spelling_of(tag), name ? name : "(anonymous)");
    if (name)
        return name;
    return arena_printf(arena, "%s%s", name_of(inner, arena, depth + 1), spelling_of(tag));
}

const char *ctype_name(struct ctype type, struct arena *arena)
{
    return type.btf ? btf_type_name(type, arena) : name_of(type, arena, 0);
}
