/* Runs a DWARF expression on operands in place of numbers. What a fetch cannot express, such as the
 * sum of two registers, makes that piece unavailable. */
#include "probe/fetch/location.h"

#include "arch/registers.h"
#include "probe/dwarf/dies.h"

enum {
    STACK_SIZE = 16
};

struct location_machine {
    struct probe_image *image;
    struct probe_site *site;
    Dwarf_Attribute *attribute;
    bool before_prologue;
    bool whole_life; /* the expression is not from a list */
    struct fetch_operand stack[STACK_SIZE];
    size_t depth;
    struct value_storage
        place; /* of the piece so far; PLACE_MEMORY until an operation says otherwise */
};

static void give_up(struct location_machine *machine, const char *why_not)
{
    if (machine->place.kind != PLACE_NONE)
        machine->place = (struct value_storage){.kind = PLACE_NONE, .why_not = why_not};
}

static void push(struct location_machine *machine, struct fetch_operand operand)
{
    if (machine->depth == STACK_SIZE)
        give_up(machine, WHY_COMPUTED);
    else
        machine->stack[machine->depth++] = operand;
}

static struct fetch_operand pop(struct location_machine *machine)
{
    if (!machine->depth)
        give_up(machine, WHY_OPTIMISED_OUT);
    return machine->depth ? machine->stack[--machine->depth] : (struct fetch_operand){0};
}

static void push_register(struct location_machine *machine, uint64_t number, uint64_t offset)
{
    const char *fetch = register_fetch(machine->image->arch, number);
    if (!fetch)
        give_up(machine, WHY_FLOAT);
    push(machine, (struct fetch_operand){.fetch = fetch, .offset = offset});
}

static bool names_register(const Dwarf_Op *operation, uint64_t *number)
{
    bool small = operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31;
    *number = small ? (uint64_t)operation->atom - DW_OP_reg0 : operation->number;
    return small || operation->atom == DW_OP_regx || operation->atom == DW_OP_regval_type ||
           operation->atom == DW_OP_GNU_regval_type;
}

static bool offsets_register(const Dwarf_Op *operation, uint64_t *number, uint64_t *offset)
{
    bool small = operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31;
    *number = small ? (uint64_t)operation->atom - DW_OP_breg0 : operation->number;
    *offset = small ? operation->number : operation->number2;
    return small || operation->atom == DW_OP_bregx;
}

static void push_cfa(struct location_machine *machine, uint64_t offset)
{
    struct frame_address cfa = frame_address_on_entry(machine->image->arch);
    if (machine->site->address != machine->site->frame_entry &&
        !frame_address_at(machine->image, machine->site->address, &cfa))
        give_up(machine, "in a stack frame that the unwind tables do not locate here");
    if (machine->before_prologue && machine->whole_life && (int64_t)offset < 0)
        give_up(machine, WHY_NOT_STORED);
    push_register(machine, cfa.register_number, (uint64_t)cfa.offset + offset);
}

static void push_frame_base(struct location_machine *machine, uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *base;
    size_t count;
    uint64_t number, more = 0;
    if (!attribute_as_location(
            dwarf_attr(site_frame(machine->site), DW_AT_frame_base, &attribute)) ||
        dwarf_getlocation_addr(&attribute, machine->site->address, &base, &count, 1) != 1 ||
        count != 1)
        give_up(machine, WHY_COMPUTED);
    else if (base->atom == DW_OP_call_frame_cfa)
        push_cfa(machine, offset);
    else if (machine->before_prologue)
        give_up(machine, WHY_NOT_STORED);
    else if (names_register(base, &number) || offsets_register(base, &number, &more))
        push_register(machine, number, offset + more);
    else
        give_up(machine, WHY_COMPUTED);
}

/* A register's value on entry is at hand only while no instruction has run. */
static void push_entry_value(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    Dwarf_Op *operations;
    size_t count;
    uint64_t number;
    if (machine->site->address == machine->site->frame_entry &&
        dwarf_getlocation_attr(machine->attribute, operation, &inner) == 0 &&
        dwarf_getlocation(&inner, &operations, &count) == 0 && count == 1 &&
        names_register(operations, &number))
        push_register(machine, number, 0);
    else
        give_up(machine, WHY_OPTIMISED_OUT);
}

static void push_indexed(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute slot;
    Dwarf_Addr address;
    if (dwarf_getlocation_attr(machine->attribute, operation, &slot) == 0 &&
        dwarf_formaddr(&slot, &address) == 0)
        push(machine, (struct fetch_operand){.fetch = NULL, .offset = address, .in_image = true});
    else
        give_up(machine, WHY_OPTIMISED_OUT);
}

static struct fetch_operand pop_whole(struct location_machine *machine)
{
    struct fetch_operand operand = pop(machine);
    if (operand.width)
        give_up(machine, WHY_COMPUTED);
    return operand;
}

