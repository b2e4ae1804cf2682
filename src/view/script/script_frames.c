#include "view/script/script_frames.h"

#include "view/cells.h"
#include "view/script/frame_json.h"
#include "view/script/script_fields.h"

enum {
    TEXTS_SIZE_MAX = 24 << 20, /* then a worker forgets them all */
    ADDRESS_WIDTH = 16,
    FRAME_FIELDS = SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO | SHOW_DSOFF | SHOW_SRCLINE |
                   SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF,
};

enum text_kind {
    TEXT_STACK,
    TEXT_UNWOUND, /* perf shows an unwound caller's address as that of the call's last byte */
    TEXT_LEAF,
    TEXT_DATA,
    TEXT_BRANCH,
};

/* `context` holds all else that the text depends on. */
struct frame_text {
    uint64_t address, context;
    uint32_t size;
    bool stops;
    bool timed; /* it holds for this sample only */
    char text[];
};

void frame_printer_deinit(struct frame_printer *printer)
{
    map_deinit(&printer->texts);
    interner_deinit(&printer->scopes);
    arena_deinit(&printer->arena);
    out_deinit(&printer->scratch);
    for (size_t i = 0; i < PRINTED_STACKS; i++) {
        VEC_FREE(&printer->printed[i].frames);
        free(printer->printed[i].text);
    }
}

static void put_symbol(struct out *out, const struct frame_place *place,
                       const struct code_function *named, bool with_offset)
{
    out_text(out, named->kind == FUNCTION_UNNAMED ? "[unknown]" : function_name(named));
    if (with_offset && place_has_symbol_offset(place)) {
        out_string(out, "+0x");
        out_hex(out, place->offset - place->function->symbol->start, 0);
    }
}

static void put_binary(struct out *out, const struct frame_place *place, uint32_t fields)
{
    const struct binary *binary = place->location->binary;
    out_string(out, " (");
    out_text(out, binary ? binary_path(binary) : "[unknown]");
    if (binary_traits(binary)->is_source) {
        out_printf(out, ":%u", source_address_line(place->location->offset));
    } else if (fields & SHOW_DSOFF && binary && !place->in_kernel) {
        out_string(out, "+0x");
        out_hex(out, place->offset, 0);
    }
    out_char(out, ')');
}

static void put_source_line(const struct frame_printer *printer, struct out *out,
                            const struct frame_place *place, const struct code_frame *frame)
{
    struct binary *binary = place->location->binary;
    if (!binary)
        return;
    out_string(out, "\n  ");
    if (frame->file) {
        source_place_write(out, frame->file, frame->line, printer->style->full_paths);
        return;
    }
    uint64_t address = place->offset;
    if (!place->in_kernel)
        binary_address(binary, place->offset, &address);
    out_text(out, binary_name(binary));
    out_char(out, '[');
    out_hex(out, address, 0);
    out_char(out, ']');
}

static void put_names(const struct frame_printer *printer, struct out *out,
                      const struct frame_place *place, const struct code_frame *frame, bool inlined,
                      uint32_t fields)
{
    if (fields & SHOW_SYM) {
        out_char(out, ' ');
        put_symbol(out, place, frame->function, fields & SHOW_SYMOFF);
    }
    if (fields & SHOW_DSO && !inlined)
        put_binary(out, place, fields);
    if (fields & SHOW_SRCLINE)
        put_source_line(printer, out, place, frame);
    if (inlined)
        out_string(out, " (inlined)");
}

static void render_code(const struct frame_printer *printer, struct out *out,
                        const struct frame_place *place, bool in_stack, uint32_t fields)
{
    bool inlines = in_stack && !printer->style->no_inline;
    struct code_frame only = {.function = place->function};
    const struct frame_list *list = inlines || fields & SHOW_SRCLINE
                                        ? location_frames(printer->locations, place->location)
                                        : NULL;
    if (list) {
        only.file = list->frames[0].file;
        only.line = list->frames[0].line;
    }
    size_t count = inlines ? list->count : 1;
    for (size_t i = 0; i < count; i++) {
        const struct code_frame *frame = inlines ? &list->frames[i] : &only;
        if (printer->style->syntax != FRAMES_AS_TEXT) {
            frame_put_json(out, printer->style, place, frame, i + 1 < count, fields);
            continue;
        }
        out_char(out, in_stack ? '\t' : ' ');
        out_hex(out, place_is_code(place) ? place->address : 0, ADDRESS_WIDTH);
        put_names(printer, out, place, frame, i + 1 < count, fields);
        out_string(out, in_stack ? "\n" : "");
    }
}

static void render_branch_end(struct out *out, const struct frame_place *place, uint32_t fields)
{
    if (fields & SHOW_BRSTACKSYM) {
        put_symbol(out, place, place->function, true);
    } else {
        out_string(out, "0x");
        out_hex(out, fields & SHOW_BRSTACKOFF ? place->offset : place->address, 0);
    }
    if (fields & SHOW_DSO)
        put_binary(out, place, fields);
}

