#include "probe/fetch/variables.h"

#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/globals.h"
#include "probe/fetch/convention.h"
#include "probe/fetch/global_variables.h"
#include "probe/fetch/go_parameters.h"
#include "probe/sites/function_code.h"
#include "probe/sites/statements.h"
#include "probe/spec/function_name.h"

struct variable_collector {
    variable_vec *variables;
    uint64_t address;
    bool every_block;
};

static struct probe_variable *find_named(const variable_vec *variables, const char *name)
{
    VEC_FOREACH (variable, variables) {
        if (text_equals(variable->name, name))
            return variable;
    }
    return NULL;
}

struct probe_variable variable_of_die(Dwarf_Die *die, bool global)
{
    struct probe_variable variable = {
        .name = dwarf_diename(die), .type = ctype_of_die(die), .die = *die, .role = VARIABLE_LOCAL};
    if (global)
        variable.role = VARIABLE_GLOBAL;
    else if (dwarf_tag(die) == DW_TAG_formal_parameter)
        variable.role = VARIABLE_PARAMETER;
    return variable;
}

static void collect_own(struct variable_collector *collector, Dwarf_Die *scope, bool hides)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_GNU_formal_parameter_pack)
            collect_own(collector, &child, hides);
        if ((tag != DW_TAG_formal_parameter && tag != DW_TAG_variable) || !dwarf_diename(&child) ||
            dwarf_hasattr_integrate(&child, DW_AT_declaration))
            continue;
        struct probe_variable variable = variable_of_die(&child, false);
        struct probe_variable *outer = find_named(collector->variables, variable.name);
        if (!outer)
            VEC_PUSH(collector->variables, variable);
        else if (hides)
            *outer = variable;
    }
}

static void collect_block(struct variable_collector *collector, Dwarf_Die *scope, int depth)
{
    /* The abstract origin has the statics, and those that this copy lost. */
    Dwarf_Die origin = die_origin(scope);
    if (origin.addr != scope->addr)
        collect_own(collector, &origin, !collector->every_block);
    collect_own(collector, scope, true);
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        if (depth > DIE_MAX_DEPTH ||
            (tag != DW_TAG_lexical_block && tag != DW_TAG_try_block && tag != DW_TAG_catch_block))
            continue;
        if (collector->every_block || dwarf_haspc(&child, collector->address) > 0)
            collect_block(collector, &child, depth + 1);
    }
}

void variables_in_scope(struct probe_image *image, struct probe_site *site, variable_vec *variables)
{
    if (site->scope.addr) {
        collect_block(
            &(struct variable_collector){.variables = variables, .address = site->address},
            &site->scope, 0);
        return;
    }
    struct function_prototype prototype = {0};
    if (!site_frame(site) && site->address == site->frame_entry &&
        btf_prototype(image, site, &prototype))
        for (size_t i = 0; i < prototype.parameters.count; i++)
            if (prototype.parameters.items[i].name)
                VEC_PUSH(variables,
                         (struct probe_variable){.name = prototype.parameters.items[i].name,
                                                 .type = prototype.parameters.items[i].type,
                                                 .position = i});
    VEC_FREE(&prototype.parameters);
}

static bool is_variable(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_variable;
}

bool die_defines_variable(Dwarf_Die *die)
{
    return is_variable(die) &&
           (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value));
}

static void add_global(void *variables, Dwarf_Die *die)
{
    if (!is_variable(die) || !dwarf_diename(die))
        return;
    struct probe_variable *known = find_named(variables, dwarf_diename(die));
    if (!known)
        VEC_PUSH((variable_vec *)variables, variable_of_die(die, true));
    else if (known->role == VARIABLE_GLOBAL && die_defines_variable(die))
        *known = variable_of_die(die, true);
}

void variables_of_unit(struct probe_site *site, variable_vec *variables)
{
    if (!site_frame(site))
        return;
    /* After link-time optimisation, a function's code and its source's globals are in two units. */
    Dwarf_Die unit, origin = die_origin(site->scope.addr ? &site->scope : &site->frame);
    if (dwarf_diecu(&origin, &unit, NULL, NULL))
        globals_visit(&unit, add_global, variables);
}

static bool take_named(variable_vec *variables, const char *name, struct probe_variable *variable)
{
    const struct probe_variable *found = find_named(variables, name);
    if (found)
        *variable = *found;
    variables->count = 0;
    return found != NULL;
}