/* Keeps `width` bits from `shift` on, which the kernel can do with a bit-field. */
static void narrow(struct location_machine *machine, uint64_t shift, uint64_t width)
{
    struct fetch_operand operand = pop(machine);
    uint64_t known = operand.width ? operand.width : 64;
    if (!operand.fetch || operand.offset || shift >= known || !width) {
        give_up(machine, WHY_COMPUTED);
        return;
    }
    operand.shift += (uint8_t)shift;
    operand.width = (uint8_t)MIN(known - shift, width);
    push(machine, operand);
}

static void convert(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die type;
    if (!operation->number)
        return; /* to the generic type */
    if (dwarf_getlocation_die(machine->attribute, operation, &type) == 0 &&
        die_number(&type, DW_AT_encoding, DW_ATE_float) != DW_ATE_float)
        narrow(machine, 0, die_number(&type, DW_AT_byte_size, 0) * 8);
    else
        give_up(machine, WHY_COMPUTED);
}

static void load(struct location_machine *machine)
{
    const char *why_not = NULL;
    const char *fetch =
        operand_load(machine->image, machine->site, pop_whole(machine), false, &why_not);
    if (!fetch)
        give_up(machine, why_not);
    push(machine, (struct fetch_operand){.fetch = fetch});
}

static bool is_number(struct fetch_operand operand)
{
    return !operand.fetch && !operand.in_image;
}

static void combine(struct location_machine *machine, uint8_t atom)
{
    struct fetch_operand right = pop_whole(machine);
    if (is_number(right) && (atom == DW_OP_shr || atom == DW_OP_shra)) {
        narrow(machine, right.offset, 64);
        return;
    }
    if (is_number(right) && atom == DW_OP_and && !(right.offset & (right.offset + 1))) {
        narrow(machine, 0, (uint64_t)__builtin_popcountll(right.offset));
        return;
    }
    struct fetch_operand left = pop_whole(machine);
    if (atom == DW_OP_plus && is_number(left)) {
        right.offset += left.offset;
        push(machine, right);
        return;
    }
    if (is_number(right) && (atom == DW_OP_plus || atom == DW_OP_minus))
        left.offset += atom == DW_OP_plus ? right.offset : -right.offset;
    else if (is_number(right) && is_number(left) && atom == DW_OP_shl && right.offset < 64)
        left.offset <<= right.offset;
    else
        give_up(machine, WHY_COMPUTED);
    push(machine, left);
}

static void set_implicit(struct location_machine *machine, const Dwarf_Op *operation)
{
    struct value_storage place = {.kind = PLACE_POINTS, .operand = {.offset = operation->number2}};
    Dwarf_Block block;
    if (operation->atom == DW_OP_implicit_value) {
        if (dwarf_getlocation_implicit_value(machine->attribute, operation, &block) == 0)
            machine->place = (struct value_storage){
                .kind = PLACE_BYTES, .bytes = block.data, .size = block.length};
    } else if (dwarf_getlocation_die(machine->attribute, operation, &place.pointee) == 0) {
        machine->place = place;
    }
}

static bool step_on_register(struct location_machine *machine, const Dwarf_Op *operation)
{
    const struct register_roles *roles = register_roles(machine->image->arch);
    uint64_t number, offset;
    if (names_register(operation, &number)) {
        push_register(machine, number, 0);
        if (operation->atom <= DW_OP_regx && machine->place.kind != PLACE_NONE)
            machine->place.kind = PLACE_VALUE;
        return true;
    }
    if (!offsets_register(operation, &number, &offset))
        return false;
    if (machine->before_prologue && machine->whole_life &&
        (number == roles->sp || number == roles->fp))
        give_up(machine, WHY_NOT_STORED);
    push_register(machine, number, offset);
    return true;
}

static void step(struct location_machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    if (step_on_register(machine, operation))
        return;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(machine, (struct fetch_operand){.offset = (uint64_t)atom - DW_OP_lit0});
        break;
    case DW_OP_const1u ... DW_OP_consts:
    case DW_OP_addr:
        push(machine, (struct fetch_operand){.fetch = NULL,
                                             .offset = operation->number,
                                             .in_image = atom == DW_OP_addr});
        break;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        push_indexed(machine, operation);
        break;
    case DW_OP_fbreg:
        push_frame_base(machine, operation->number);
        break;
    case DW_OP_call_frame_cfa:
        push_cfa(machine, 0);
        break;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        push_entry_value(machine, operation);
        break;
    case DW_OP_deref:
        load(machine);
        break;
    case DW_OP_deref_size:
        load(machine);
        narrow(machine, 0, operation->number * 8);
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        convert(machine, operation);
        break;
    case DW_OP_plus_uconst:
        push(machine, (struct fetch_operand){.offset = operation->number});
        combine(machine, DW_OP_plus);
        break;
    case DW_OP_plus:
    case DW_OP_minus:
    case DW_OP_shl:
    case DW_OP_shr:
    case DW_OP_shra:
    case DW_OP_and:
        combine(machine, atom);
        break;
    case DW_OP_stack_value:
        machine->place.kind = PLACE_VALUE;
        break;
    case DW_OP_implicit_value:
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
        set_implicit(machine, operation);
        break;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        give_up(machine, "thread-local, and the kernel cannot fetch the thread pointer");
        break;
    case DW_OP_GNU_parameter_ref:
    case DW_OP_GNU_uninit:
        give_up(machine, WHY_OPTIMISED_OUT);
        break;
    case DW_OP_nop:
        break;
    default:
        give_up(machine, WHY_COMPUTED);
    }
}

