#include "base/sort.h"
#include "binary/demangle/ada_units.h"
#include "binary/demangle/demangle.h"
#include "binary/dwarf/unwind_table.h"
#include "binary/internal.h"

uint32_t binary_id(const struct binary *binary)
{
    return binary->id;
}

const struct binary_traits *binary_traits(const struct binary *binary)
{
    return binary ? &binary->ops->traits : &opaque_ops.traits;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

const char *binary_name(const struct binary *binary)
{
    return binary->name;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
    return &binary->key.build_id;
}

const struct binary_key *binary_key(const struct binary *binary)
{
    return &binary->key;
}

bool binary_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    *address = offset;
    return binary->ops->address(binary, offset, address);
}

void binary_set_recorded(struct binary *binary, const struct named_binary *recorded)
{
    const struct catalog_options *options = &binary->catalog->options;
    const struct binary_traits *traits = &binary->ops->traits;
    binary->recorded = recorded;
    if (!recorded || !recorded->functions.count)
        return;
    /* A whole section's JIT functions are looked up by time, as if they came from a map. */
    if (traits->is_generated)
        binary->recorded_use =
            binary->origin->names_in_pieces ? RECORDED_AFTER_FILES : RECORDED_UNUSED;
    else if (traits->in_kernel && (options->kallsyms || options->vmlinux))
        binary->recorded_use = RECORDED_AFTER_FILES;
    else
        binary->recorded_use = RECORDED_BEFORE_FILES;
}

bool binary_is_known(struct binary *binary)
{
    return binary->recorded || binary_elf(binary);
}

void binary_load_symbols(struct binary *binary)
{
    if (binary->recorded_use != RECORDED_BEFORE_FILES && binary->ops->load_symbols)
        binary->ops->load_symbols(binary);
}

static bool find_recorded(const struct binary *binary, uint64_t offset, struct symbol *function)
{
    enum {
        MOST_NESTED = 4
    };
    if (binary->recorded_use == RECORDED_UNUSED)
        return false;
    const struct named_function *items = binary->recorded->functions.items;
    size_t count = count_at_most(items, binary->recorded->functions.count, sizeof *items, offset);
    for (size_t back = 1; back <= MIN(count, (size_t)MOST_NESTED); back++) {
        *function = items[count - back].symbol;
        if (offset < function->end)
            return true;
    }
    return false;
}

const struct symbol *binary_symbol(struct binary *binary, uint64_t offset)
{
    if (binary->ops->traits.is_made_up) {
        const struct known_function *known = binary_source_function(binary, offset);
        return known ? &known->symbol : NULL;
    }
    struct symbol function = {0};
    uint64_t identity = 0;
    bool named = binary->recorded_use == RECORDED_BEFORE_FILES &&
                 find_recorded(binary, offset, &function) &&
                 (!function.nameless || binary->catalog->options.spares_files);
    if (!named && !binary->ops->find_function(binary, offset, &function, &identity) &&
        !find_recorded(binary, offset, &function))
        return NULL;
    identity = identity ? identity : function.start;
    LOCK_SCOPE(&binary->lock);
    const struct symbol *symbol = map_get_pointer(&binary->symbols, identity);
    if (!symbol) {
        /* A live command outlasts a change to the file, which then reads as zeros. */
        if (binary->origin->facts.live && binary->ops->traits.is_file && function.raw_name &&
            !function.nameless) {
            function.raw_name = arena_strdup(&binary->arena, function.raw_name);
            if (!*function.raw_name)
                return NULL;
        }
        symbol = arena_copy(&binary->arena, &function, sizeof function);
        map_set_pointer(&binary->symbols, identity, symbol);
    }
    return symbol;
}

static bool is_ada(struct binary *binary, const char *name)
{
    if (!binary->ops->traits.is_file || !ada_name_is_possible(name))
        return false;
    ONCE (&binary->ada_units_read) {
        ada_units_add(&binary->ada_units, binary_elf(binary));
        if (binary->ada_units.count)
            ada_units_add(&binary->ada_units, binary_symbol_elf(binary));
    }
    return ada_units_have(&binary->ada_units, name);
}

char *binary_demangle(struct binary *binary, const char *raw_name)
{
    const struct catalog_options *options = &binary->catalog->options;
    enum demangle_style style = options->verbose > 0 ? DEMANGLE_SIGNATURE : DEMANGLE_NAME;
    if (options->no_demangle || binary->ops->traits.is_made_up)
        return xstrdup(raw_name);
    char *name = demangle(raw_name, style);
    if (!name && is_ada(binary, raw_name))
        name = demangle_ada(raw_name);
    return name ? name : xstrdup(raw_name);
}

size_t binary_source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                            size_t capacity)
{
    const struct binary_traits *traits = &binary->ops->traits;
    if (binary->catalog->options.spares_files && (traits->is_file || traits->in_kernel))
        return 0;
    return capacity ? binary->ops->source_frames(binary, offset, frames, capacity) : 0;
}

struct cursor binary_code(struct binary *binary, uint64_t offset, size_t size)
{
    struct cursor code = binary->ops->code(binary, offset, size);
    return cursor_take(&code, MIN(size, cursor_left(&code)));
}

struct error *binary_lacks_code(const struct binary *binary)
{
    if (binary->ops->lacks_code)
        return error_new("%s", binary->ops->lacks_code);
    return error_new("the recorded build of %s is not at hand: -v shows where it was sought",
                     binary->path);
}

struct unnamed_cause binary_unnamed_cause(struct binary *binary)
{
    return binary->ops->unnamed_cause(binary);
}

struct unwind_table *binary_unwind_table(struct binary *binary)
{
    ONCE (&binary->unwind_made)
        binary->unwind_table = unwind_table_create(binary);
    return binary->unwind_table;
}

void binary_record_names(struct binary *binary, struct names_section *section)
{
    LOCK_SCOPE(&binary->lock);
    if (!binary->symbols.count || binary->ops->traits.name_only)
        return;
    AUTO_VEC VEC(struct named_function) functions = {0};
    AUTO_VEC VEC(struct keyed) sorted = {0};
    for (size_t i = 0; i < binary->symbols.capacity; i++) {
        struct map_slot slot = binary->symbols.slots[i];
        if (!slot.value)
            continue;
        struct named_function function = {.symbol = *(const struct symbol *)(uintptr_t)slot.value};
        uint64_t order =
            binary->ops->to_record ? binary->ops->to_record(binary, slot.key, &function) : slot.key;
        function.symbol.raw_name = arena_strdup(&section->arena, function.symbol.raw_name);
        VEC_PUSH(&sorted, (struct keyed){order, functions.count});
        VEC_PUSH(&functions, function);
    }
    sort_keyed(sorted.items, sorted.count);
    struct named_binary *named = names_section_add(section, &binary->key);
    VEC_FOREACH (item, &sorted)
        VEC_PUSH(&named->functions, functions.items[item->value]);
}