bool variable_find(struct probe_image *image, struct probe_site *site, const char *name,
                   struct probe_variable *variable)
{
    AUTO_VEC variable_vec variables = {0};
    variables_in_scope(image, site, &variables);
    if (take_named(&variables, name, variable)) {
        if (variable->role == VARIABLE_LOCAL && variable->die.cu != site->frame.cu)
            variable_seek_definition(image, variable);
        return true;
    }
    if (site->by_address && site->inlined)
        collect_block(
            &(struct variable_collector){.variables = &variables, .address = site->address},
            &site->frame, 0);
    if (take_named(&variables, name, variable) || global_variable_find(image, site, name, variable))
        return true;
    if (site->scope.addr)
        collect_block(&(struct variable_collector){.variables = &variables, .every_block = true},
                      &site->scope, 0);
    if (!take_named(&variables, name, variable))
        return false;
    /* Outside its block a stack slot may be another's. A location list speaks for itself. */
    if (die_lives_in_frame(&variable->die))
        variable->die = (Dwarf_Die){0};
    return true;
}

static void add_parameters(Dwarf_Die *scope, struct function_prototype *prototype,
                           const void *wanted, size_t *index)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            add_parameters(&child, prototype, wanted, index);
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (child.addr == wanted)
            *index = prototype->parameters.count;
        VEC_PUSH(&prototype->parameters, (struct ctype_member){.type = ctype_of_die(&child)});
    }
}

/* gcc renames a function whose parameters it changes. clang does not, but leaves exported ones
 * alone, and may pass anything for a parameter that is never used. */
