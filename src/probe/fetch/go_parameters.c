#include "probe/fetch/go_parameters.h"

#include "base/text.h"
#include "binary/elf/go_table.h"
#include "probe/dwarf/dies.h"
#include "probe/fetch/convention.h"
#include "probe/fetch/text.h"

enum {
    WORD = 8,
    MOST_NESTING = 16
};

bool go_uses_registers(struct probe_site *site)
{
    Dwarf_Die unit = die_line_unit(&site->frame);
    const char *producer = die_string(&unit, DW_AT_producer);
    return producer && strstr(producer, "regabi") &&
           !(site->symbol && text_ends_with(site->symbol->name, ".abi0"));
}

static bool is_result(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    bool flag = false;
    dwarf_formflag(dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute), &flag);
    return flag;
}

struct go_passing {
    uint64_t alignment;
    size_t integers, floats; /* the registers that it needs */
    bool needs_stack;
};

static void classify(struct probe_image *image, struct ctype type, int depth,
                     struct go_passing *passing)
{
    struct ctype_shape shape = ctype_shape(image, type);
    AUTO_VEC ctype_member_vec members = {0};
    if (depth > MOST_NESTING) {
        passing->needs_stack = true;
    } else if (shape.kind == CTYPE_ARRAY) {
        struct go_passing before = *passing;
        classify(image, shape.element, depth + 1, passing);
        passing->needs_stack |= shape.size > ctype_shape(image, shape.element).size;
        before.alignment = passing->alignment;
        *passing = shape.size ? *passing : before;
    } else if (shape.kind == CTYPE_RECORD) {
        ctype_members(&shape, &members);
        VEC_FOREACH (member, &members)
            classify(image, member->type, depth + 1, passing);
    } else {
        size_t parts = shape.kind == CTYPE_FLOAT && !shape.is_real ? 2 : 1; /* a complex number */
        *(shape.kind == CTYPE_FLOAT ? &passing->floats : &passing->integers) += parts;
        passing->alignment = MAX(passing->alignment, MIN(shape.size / parts, WORD));
    }
}

/* The stack holds the parameters that get no registers, such results, and room to save the other
 * parameters in. Returns its size, and sets `offset` if `wanted` is among the first two. */
static uint64_t lay_out(struct probe_image *image, struct probe_site *site, Dwarf_Die *wanted,
                        uint64_t *offset)
{
    bool is_x86 = image->arch == ARCH_X86_64, has_registers = go_uses_registers(site);
    uint64_t next = 0, saved = 0;
    struct go_passing used = {0};
    bool in_results = false;
    DIE_FOREACH_CHILD(child, &site->frame)
    {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (is_result(&child) && !in_results) {
            in_results = true;
            used = (struct go_passing){0};
            next = ALIGN_UP(next, WORD);
        }
        uint64_t size = ctype_shape(image, ctype_of_die(&child)).size;
        struct go_passing with = {.alignment = 1, .integers = used.integers, .floats = used.floats};
        classify(image, ctype_of_die(&child), 0, &with);
        if (has_registers && size && !with.needs_stack && with.integers <= (is_x86 ? 9U : 16U) &&
            with.floats <= (is_x86 ? 15U : 16U)) {
            used = with;
            saved = in_results ? saved : ALIGN_UP(saved, with.alignment) + size;
            continue;
        }
        next = ALIGN_UP(next, with.alignment);
        *offset = child.addr == wanted->addr ? next : *offset;
        next += size;
    }
    return ALIGN_UP(next, WORD) + ALIGN_UP(saved, WORD);
}

