#include "probe/listing/listing.h"

#include "arch/instruction.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/units.h"
#include "probe/sites/placement.h"
#include "probe/sites/source.h"
#include "probe/sites/statements.h"
#include "probe/spec/function_name.h"
#include "tracepoint/companions.h"

#include <inttypes.h>

enum {
    PATCH_SPACE = 32 /* debug information may begin a function after its no-ops */
};

/* The image of the probes being listed. Those of one file mostly follow each other. */
struct probe_lister {
    struct probe_options options;
    const char *key;
    struct probe_image *image;
    struct arena arena;
};

static void lister_deinit(struct probe_lister *lister)
{
    if (lister->image)
        image_close(lister->image);
    arena_deinit(&lister->arena);
}

static struct probe_image *image_for(struct probe_lister *lister, const char *path,
                                     const char *module)
{
    const char *key = path ? path : module;
    key = key ? key : "";
    if (lister->key && text_equals(lister->key, key))
        return lister->image;
    if (lister->image)
        image_close(STEAL(lister->image));
    lister->key = key;
    lister->options.exec = path;
    lister->options.module = module;
    if (!path || !text_after(path, "/proc/self/"))
        error_free(image_open(&lister->options, &lister->image));
    return lister->image;
}

static bool kernel_address(struct probe_lister *lister, const char *place, const char **module,
                           uint64_t *address)
{
    char *offset = arena_strdup(&lister->arena, place);
    *module = strchr(offset, ':') ? strsep(&offset, ":") : NULL;
    const char *name = strsep(&offset, "+");
    struct probe_image *image = image_for(lister, NULL, *module);
    const struct symbol_entry *symbol = image ? image_symbol_named(image, name) : NULL;
    *address = 0;
    if (!symbol || (offset && !parse_u64(offset, address)))
        return false;
    *address += symbol->address;
    return true;
}

static bool is_named_after(const char *event, const char *function, struct arena *arena)
{
    const char *rest =
        function ? text_after(event, tracefs_legal_name(function, "", EVENT_NAME_MAX, arena))
                 : NULL;
    return rest && (!*rest || (*rest == '_' && strchr("L_0123456789", rest[1])));
}

static const char *name_of(Dwarf_Die *function, struct arena *arena)
{
    const char *linkage = die_linkage_name(function);
    return linkage && symbol_name_is_mangled(linkage) ? function_name_of(linkage, arena).name
                                                      : die_qualified_name(function, arena);
}

/* Several functions may meet at an address. The event's name tells which was meant. */
static int choose_function(struct probe_image *image, const function_die_vec *functions,
                           uint64_t address, const char *event)
{
    int holder = function_holding(functions, address);
    if (holder < 0)
        return -1;
    int frame = functions->items[holder].frame, chosen = holder;
    for (int i = (int)functions->count; i-- > frame;) {
        struct function_die *function = &functions->items[i];
        uint64_t entry;
        if (function->frame != frame || !function_entry(image, functions, i, &entry) ||
            (entry != address && dwarf_haspc(&function->die, address) <= 0))
            continue;
        if (is_named_after(event, name_of(&function->die, &image->arena), &image->arena))
            return i;
        if (entry == address)
            chosen = function->parent < 0 ? i : function->parent;
    }
    return chosen;
}

/* The line of the function that starts at the address, or 0. */
static unsigned line_starting(const function_die_vec *functions, int index, uint64_t address,
                              const char *event)
{
    Dwarf_Die *die = &functions->items[index].die;
    const char *file = die_file(die, DW_AT_decl_file), *mark = strstr(event, "_L");
    unsigned declared = (unsigned)die_number(die, DW_AT_decl_line, 0), line = 0;
    unsigned named = mark ? declared + (unsigned)strtoul(mark + 2, NULL, 10) : 0;
    AUTO_VEC statement_row_vec rows = {0};
    statement_rows_of(die, &rows);
    VEC_FOREACH (row, &rows) {
        if (row->address == address && row->line >= declared && (!line || line != named) &&
            source_paths_equal(row->file, file))
            line = row->line;
    }
    VEC_FOREACH (callee, functions) {
        Dwarf_Addr entry, base, end;
        if (!line && callee->parent == index &&
            (dwarf_entrypc(&callee->die, &entry) == 0 ||
             dwarf_ranges(&callee->die, 0, &base, &entry, &end) > 0) &&
            entry == address)
            line = (unsigned)die_number(&callee->die, DW_AT_call_line, 0);
    }
    return line >= declared ? line : 0;
}

static bool has_moved(struct probe_image *image, uint64_t entry, uint64_t address)
{
    struct probe_site site = site_at(image, entry);
    return uprobe_may_move_to(image, &site, address);
}

