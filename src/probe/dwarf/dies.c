#include "probe/dwarf/dies.h"

#include "arch/instruction.h"
#include "base/text.h"
#include "probe/spec/function_name.h"

uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? otherwise : value;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *result)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), result) != NULL;
}

/* Go writes expressions as blocks, which libdw refuses from DWARF 4 on. A short one is the same
 * bytes in either form. */
Dwarf_Attribute *attribute_as_location(Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    if (attribute && attribute->form == DW_FORM_block1 && !dwarf_formblock(attribute, &block) &&
        block.length < 0x80)
        attribute->form = DW_FORM_exprloc;
    return attribute;
}

const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_linkage_name);
    return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}

/* Not by die_string(), which would make libdw look for the split unit. */
const char *die_dwo_name(Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
}

static Dwarf_Die line_unit_of(Dwarf_CU *cu)
{
    uint8_t type = 0;
    Dwarf_Die unit = {0}, skeleton = {0};
    dwarf_cu_info(cu, NULL, &type, &unit, NULL, NULL, NULL, NULL);
    if (type == DW_UT_split_compile)
        dwarf_cu_info(cu, NULL, NULL, NULL, &skeleton, NULL, NULL, NULL);
    return skeleton.addr ? skeleton : unit;
}

Dwarf_Die die_line_unit(Dwarf_Die *die)
{
    return line_unit_of(die->cu);
}

/* dwarf_decl_file() takes DWARF 5's file 0 for none, and fails in split units. */
const char *die_file(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die holder = *die;
    for (int i = 0; i < DIE_MAX_DEPTH && name == DW_AT_decl_file &&
                    !dwarf_hasattr_integrate(&holder, name) &&
                    die_reference(&holder, AT_ZIG_PARENT, &holder);)
        i++;
    if (dwarf_formudata(dwarf_attr_integrate(&holder, name, &attribute), &index))
        return NULL;
    Dwarf_Die unit = line_unit_of(attribute.cu);
    Dwarf_Files *files;
    return dwarf_getsrcfiles(&unit, &files, NULL) ? NULL : dwarf_filesrc(files, index, NULL, NULL);
}

static Dwarf_Die follow(Dwarf_Die die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    for (int i = 0;
         i < DIE_MAX_DEPTH && dwarf_formref_die(dwarf_attr(&die, name, &attribute), &next); i++)
        die = next;
    return die;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    return follow(*die, DW_AT_abstract_origin);
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
    return follow(die_origin(die), DW_AT_specification);
}

const char *die_qualified_name(Dwarf_Die *die, struct arena *arena)
{
    const char *name = dwarf_diename(die);
    Dwarf_Die declaration = die_declaration(die), scope;
    if (!name || die_is_c(&declaration) || !dwarf_diecu(&declaration, &scope, NULL, NULL))
        return name;

    AUTO(out_deinit) struct out path = {0};
    for (int depth = 0; depth < DIE_MAX_DEPTH; depth++) {
        Dwarf_Die holder = {0};
        DIE_FOREACH_CHILD(child, &scope)
        {
            if (child.addr > declaration.addr)
                break;
            holder = child;
        }
        if (!holder.addr || holder.addr == declaration.addr)
            break;
        scope = holder;
        const char *part = dwarf_diename(&scope);
        if (part || dwarf_tag(&scope) == DW_TAG_namespace)
            out_printf(&path, "%s::", part ? part : "(anonymous namespace)");
    }
    return arena_printf(arena, "%s%s", out_peek(&path), name);
}

uint64_t die_language(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return dwarf_diecu(die, &unit, NULL, NULL) ? die_number(&unit, DW_AT_language, 0) : 0;
}

bool die_is_c(Dwarf_Die *die)
{
    enum {
        LANG_C17 = 0x2c
    };
    uint64_t language = die_language(die);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == LANG_C17;
}