/* DWARF omits a parameter that is named "_", so the sizes must add up to the runtime's own. */
static bool stack_slot(struct probe_image *image, struct probe_site *site, Dwarf_Die *wanted,
                       struct value_location *location)
{
    uint64_t offset = UINT64_MAX, size = lay_out(image, site, wanted, &offset);
    struct go_table table = go_table_of(image->elf);
    struct frame_address cfa = frame_address_on_entry(image->arch);
    if (site->kind == SITE_KERNEL_RETURN || offset == UINT64_MAX ||
        size != ALIGN_UP(go_table_argument_size(&table, site->frame_entry), WORD) ||
        (site->address != site->frame_entry && !frame_address_at(image, site->address, &cfa)))
        return false;
    offset += (uint64_t)cfa.offset + (image->arch == ARCH_AARCH64 ? WORD : 0);
    struct fetch_operand slot = {.fetch = register_fetch(image->arch, cfa.register_number),
                                 .offset = offset};
    *location =
        location_whole(image, (struct value_storage){.kind = PLACE_MEMORY, .operand = slot});
    return slot.fetch;
}

static uint64_t bits_of(struct value_location location)
{
    const struct location_piece *last = &location.pieces[location.count - 1];
    return last->first_bit + last->bits;
}

static struct value_location without_repeats(struct value_location location)
{
    size_t kept = 1;
    for (size_t i = 1; i < location.count; i++) {
        struct location_piece piece = location.pieces[i], last = location.pieces[kept - 1];
        const struct fetch_operand *a = &piece.place.operand, *b = &last.place.operand;
        piece.first_bit = last.first_bit + last.bits;
        if (!a->fetch || !b->fetch || !text_equals(a->fetch, b->fetch) || a->offset != b->offset)
            location.pieces[kept++] = piece;
    }
    location.count = kept;
    return location;
}

/* Where a function uses one word of a value, Go gives that word's places as the value's. */
static bool lists_one_word(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    if (!attribute_as_location(dwarf_attr(variable, DW_AT_location, &attribute)) ||
        attribute.form == DW_FORM_exprloc)
        return false;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0;)
        if (count && operations[count - 1].atom == DW_OP_piece)
            return false;
    return true;
}

struct value_location go_variable_location(struct probe_image *image, struct probe_site *site,
                                           Dwarf_Die *variable, struct value_location described)
{
    bool as_passed = site->begins_scope && !site->inlined &&
                     dwarf_tag(variable) == DW_TAG_formal_parameter && !is_result(variable);
    struct value_location location = described;
    if (as_passed && stack_slot(image, site, variable, &location))
        return location;
    struct ctype_shape shape = ctype_shape(image, ctype_of_die(variable));
    bool is_sound = shape.size <= WORD || !lists_one_word(variable);
    location = described;
    if (described.pieces->bits != UINT64_MAX) {
        if (!go_uses_registers(site) || bits_of(described) > shape.size * 8)
            location = without_repeats(described);
        /* Only padding at its end may be missing. */
        is_sound = ALIGN_UP(bits_of(location), 64) == ALIGN_UP(shape.size * 8, 64);
    }
    return is_sound ? location
                    : location_whole(image, (struct value_storage){.kind = PLACE_NONE,
                                                                   .why_not = WHY_OPTIMISED_OUT});
}

bool go_result(struct probe_image *image, struct probe_site *site, struct ctype *type,
               struct value_location *location)
{
    DIE_FOREACH_CHILD(child, &site->frame)
    {
        if (!is_result(&child))
            continue;
        struct text_layout layout;
        *type = ctype_of_die(&child);
        if (!go_uses_registers(site))
            return stack_slot(image, site, &child, location);
        *location =
            convention_two_words(image, register_fetch(image->arch, 0),
                                 register_fetch(image->arch, image->arch == ARCH_X86_64 ? 3 : 1));
        struct ctype_shape shape = ctype_shape(image, *type);
        if (shape.kind == CTYPE_FLOAT)
            *location = location_whole(
                image, (struct value_storage){.kind = PLACE_NONE, .why_not = WHY_FLOAT});
        return (shape.kind != CTYPE_RECORD && shape.kind != CTYPE_ARRAY) ||
               text_layout_of(image, *type, &layout);
    }
    return false;
}