static struct value_storage finish_piece(struct location_machine *machine)
{
    if (machine->place.kind == PLACE_MEMORY || machine->place.kind == PLACE_VALUE) {
        struct fetch_operand top =
            machine->place.kind == PLACE_VALUE ? pop(machine) : pop_whole(machine);
        machine->place.operand = top;
        /* A linker leaves this address to a variable that it discarded. */
        if (top.in_image && (!top.offset || top.offset == UINT64_MAX) &&
            machine->image->kind == IMAGE_USER)
            give_up(machine, WHY_OPTIMISED_OUT);
    }
    struct value_storage place = machine->place;
    machine->depth = 0;
    machine->place = (struct value_storage){.kind = PLACE_MEMORY};
    return place;
}

static struct value_location run(struct location_machine *machine, const Dwarf_Op *operations,
                                 size_t count)
{
    struct value_location location = {
        ARENA_ARRAY(&machine->image->arena, struct location_piece, count + 1)};
    uint64_t next_bit = 0;
    machine->place = (struct value_storage){.kind = PLACE_MEMORY};
    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        bool in_bits = operation->atom == DW_OP_bit_piece;
        if (in_bits || operation->atom == DW_OP_piece) {
            uint64_t bits = operation->number * (in_bits ? 1 : 8);
            location.pieces[location.count++] =
                (struct location_piece){.first_bit = next_bit,
                                        .bits = bits,
                                        .shift = in_bits ? operation->number2 : 0,
                                        .place = finish_piece(machine)};
            next_bit += bits;
        } else if (machine->place.kind != PLACE_NONE) {
            step(machine, operation);
        }
    }
    if (!location.count)
        location.pieces[location.count++] = (struct location_piece){
            .first_bit = 0, .bits = UINT64_MAX, .shift = 0, .place = finish_piece(machine)};
    return location;
}

struct value_location location_whole(struct probe_image *image, struct value_storage place)
{
    struct location_piece piece = {.first_bit = 0, .bits = UINT64_MAX, .shift = 0, .place = place};
    return (struct value_location){arena_copy(&image->arena, &piece, sizeof piece), 1};
}

static struct value_storage constant_place(Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number;
    const char *text = dwarf_formstring(attribute);
    if (text)
        return (struct value_storage){
            .kind = PLACE_BYTES, .bytes = (const uint8_t *)text, .size = strlen(text) + 1};
    if (dwarf_formblock(attribute, &block) == 0)
        return (struct value_storage){
            .kind = PLACE_BYTES, .bytes = block.data, .size = block.length};
    if (dwarf_formudata(attribute, &number) == 0)
        return (struct value_storage){.kind = PLACE_VALUE, .operand = {.offset = number}};
    return (struct value_storage){.kind = PLACE_NONE, .why_not = WHY_OPTIMISED_OUT};
}

/* Where a call begins, an empty range holds a parameter's value from before the first statement. */
static bool expression_at(struct location_machine *machine, bool as_passed, Dwarf_Op **operations,
                          size_t *count)
{
    Dwarf_Addr base, start, end, address = machine->site->address;
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(machine->attribute, at, &base, &start, &end,
                                                    operations, count)) > 0;) {
        machine->whole_life = start == 0 && end == UINT64_MAX;
        if (start <= address && (address < end || (as_passed && start == end && end == address)))
            return true;
    }
    return false;
}

struct value_location location_of_die(struct probe_image *image, struct probe_site *site,
                                      Dwarf_Die *die, bool before_prologue)
{
    Dwarf_Attribute attribute;
    struct location_machine machine = {
        .image = image, .site = site, .attribute = &attribute, .before_prologue = before_prologue};
    Dwarf_Op *operations;
    size_t count;
    bool as_passed = site->begins_scope && dwarf_tag(die) == DW_TAG_formal_parameter;
    if (dwarf_attr(die, DW_AT_const_value, &attribute))
        return location_whole(image, constant_place(&attribute));
    if (attribute_as_location(dwarf_attr_integrate(die, DW_AT_location, &attribute))) {
        if (expression_at(&machine, as_passed, &operations, &count))
            return run(&machine, operations, count);
    } else if (dwarf_attr_integrate(die, DW_AT_const_value, &attribute)) {
        return location_whole(image, constant_place(&attribute));
    }
    return location_whole(image,
                          (struct value_storage){.kind = PLACE_NONE, .why_not = WHY_OPTIMISED_OUT});
}

bool die_lives_in_frame(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    uint64_t number, offset;
    return dwarf_getlocation(dwarf_attr(die, DW_AT_location, &attribute), &operations, &count) ==
               0 &&
           count &&
           (operations->atom == DW_OP_fbreg || offsets_register(operations, &number, &offset));
}