static bool follows_convention(struct probe_site *site, Dwarf_Die *parameter)
{
    Dwarf_Die origin = die_origin(&site->frame);
    if (!site->symbol || symbol_name_suffix(site->symbol->name) || site->inlined ||
        !(die_is_c(&origin) || die_is_cxx(&origin)) ||
        die_number(&site->frame, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
        return false;
    return die_is_from_gcc(&site->frame) ||
           (dwarf_hasattr(parameter, DW_AT_location) &&
            (dwarf_hasattr_integrate(&site->frame, DW_AT_external) ||
             !die_is_optimised(&site->frame)));
}

static bool passed_location(struct probe_image *image, struct probe_site *site,
                            struct probe_variable variable, struct value_location *location)
{
    struct function_prototype prototype = {0};
    size_t index = variable.position;
    bool known, plain_records = true;
    if (variable.die.addr) {
        Dwarf_Die origin = die_origin(&site->frame);
        index = SIZE_MAX;
        prototype.result = ctype_of_die(&site->frame);
        add_parameters(&site->frame, &prototype, variable.die.addr, &index);
        known = index != SIZE_MAX && follows_convention(site, &variable.die);
        plain_records = die_is_c(&origin);
    } else {
        known = btf_prototype(image, site, &prototype);
    }
    known = known && convention_parameter(image, &prototype, index, plain_records, location);
    VEC_FREE(&prototype.parameters);
    return known;
}

static struct value_storage place_by_symbol(struct probe_image *image, struct probe_site *site,
                                            struct probe_variable variable)
{
    const char *name = variable.die.addr ? die_linkage_name(&variable.die) : NULL;
    name = name ? name : variable.name;
    /* A symbol of a static variable's name is another file's. */
    if (variable.die.addr && !dwarf_hasattr_integrate(&variable.die, DW_AT_external))
        return (struct value_storage){.kind = PLACE_NONE, .why_not = WHY_OPTIMISED_OUT};
    const struct symbol_entry *symbol = variable.symbol;
    if (variable.die.addr) {
        symbol = image_symbol_named(image, name);
        /* Linking makes a hidden variable local, but so is a namesake in another file. */
        if (symbol && !symbol->global &&
            (elf_got_slot(image->elf, name) || !symbol_table_is_unique(&image->symbols, symbol)))
            symbol = NULL;
    }
    if (variable.is_per_cpu || (symbol && symbol->kind == SYMBOL_PER_THREAD))
        return (struct value_storage){.kind = PLACE_NONE, .why_not = WHY_PER_THREAD};
    if (symbol)
        return (struct value_storage){
            .kind = PLACE_MEMORY,
            .operand = {.fetch = NULL, .offset = symbol->address, .in_image = true}};
    /* A module may use the kernel's variables, and a program a library's. */
    if (image->kind != IMAGE_USER && image->running && !image_kernel_lists_variables(image))
        return (struct value_storage){.kind = PLACE_NONE,
                                      .why_not = "out of reach: " HINT_KALLSYMS_ALL};
    if (image->kind == IMAGE_MODULE)
        return (struct value_storage){.kind = PLACE_MEMORY,
                                      .operand = {.fetch = name, .is_symbol = true}};
    uint64_t slot = image->kind == IMAGE_USER ? elf_got_slot(image->elf, name) : 0;
    const char *why_not = "optimized out, or defined in another file";
    const char *fetch =
        slot ? operand_load(image, site,
                            (struct fetch_operand){.fetch = NULL, .offset = slot, .in_image = true},
                            false, &why_not)
             : NULL;
    return (struct value_storage){
        .kind = fetch ? PLACE_MEMORY : PLACE_NONE, .operand = {.fetch = fetch}, .why_not = why_not};
}

static bool is_lost(struct value_location location, uint64_t size)
{
    const struct location_piece *last = &location.pieces[location.count - 1];
    if (last->bits != UINT64_MAX && last->first_bit + last->bits < size * 8)
        return true;
    for (size_t i = 0; i < location.count; i++)
        if (location.pieces[i].place.kind == PLACE_NONE &&
            !text_equals(location.pieces[i].place.why_not, WHY_FLOAT))
            return true;
    return false;
}

struct value_location variable_location(struct probe_image *image, struct probe_site *site,
                                        const struct probe_variable *variable)
{
    Dwarf_Die die = variable->die;
    if (variable->role == VARIABLE_GLOBAL && !(die.addr && die_defines_variable(&die)))
        return location_whole(image, place_by_symbol(image, site, *variable));
    if (variable->role != VARIABLE_GLOBAL && site->kind != SITE_PLAIN)
        return location_whole(image,
                              (struct value_storage){.kind = PLACE_NONE,
                                                     .why_not = "gone when the function returns"});

    bool at_entry = site->address == site->frame_entry;
    bool before_prologue =
        at_entry || (site->by_address && site_frame(site) && die.addr && die_lives_in_frame(&die) &&
                     site->address < prologue_end(site));
    const char *why_not = variable->role == VARIABLE_LOCAL
                              ? "out of scope"
                              : "passed in a way that BTF does not tell";
    struct value_location location =
        die.addr
            ? location_of_die(image, site, &die, before_prologue)
            : location_whole(image, (struct value_storage){.kind = PLACE_NONE, .why_not = why_not});
    if (die.addr && variable->role != VARIABLE_GLOBAL && die_language(&die) == DW_LANG_Go)
        return go_variable_location(image, site, &die, location);
    struct value_location passed;
    if (at_entry && variable->role == VARIABLE_PARAMETER &&
        is_lost(location, ctype_shape(image, variable->type).size) &&
        passed_location(image, site, *variable, &passed))
        return passed;
    return location;
}

bool site_result_type(struct probe_image *image, struct probe_site *site, struct ctype *type)
{
    struct function_prototype prototype = {0};
    /* An assembler describes a function and not its result. */
    bool described = site_frame(site) && die_language(&site->frame) != DW_LANG_Mips_Assembler &&
                     (dwarf_hasattr_integrate(&site->frame, DW_AT_type) || die_is_c(&site->frame) ||
                      die_is_cxx(&site->frame));
    if (described)
        prototype.result = ctype_of_die(&site->frame);
    described = described || btf_prototype(image, site, &prototype);
    *type = prototype.result;
    VEC_FREE(&prototype.parameters);
    return described;
}

static bool is_described_at(Dwarf_Die *variable, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    return dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, &attribute), address,
                                  &operations, &count, 1) > 0;
}

/* Whether more can be read at `body` than at the entry, and no parameter less. */
static bool gains_from_prologue(struct probe_site *site, uint64_t body)
{
    bool any = false;
    DIE_FOREACH_CHILD(child, &site->frame)
    {
        int tag = dwarf_tag(&child);
        if (tag != DW_TAG_formal_parameter && tag != DW_TAG_variable)
            continue;
        if (die_lives_in_frame(&child)) {
            any = true;
        } else if (tag == DW_TAG_formal_parameter && !die_is_from_gcc(&site->frame)) {
            bool before = is_described_at(&child, site->frame_entry),
                 after = is_described_at(&child, body);
            if (before && !after)
                return false;
            any |= after && !before;
        }
    }
    return any;
}

void site_skip_prologue(struct probe_image *image, struct probe_site *site)
{
    if (site->kind != SITE_PLAIN || site->address != site->frame_entry || site->inlined ||
        !site_frame(site) || die_is_optimised(&site->frame))
        return;
    uint64_t body = prologue_end(site);
    if (!gains_from_prologue(site, body))
        return;
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, site);
    if (!function_code_loops_to(&code, body))
        site->address = body;
}
