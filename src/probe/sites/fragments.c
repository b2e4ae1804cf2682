#include "probe/sites/fragments.h"

#include "probe/spec/function_name.h"

bool function_is_fragment(struct probe_image *image, const function_die_vec *functions, int index)
{
    struct function_die *function = &functions->items[index];
    Dwarf_Die *die = &function->die;
    uint64_t entry;
    if (function->parent < 0) {
        const struct symbol_entry *symbol = function_entry(image, functions, index, &entry)
                                                ? image_function_at(image, entry)
                                                : NULL;
        return symbol && symbol_name_is_fragment(symbol->name);
    }
    /* gcc puts the head's call of the rest at the function's own name. */
    return die_number(die, DW_AT_call_line, 0) == die_number(die, DW_AT_decl_line, 1) &&
           die_number(die, DW_AT_call_column, 0) == die_number(die, DW_AT_decl_column, 0) &&
           die_origin(die).addr == die_origin(&functions->items[function->parent].die).addr;
}