static struct frame_place place_of(const struct frame_printer *printer,
                                   const struct code_location *location, uint64_t address,
                                   uint32_t fields)
{
    bool named = fields & (SHOW_SYM | SHOW_BRSTACKSYM) || printer->style->stop->count;
    return (struct frame_place){.location = location,
                                .function =
                                    named ? location_function(printer->locations, location) : NULL,
                                .address = address,
                                .offset = location->offset,
                                .in_kernel = binary_traits(location->binary)->in_kernel};
}

static bool stops_at(const struct frame_printer *printer, const struct frame_place *place)
{
    VEC_FOREACH (name, printer->style->stop)
        if (text_equals(*name, function_name(place->function)))
            return true;
    return false;
}

static inline uint64_t text_key(struct stack_frame frame, uint64_t context)
{
    return frame.address ^ hash_u64(context);
}

static __attribute__((noinline)) const struct frame_text *
make_text(struct frame_printer *printer, struct sample_resolver *resolver, struct stack_frame frame,
          enum text_kind kind, uint32_t fields, uint64_t context)
{
    const struct code_location *location = kind >= TEXT_DATA
                                               ? resolver_address(resolver, frame.address)
                                               : resolver_frame(resolver, frame);
    bool timed = resolver_last_was_timed(resolver);
    struct frame_place place = place_of(printer, location, frame.address, fields);
    place.address -= kind == TEXT_UNWOUND && frame.returns;
    place.offset += kind == TEXT_STACK && frame.returns && location->binary &&
                    !is_source_address(frame.address);
    if (fields & SHOW_BRSTACKOFF && kind == TEXT_BRANCH && place.in_kernel)
        place.offset = frame.address - resolver_last_mapping(resolver)->start;
    struct out *out = &printer->scratch;
    out->length = 0;
    if (kind >= TEXT_DATA && printer->style->syntax != FRAMES_AS_TEXT)
        render_code(printer, out, &place, false, fields);
    else if (kind == TEXT_BRANCH)
        render_branch_end(out, &place, fields);
    else if (kind == TEXT_DATA)
        put_names(printer, out, &place, &(struct code_frame){.function = place.function}, false,
                  fields & ~(uint32_t)SHOW_SRCLINE);
    else
        render_code(printer, out, &place, kind != TEXT_LEAF, fields);

    size_t size = sizeof(struct frame_text) + out->length;
    struct frame_text *text = arena_alloc(&printer->arena, size);
    printer->arena_size += size;
    *text = (struct frame_text){.address = frame.address,
                                .context = context,
                                .size = (uint32_t)out->length,
                                .stops = stops_at(printer, &place),
                                .timed = timed};
    memcpy(text->text, out_peek(out), out->length);
    if (!timed)
        map_set_pointer(&printer->texts, text_key(frame, context), text);
    return text;
}

/* Returns the part of a text's context that is the same for all of the sample's addresses. */
static uint64_t enter_scope(struct frame_printer *printer, struct sample_resolver *resolver,
                            uint32_t fields)
{
    if (UNLIKELY(printer->arena_size > TEXTS_SIZE_MAX)) {
        frame_printer_deinit(printer);
        *printer = (struct frame_printer){.locations = printer->locations, .style = printer->style};
    }
    struct frame_scope scope = {resolver_view(resolver)->space, resolver_version(resolver)};
    if (!printer->scope_key || scope.space != printer->scope.space ||
        scope.version != printer->scope.version) {
        printer->scope = scope;
        printer->scope_key = (uint64_t)(intern(&printer->scopes, &scope, sizeof scope) + 1) << 32;
    }
    return printer->scope_key | (fields & FRAME_FIELDS);
}

static inline uint64_t context_of(struct stack_frame frame, enum text_kind kind, uint64_t scope)
{
    _Static_assert(FRAME_FIELDS % 128 == 0, "the low bits of the fields are free");
    return scope | kind << 4 | frame.level << 1 | frame.returns;
}

static inline const struct frame_text *text_of(struct frame_printer *printer,
                                               struct sample_resolver *resolver,
                                               struct stack_frame frame, enum text_kind kind,
                                               uint64_t scope)
{
    uint64_t context = context_of(frame, kind, scope);
    const struct frame_text *text = map_get_pointer(&printer->texts, text_key(frame, context));
    if (UNLIKELY(!text || text->address != frame.address || text->context != context))
        text = make_text(printer, resolver, frame, kind, (uint32_t)scope, context);
    return text;
}

static void put_text(struct frame_printer *printer, struct out *out,
                     struct sample_resolver *resolver, struct stack_frame frame,
                     enum text_kind kind, uint64_t scope)
{
    const struct frame_text *text = text_of(printer, resolver, frame, kind, scope);
    out_bytes(out, text->text, text->size);
}