static bool describe_by_source(struct probe_image *image, uint64_t address, const char *event,
                               bool returns, struct out *out)
{
    Dwarf_Die unit;
    AUTO_VEC function_die_vec functions = {0};
    if (unit_at(image, address, &unit))
        unit_functions(&unit, &functions);
    int index = choose_function(image, &functions, address, event);
    if (index < 0)
        return false;
    index = returns ? functions.items[index].frame : index;
    struct probe_site site = {.address = address, .frame = functions.items[index].die};
    const char *name = name_of(&site.frame, &image->arena),
               *file = die_file(&site.frame, DW_AT_decl_file);
    if (!name || !file || !function_entry(image, &functions, index, &site.frame_entry))
        return false;
    const struct symbol_entry *symbol = image_function_at(image, address);
    bool own_code = functions.items[index].parent < 0;
    if (own_code && symbol && is_named_after(event, symbol->name, &image->arena))
        name = symbol->name;

    bool has_line = strstr(event, "_L"), unoptimised = own_code && !die_is_optimised(&site.frame);
    bool is_named = is_named_after(event, name, &image->arena);
    bool enters =
        returns || (!has_line && (address == site.frame_entry ||
                                  (is_named && unoptimised && address == prologue_end(&site)) ||
                                  (is_named && has_moved(image, site.frame_entry, address))));
    unsigned declared = (unsigned)die_number(&site.frame, DW_AT_decl_line, 0);
    unsigned line = enters ? declared : line_starting(&functions, index, address, event);
    if (!line && symbol)
        return false;
    out_printf(out, "%s%s", name, returns ? "%return" : "");
    if (line > declared)
        out_printf(out, ":%u", line - declared);
    out_printf(out, "@%s", file);
    return true;
}

static bool is_exit_probe(struct probe_image *image, uint64_t address, const char *event)
{
    struct cursor code = image_bytes(image, address);
    if (!strstr(event, "__return") || !cursor_left(&code))
        return false;
    enum instruction_kind kind =
        instruction_decode(image->arch, code.at, cursor_left(&code), address).kind;
    return kind == INSTRUCTION_RETURN || kind == INSTRUCTION_JUMP;
}

static void describe_place(struct probe_lister *lister, const struct probe_definition *definition,
                           struct out *out)
{
    const char *module = NULL;
    uint64_t address;
    bool known = definition->path ? image_for(lister, definition->path, NULL) &&
                                        elf_file_offset_to_address(lister->image->elf,
                                                                   definition->offset, &address)
                                  : kernel_address(lister, definition->place, &module, &address);
    struct probe_image *image = known ? lister->image : NULL;
    bool returns =
        definition->is_return || (image && is_exit_probe(image, address, definition->event));
    if (!image ||
        !describe_by_source(image,
                            returns ? skip_padding(image, address, address + PATCH_SPACE) : address,
                            definition->event, returns, out)) {
        const struct symbol_entry *symbol = image ? image_function_at(image, address) : NULL;
        if (symbol)
            out_string(out, symbol_name_is_mangled(symbol->name)
                                ? function_name_of(symbol->name, &image->arena).name
                                : symbol->name);
        else if (definition->path)
            out_printf(out, "0x%" PRIx64, definition->offset);
        else
            out_string(out, definition->place + (module ? strlen(module) + 1 : 0));
        if (symbol && address != symbol->address && !returns &&
            !(is_named_after(definition->event, symbol->name, &image->arena) &&
              has_moved(image, symbol->address, address)))
            out_printf(out, "+%" PRIu64, address - symbol->address);
        out_string(out, returns ? "%return" : "");
    }
    if (definition->path || module)
        out_printf(out, " in %s", module ? module : definition->path);
}

void describe_probes(const struct probe_options *options, definition_vec *definitions,
                     struct arena *arena)
{
    AUTO(lister_deinit) struct probe_lister lister = {.options = *options};
    lister.options.target_ns = 0;
    size_t kept = 0;
    VEC_FOREACH (definition, definitions) {
        AUTO(out_deinit) struct out text = {0};
        out_string(&text, "on ");
        describe_place(&lister, definition, &text);
        for (size_t i = 0; i < definition->field_count; i++) {
            const char *name = definition_field_name(definition, i, &lister.arena);
            if (!is_companion_name(name))
                out_printf(&text, "%s %s", i ? "" : " with", name);
        }
        definition->description = arena_strdup(arena, out_peek(&text));
        /* A function's return instructions are one probe to the user. */
        const struct probe_definition *previous = kept ? &definitions->items[kept - 1] : NULL;
        if (!previous || !definitions_share_event(previous, definition) ||
            !strstr(previous->description, "%return") ||
            !text_equals(previous->description, definition->description))
            definitions->items[kept++] = *definition;
    }
    definitions->count = kept;
}
