#include "probe/sites/inlined_copies.h"

#include "probe/sites/function_code.h"
#include "probe/sites/source.h"
#include "probe/sites/statements.h"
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

static bool enters_another(struct probe_image *image, const function_die_vec *functions,
                           struct probe_site *site, uint64_t address)
{
    const void *origin = die_origin(&site->scope).addr;
    for (int i = 0; i < (int)functions->count; i++) {
        struct function_die *function = &functions->items[i];
        uint64_t entry;
        if (functions->items[function->frame].die.addr == site->frame.addr &&
            die_origin(&function->die).addr == origin &&
            function_entry(image, functions, i, &entry) && entry == address)
            return true;
    }
    return false;
}

/* Each copy begins with a statement at the function's name. */
static void marked_entries(struct probe_image *image, const function_die_vec *functions,
                           struct probe_site *site, u64_vec *entries)
{
    AUTO_VEC statement_row_vec rows = {0};
    statement_rows_of(&site->scope, &rows);
    uint64_t line = die_number(&site->scope, DW_AT_decl_line, 0);
    uint64_t column = die_number(&site->scope, DW_AT_decl_column, 0);
    const char *file = die_file(&site->scope, DW_AT_decl_file);
    const struct statement_row *previous = NULL;
    VEC_PUSH(entries, site->address);
    VEC_FOREACH (row, &rows) {
        bool at_name = row->line == line && row->column == column;
        /* In a function that a macro made, every statement is at the name. */
        if (at_name && previous && previous + 1 == row && previous->address == site->address) {
            entries->count = 1;
            return;
        }
        previous = at_name ? row : NULL;
        if (at_name && source_paths_equal(row->file, file) &&
            die_touches(&site->scope, row->address) &&
            !enters_another(image, functions, site, row->address))
            VEC_PUSH(entries, row->address);
    }
}

static int compare_marks(const void *a, const void *b)
{
    return COMPARE(((const struct flow_mark *)a)->address, ((const struct flow_mark *)b)->address);
}

/* Without such marks, the entries are the ranges that can be the first to run. */
static void first_ranges(struct probe_image *image, struct probe_site *site, u64_vec *entries)
{
    AUTO_VEC flow_mark_vec marks = {0};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&site->scope, at, &base, &start, &end)) > 0;)
        if (start < end)
            VEC_PUSH(&marks, (struct flow_mark){skip_padding(image, start, end), MARK_CANDIDATE});
    if (marks.count < 2 || dwarf_hasattr(&site->scope, DW_AT_entry_pc)) {
        VEC_PUSH(entries, site->address);
        return;
    }
    VEC_SORT(&marks, compare_marks);
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, site);
    function_code_find_first(&code, &marks);
    VEC_FOREACH (mark, &marks) {
        if (mark->first)
            VEC_PUSH(entries, mark->address);
    }
}

void inlined_entries(struct probe_image *image, const function_die_vec *functions,
                     struct probe_site *site, u64_vec *entries)
{
    if (!dwarf_hasattr(&site->scope, DW_AT_ranges))
        VEC_PUSH(entries, site->address);
    else if (die_has_statement_marks(&site->frame))
        marked_entries(image, functions, site, entries);
    else
        first_ranges(image, site, entries);
}