static inline enum text_kind kind_in(const struct sample_stack *stack, struct stack_frame frame)
{
    return stack->unwound && frame.level == LEVEL_USER ? TEXT_UNWOUND : TEXT_STACK;
}

/* A text is two cache misses away. This way the misses of a stack's frames overlap. */
static void prefetch_texts(const struct frame_printer *printer, const struct sample_stack *stack,
                           size_t count, uint64_t scope)
{
    enum {
        MOST_PREFETCHED = 64
    };
    uint64_t keys[MOST_PREFETCHED];
    const struct stack_frame *frames = stack->frames + count - MIN(count, MOST_PREFETCHED);
    count = MIN(count, MOST_PREFETCHED);
    for (size_t i = count; i--;) {
        keys[i] = text_key(frames[i], context_of(frames[i], kind_in(stack, frames[i]), scope));
        map_prefetch(&printer->texts, keys[i]);
    }
    for (size_t i = count; i--;) {
        uintptr_t text = map_get(&printer->texts, keys[i]);
        __builtin_prefetch((const void *)text);
        __builtin_prefetch((const void *)(text + CACHE_LINE));
    }
}

static void prepend(struct printed_stack *last, size_t size, const struct frame_text *text)
{
    if (UNLIKELY(size + text->size > last->capacity)) {
        size_t capacity = 2 * (size + text->size);
        last->text = xreallocarray(last->text, capacity, 1);
        memmove(last->text + capacity - size, last->text + last->capacity - size, size);
        last->capacity = capacity;
    }
    memcpy(last->text + last->capacity - size - text->size, text->text, text->size);
}

/* Prints the innermost `count` frames, which are at least one. */
static void put_frames(struct frame_printer *printer, struct out *out,
                       struct sample_resolver *resolver, size_t count, uint64_t scope)
{
    const struct sample_stack *stack = resolver_stack(resolver);
    struct printed_stack *last =
        &printer->printed[(uint32_t)resolver_task(resolver)->tid % PRINTED_STACKS];
    VEC_RESERVE(&last->frames, count);
    struct printed_frame *printed = last->frames.items;
    const struct stack_frame *root = stack->frames + count - 1;
    size_t depth = 0;
    for (size_t known = MIN(last->frames.count, count); depth < known; depth++) {
        struct stack_frame frame = *(root - depth);
        if (printed[depth].address != frame.address ||
            printed[depth].context != context_of(frame, kind_in(stack, frame), scope))
            break;
    }

    prefetch_texts(printer, stack, count - depth, scope);
    size_t size = depth ? printed[depth - 1].size : 0;
    for (last->frames.count = count; depth < count; depth++) {
        struct stack_frame frame = *(root - depth);
        const struct frame_text *text =
            text_of(printer, resolver, frame, kind_in(stack, frame), scope);
        prepend(last, size, text);
        size += text->size;
        printed[depth] = (struct printed_frame){
            .address = text->address, .context = text->context, .size = size};
        if (text->timed)
            last->frames.count = MIN(last->frames.count, depth);
    }
    out_bytes(out, last->text + last->capacity - size, size);
}

void frame_put_stack(struct frame_printer *printer, struct out *out,
                     struct sample_resolver *resolver, uint32_t fields)
{
    const struct sample_stack *stack = resolver_stack(resolver);
    uint64_t scope = enter_scope(printer, resolver, fields);
    size_t limit = printer->style->max_stack ? (size_t)printer->style->max_stack : SIZE_MAX;
    for (size_t i = 0; printer->style->stop->count && i < MIN(stack->count, limit); i++)
        if (text_of(printer, resolver, stack->frames[i], kind_in(stack, stack->frames[i]), scope)
                ->stops)
            limit = i + 1;
    put_frames(printer, out, resolver, MIN(stack->count, limit), scope);
    if (limit <= stack->count)
        return;
    if (stack->end != UNWIND_WHOLE && fields & SHOW_SYM) {
        struct frame_place root = place_of(printer, resolver_cut(resolver, stack->end), 0, fields);
        render_code(printer, out, &root, true, fields);
    }
}

void frame_put_leaf(struct frame_printer *printer, struct out *out,
                    struct sample_resolver *resolver, uint32_t fields)
{
    put_text(printer, out, resolver, resolver_leaf_frame(resolver), TEXT_LEAF,
             enter_scope(printer, resolver, fields));
}

void frame_put_data(struct frame_printer *printer, struct out *out,
                    struct sample_resolver *resolver, uint64_t address, uint32_t fields)
{
    put_text(printer, out, resolver, (struct stack_frame){.address = address}, TEXT_DATA,
             enter_scope(printer, resolver, fields));
}

void frame_put_branch_end(struct frame_printer *printer, struct out *out,
                          struct sample_resolver *resolver, uint64_t address, uint32_t fields)
{
    put_text(printer, out, resolver, (struct stack_frame){.address = address}, TEXT_BRANCH,
             enter_scope(printer, resolver, fields));
}
