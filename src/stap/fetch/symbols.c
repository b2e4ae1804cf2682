#include "stap/fetch/symbols.h"

#include "base/text.h"

#include <inttypes.h>

struct stap_symbol {
    uint64_t address;
    const char *name; /* or NULL */
    uint64_t offset, size;
    const char *module, *file; /* each may be NULL */
    unsigned line;
};

static bool wants_source(enum stap_symbol_style style)
{
    return style == STYLE_FULL_SOURCE || style >= STYLE_FILE_LINE;
}

static const char *module_of(struct stap_scene *scene, const struct code_location *location)
{
    if (location->level == LEVEL_USER)
        return binary_path(location->binary);
    const char *name = binary_name(location->binary);
    name += *name == '[';
    return arena_copy(&scene->scratch, name, strcspn(name, "]."));
}

static struct stap_symbol describe(struct stap_scene *scene, uint64_t address,
                                   const struct code_location *location,
                                   enum stap_symbol_style style)
{
    struct stap_symbol symbol = {.address = address};
    if (!location->binary)
        return symbol;
    symbol.module = module_of(scene, location);
    const struct code_function *function = location_function(scene->system.locations, location);
    if (function->symbol && !function->symbol->nameless) {
        symbol.name = function_name(function);
        symbol.offset = location->offset - function->symbol->start;
        symbol.size = function->symbol->end - function->symbol->start;
    }
    if (wants_source(style)) {
        const struct code_frame *frame = location_frames(scene->system.locations, location)->frames;
        symbol.file = frame->file;
        symbol.line = frame->line;
    }
    return symbol;
}

static void put_name(const struct stap_symbol *symbol, enum stap_symbol_style style,
                     struct out *out)
{
    bool is_full = style >= STYLE_FULL;
    if (is_full)
        out_printf(out, " 0x%" PRIx64 "%s", symbol->address, symbol->name ? " : " : "");
    if (symbol->name)
        out_text(out, symbol->name);
    else if (!is_full)
        out_printf(out, "0x%" PRIx64, symbol->address);
    if (symbol->name && style >= STYLE_BRIEF)
        out_printf(out, "+0x%" PRIx64, symbol->offset);
    if (symbol->name && style >= STYLE_DATA)
        out_printf(out, "/0x%" PRIx64, symbol->size);
    if (symbol->file)
        out_textf(out, " at %s:%u", symbol->file, symbol->line);
    if (symbol->module && style >= STYLE_SIMPLE)
        out_textf(out, " [%s]",
                  style == STYLE_SIMPLE ? path_basename(symbol->module) : symbol->module);
}

static void put_symbol(const struct stap_symbol *symbol, enum stap_symbol_style style,
                       struct out *out)
{
    if (style < STYLE_MODULE) {
        put_name(symbol, style, out);
    } else if (style == STYLE_MODULE) {
        out_text(out, symbol->module ? symbol->module : "<unknown>");
    } else if (!symbol->file) {
        out_printf(out, "0x%" PRIx64, symbol->address);
    } else {
        if (style != STYLE_LINE)
            out_text(out, symbol->file);
        if (style != STYLE_FILE)
            out_printf(out, style == STYLE_LINE ? "%u" : ":%u", symbol->line);
    }
}

static struct stap_symbol find_in_kallsyms(struct stap_scene *scene, uint64_t address)
{
    struct stap_symbol symbol = {.address = address};
    if ((int64_t)address >= 0)
        return symbol;
    const struct symbol_entry *entry = symbol_table_at(scene_kallsyms(scene), address, true);
    if (entry) {
        symbol.name = entry->name;
        symbol.offset = address - entry->address;
        symbol.size = entry->size;
        symbol.module = "kernel";
    }
    return symbol;
}

static const struct code_location *locate(struct stap_hit *hit, uint64_t address)
{
    struct stap_scene *scene = hit->scene;
    const struct code_location *location = resolver_address(hit_resolver(hit), address);
    if (location->binary)
        return location;
    const struct code_location *taken = map_get_pointer(&scene->taken, address);
    if (taken || hit->pid != scene->own_pid || !scene->target)
        return taken ? taken : location;
    /* Timers and `end` have no task, and mean the target. */
    resolver_select_task(hit->resolver, scene->target, scene->target,
                         (struct record_moment){hit->time, UINT64_MAX});
    location = resolver_address(hit->resolver, address);
    hit->resolver = NULL;
    return location;
}

void symbols_put_address(struct stap_hit *hit, uint64_t address, enum stap_symbol_style style,
                         struct out *out)
{
    struct stap_symbol symbol = hit_resolver(hit)
                                    ? describe(hit->scene, address, locate(hit, address), style)
                                    : find_in_kallsyms(hit->scene, address);
    if (!symbol.name && hit_resolver(hit))
        symbol.name = resolver_symbol(hit->resolver, address, &symbol.offset);
    put_symbol(&symbol, style, out);
}

void symbols_take(struct stap_hit *hit, uint64_t address)
{
    const struct code_location *location =
        hit_resolver(hit) ? resolver_address(hit->resolver, address) : NULL;
    if (location && location->binary)
        map_set_pointer(&hit->scene->taken, address, location);
}

/* The frames of one level are consecutive. */
static struct sample_stack frames_of(struct stap_hit *hit, bool user)
{
    struct sample_stack stack = *resolver_stack(hit_resolver(hit));
    if (stack.frames->address == hit->sample->ip)
        stack.frames->address -= hit->ip_skew;
    size_t in_kernel = 0;
    while (in_kernel < stack.count && stack.frames[in_kernel].level != LEVEL_USER)
        in_kernel++;
    stack.frames += user ? in_kernel : 0;
    stack.count = user ? stack.count - in_kernel : in_kernel;
    if (hit->scene->most_frames)
        stack.count = MIN(stack.count, hit->scene->most_frames);
    return stack;
}

const char *symbols_list_stack(struct stap_hit *hit, bool user)
{
    struct sample_stack stack = frames_of(hit, user);
    AUTO(out_deinit) struct out list = {0};
    for (size_t i = 0; i < stack.count; i++) {
        size_t before = list.length;
        out_string(&list, i ? " 0x" : "0x");
        out_hex(&list, stack.frames[i].address, 0);
        if (list.length >= hit->scene->string_size) {
            list.length = before;
            break;
        }
        if (user)
            symbols_take(hit, stack.frames[i].address);
    }
    return arena_strdup(&hit->scene->scratch, out_peek(&list));
}

void symbols_put_stack(struct stap_hit *hit, bool user, enum stap_symbol_style style,
                       struct out *out)
{
    struct sample_stack stack = frames_of(hit, user);
    for (const struct stack_frame *frame = stack.frames; frame < stack.frames + stack.count;
         frame++) {
        /* A return address is looked up by the call before it. */
        struct stap_symbol symbol =
            describe(hit->scene, frame->address, resolver_frame(hit->resolver, *frame), style);
        symbol.offset += frame->returns;
        put_symbol(&symbol, style, out);
        out_char(out, '\n');
    }
}