bool die_is_cxx(Dwarf_Die *die)
{
    uint64_t language = die_language(die);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static const char *producer_of(Dwarf_Die *die)
{
    Dwarf_Die unit;
    const char *producer =
        dwarf_diecu(die, &unit, NULL, NULL) ? die_string(&unit, DW_AT_producer) : NULL;
    return producer ? producer : "";
}

bool die_is_from_gcc(Dwarf_Die *die)
{
    return text_after(producer_of(die), "GNU ") != NULL;
}

bool die_may_have_new_signature(Dwarf_Die *function)
{
    const char *version = strstr(producer_of(function), "clang version ");
    /* LLVM marks such a function since its version 15. */
    if (version && strtoul(version + strlen("clang version "), NULL, 10) < 15)
        return die_is_optimised(function);
    return die_number(function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_nocall;
}

bool die_has_statement_marks(Dwarf_Die *die)
{
    bool optimised = false;
    for (const char *flag = producer_of(die); (flag = strstr(flag, " -O")); flag++)
        optimised = flag[3] != '0';
    return optimised && die_is_from_gcc(die);
}

bool die_is_optimised(Dwarf_Die *function)
{
    /* clang describes a function's calls only when it optimises. */
    return die_is_from_gcc(function) ? die_has_statement_marks(function)
                                     : dwarf_hasattr(function, DW_AT_call_all_calls) ||
                                           dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
}

bool die_touches(Dwarf_Die *die, uint64_t address)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start == address || (start < address && address < end))
            return true;
    return false;
}

struct function_walk {
    function_die_vec *functions;
    bool types_hold_code;
};

static bool has_addresses(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ||
           dwarf_hasattr(die, DW_AT_entry_pc);
}

static void walk_children(struct function_walk *walk, Dwarf_Die *scope, int caller, int depth)
{
    function_die_vec *functions = walk->functions;
    if (depth > DIE_MAX_DEPTH)
        return;
    DIE_FOREACH_CHILD(child, scope)
    {
        int index = (int)functions->count;
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
            if (dwarf_hasattr(&child, DW_AT_declaration))
                break;
            VEC_PUSH(functions, (struct function_die){.die = child,
                                                      .parent = -1,
                                                      .frame = index,
                                                      .has_code = has_addresses(&child)});
            walk_children(walk, &child, index, depth + 1);
            break;
        case DW_TAG_inlined_subroutine:
            if (caller < 0 || !functions->items[caller].has_code)
                break;
            VEC_PUSH(functions, (struct function_die){.die = child,
                                                      .parent = caller,
                                                      .frame = functions->items[caller].frame,
                                                      .has_code = true});
            walk_children(walk, &child, index, depth + 1);
            break;
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
            if (walk->types_hold_code)
                walk_children(walk, &child, -1, depth + 1);
            break;
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
            walk_children(walk, &child, caller, depth + 1);
            break;
        default:
            break;
        }
    }
}

void unit_functions(Dwarf_Die *unit, function_die_vec *functions)
{
    functions->count = 0;
    walk_children(&(struct function_walk){functions, !die_is_c(unit)}, unit, -1, 0);
}

static bool own_entry(struct probe_image *image, Dwarf_Die *die, uint64_t *entry)
{
    if (!dwarf_hasattr(die, DW_AT_ranges))
        return dwarf_lowpc(die, entry) == 0 && image_is_code(image, *entry);
    Dwarf_Addr base, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, entry, &end)) > 0;) {
        const struct symbol_entry *symbol = image_function_at(image, *entry);
        if (image_is_code(image, *entry) && !(symbol && symbol_name_is_cold(symbol->name)))
            return true;
    }
    return false;
}

uint64_t skip_padding(const struct probe_image *image, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end;) {
        struct cursor code = image_bytes(image, at);
        if (!cursor_left(&code))
            break;
        struct instruction instruction =
            instruction_decode(image->arch, code.at, cursor_left(&code), at);
        if (instruction.kind != INSTRUCTION_NOP)
            return at;
        at += instruction.length;
    }
    return start;
}

bool function_entry(struct probe_image *image, const function_die_vec *functions, int index,
                    uint64_t *entry)
{
    struct function_die *function = &functions->items[index];
    Dwarf_Die *frame = &functions->items[function->frame].die;
    Dwarf_Addr base, start, end;
    if (function->parent < 0)
        return function->has_code && own_entry(image, frame, entry);
    if (dwarf_ranges(frame, 0, &base, &start, &end) <= 0 || !image_is_code(image, start))
        return false;

    if (dwarf_hasattr(&function->die, DW_AT_entry_pc) &&
        dwarf_entrypc(&function->die, entry) == 0 && dwarf_haspc(frame, *entry) > 0)
        return true;
    if (dwarf_ranges(&function->die, 0, &base, &start, &end) <= 0)
        return false;
    *entry = skip_padding(image, start, end);
    return dwarf_haspc(frame, *entry) > 0;
}

int function_holding(const function_die_vec *functions, uint64_t address)
{
    int holder = -1;
    for (int i = 0; i < (int)functions->count; i++) {
        struct function_die *function = &functions->items[i];
        if (function->has_code && function->parent == holder &&
            dwarf_haspc(&function->die, address) > 0)
            holder = i;
    }
    return holder;
}
