#include "probe/fetch/fetch.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/fetch/convention.h"
#include "probe/fetch/global_variables.h"
#include "probe/fetch/records.h"
#include "probe/fetch/text.h"

#include <errno.h>
#include <inttypes.h>

#define WHY_DERIVED "optimized out: it is an offset from another value, which the kernel cannot add"

enum {
    MOST_POINTERS_TO_TEXT = 2
};

static unsigned container_for(uint64_t bits)
{
    unsigned size = 8;
    while (size < bits && size < 64)
        size *= 2;
    return size;
}

/* For a string, or one of the kernel's arrays: they are read from where the value points. */
static struct error *fetch_in_memory(struct probe_value *value, const char *type,
                                     struct fetch_result *fetched)
{
    struct probe_image *image = value->image;
    struct ctype_shape shape = ctype_shape(image, value->type);
    bool indirect = shape.kind == CTYPE_POINTER || shape.kind == CTYPE_ARRAY;
    struct ctype_shape element = ctype_shape(image, shape.element);
    bool characters =
        element.kind == CTYPE_VOID || (element.size == 1 && element.kind != CTYPE_RECORD);
    if (shape.kind != CTYPE_VOID && (!indirect || (!strchr(type, '[') && !characters)))
        return error_new("'%s' has type %s, and %s needs an array of%s or a pointer to %s",
                         value->name, ctype_name(value->type, &image->arena), type,
                         strchr(type, '[') ? " values" : " char",
                         strchr(type, '[') ? "them" : "char");
    if (indirect)
        TRY(value_follow(value));
    struct value_slice part;
    TRY(value_part(value, 8, &part));
    if (part.place.kind != PLACE_MEMORY)
        return value_unavailable(value, WHY_NOT_IN_MEMORY);
    fetched->field.type = type;
    return value_load(value, &part, &fetched->field.fetch);
}

static struct error *fetch_part(struct probe_value *value, struct value_slice *part, uint64_t bits,
                                bool is_signed, const char **fetch)
{
    const struct fetch_operand *operand = &part->place.operand;
    if (part->place.kind == PLACE_MEMORY)
        return value_load(value, part, fetch);
    if (part->place.kind == PLACE_POINTS)
        return value_unavailable(value, "optimized out, though what it points to may not be");
    bool fixed_address = value->image->kind == IMAGE_USER && value->image->elf->type == ET_EXEC;
    if (operand->in_image ? !fixed_address : operand->fetch && operand->offset)
        return value_unavailable(value, WHY_DERIVED);
    if (operand->fetch)
        *fetch = operand->fetch;
    else if (is_signed)
        *fetch = arena_printf(&value->image->arena, "\\%" PRId64,
                              (int64_t)(operand->offset << (64 - bits)) >> (64 - bits));
    else
        *fetch = arena_printf(&value->image->arena, "\\%" PRIu64, operand->offset);
    return NULL;
}

/* Reads a bit-field through its declared type where that is aligned, as the program does. */
static unsigned align_bit_field(struct value_slice *part, const struct probe_value *value,
                                uint64_t size)
{
    uint64_t within = size && size <= 8 ? value->bit_offset % (size * 8) : UINT64_MAX / 2;
    if (part->place.kind != PLACE_MEMORY || within + value->bit_size > size * 8)
        return container_for(MAX(part->shift + value->bit_size, MIN(size, 8) * 8));
    part->place.operand.offset -= within / 8;
    part->shift = within;
    return container_for(size * 8);
}

static char letter_for(const struct probe_image *image, enum ctype_kind kind)
{
    if (kind == CTYPE_SIGNED)
        return 's';
    return kind == CTYPE_UNSIGNED && image->options->decimal ? 'u' : 'x';
}

void fetch_set_type(const struct probe_image *image, const char *type, struct fetch_result *fetched)
{
    /* The kernel names only its own addresses. */
    bool names_address = image->kind == IMAGE_USER && text_equals(type, "symbol");
    fetched->field.type = names_address ? "x64" : type;
    if (names_address)
        fetch_result_mark(fetched, PROBE_SYMBOL_SUFFIX);
}

struct error *fetch_number(struct probe_value *value, struct ctype_shape shape, const char *cast,
                           struct fetch_result *fetched)
{
    struct arena *arena = &value->image->arena;
    uint64_t bits = value->bit_size ? value->bit_size : MIN(shape.size, 8) * 8;
    if (!bits || bits > 64)
        return error_new("the size of '%s' is not known; give one of its members or elements",
                         value->name);
    bool is_integer_cast =
        cast && strchr("usx", *cast) && strspn(cast + 1, "0123456789") == strlen(cast + 1);
    uint64_t cast_bits = is_integer_cast ? strtoul(cast + 1, NULL, 10) : 0;
    char letter = is_integer_cast ? *cast : letter_for(value->image, shape.kind);
    if (cast_bits > bits && !value->bit_size)
        fetched->remark =
            arena_printf(arena, "'%s' has %" PRIu64 " bits; the rest of its %s may be anything",
                         value->name, bits, cast);
    else if (shape.size > 8 && !cast)
        fetched->remark =
            arena_printf(arena, "only the first 8 bytes of '%s' are recorded", value->name);
    bits = cast_bits ? MIN(bits, cast_bits) : bits;

    struct value_slice part;
    TRY(value_part(value, bits, &part));
    bool constant = part.place.kind == PLACE_VALUE && !part.place.operand.fetch;
    bool masked = !constant && (part.shift || bits != container_for(bits));
    unsigned container = value->bit_size ? align_bit_field(&part, value, shape.size)
                                         : container_for(part.shift + bits);
    masked |= !constant && part.shift;
    if (part.shift + bits > 64)
        return value_unavailable(value, "spread over more than 8 bytes");
    TRY(fetch_part(value, &part, bits, shape.kind == CTYPE_SIGNED, &fetched->field.fetch));

    if (cast && !is_integer_cast) {
        fetch_set_type(value->image, cast, fetched);
        return masked && (*cast != 'b' || part.place.kind != PLACE_MEMORY)
                   ? value_unavailable(value, "part of a word, which cannot be cast that way")
                   : NULL;
    }
    if (value->image->options->for_trace && shape.is_real && !cast)
        fetch_result_mark(fetched, PROBE_REAL_SUFFIX);
    if (masked && letter == 's')
        fetch_result_add(fetched, SIGNED_BITS_SUFFIX, arena_printf(arena, "\\%" PRIu64, bits),
                         "u8");
    fetched->field.note = cast ? NULL : enum_note(value->image, &shape);
    fetched->field.type =
        masked ? arena_printf(arena, "b%" PRIu64 "@%" PRIu64 "/%u", bits, part.shift, container)
               : arena_printf(arena, "%c%u", letter,
                              cast_bits ? (unsigned)cast_bits : container_for(bits));
    return NULL;
}

/* Follows pointers and references to a string that has a length, if they lead to one. */
static struct error *reach_text(struct probe_value *value, struct text_layout *layout, bool *found)
{
    struct ctype type = value->type;
    int steps = 0;
    for (; !(*found = text_layout_of(value->image, type, layout)); steps++) {
        struct ctype_shape shape = ctype_shape(value->image, type);
        if (steps == MOST_POINTERS_TO_TEXT ||
            (shape.kind != CTYPE_POINTER && shape.kind != CTYPE_REFERENCE))
            return NULL;
        type = shape.element;
    }
    while (steps--)
        TRY(value_follow(value));
    return NULL;
}

/* Whether `member` is the pointer of the string `holder`, whose length then applies to it. */
static bool is_text_of(const struct probe_value *member, struct probe_value *holder,
                       struct text_layout *layout)
{
    bool found;
    AUTO_PTR(error_free) struct error *error = reach_text(holder, layout, &found);
    return !error && found && layout->kind == TEXT_PLAIN &&
           member->bit_offset == holder->bit_offset + (uint64_t)layout->pointer * 8;
}

/* What `trace` shows without being given a type. False if that is just a number. */
static bool fetch_for_people(struct probe_value value, struct fetch_result *fetched)
{
    struct fetch_result attempt = *fetched;
    struct text_layout layout;
    AUTO_PTR(error_free) struct error *error = NULL;
    if (ctype_shape(value.image, value.type).kind == CTYPE_REFERENCE)
        error = value_follow(&value);
    if (error)
        return false;
    if (!text_layout_of(value.image, value.type, &layout) || !layout.is_string)
        return record_fetch(&value, fetched);
    error = text_fetch(&value, &layout, 0, &attempt);
    if (!error)
        *fetched = attempt;
    return !error || record_fetch(&value, fetched);
}

struct error *fetch_value(struct probe_value *value, const struct probe_argument *argument,
                          struct fetch_result *fetched)
{
    struct probe_value holder = {0};
    for (size_t i = 0; i < argument->step_count; i++) {
        holder = argument->steps[i].member ? *value : (struct probe_value){0};
        TRY(value_step(value, &argument->steps[i]));
        if (argument->steps[i].member)
            fetched->field.name = argument->steps[i].member;
    }
    const char *type = argument->type;
    if (argument_wants_text(argument)) {
        struct text_layout layout;
        bool is_counted;
        value->user_memory |= *type == 'u';
        TRY(reach_text(value, &layout, &is_counted));
        if (is_counted || (holder.image && is_text_of(value, &holder, &layout)))
            return text_fetch(is_counted ? value : &holder, &layout, argument->text_limit, fetched);
    }
    if (!type && value->image->options->for_trace && fetch_for_people(*value, fetched))
        return NULL;
    struct ctype_shape shape = ctype_shape(value->image, value->type);
    if (shape.kind == CTYPE_REFERENCE &&
        ctype_shape(value->image, shape.element).kind != CTYPE_RECORD) {
        TRY(value_follow(value));
        shape = ctype_shape(value->image, value->type);
    }
    if (type && (strstr(type, "string") || strchr(type, '[')))
        return fetch_in_memory(value, type, fetched);
    return fetch_number(value, shape, type, fetched);
}

/* A variable of a word's size may be a pointer or an array, so both readings are recorded. */
static struct error *fetch_untyped_text(struct probe_value *value, const char *type,
                                        struct fetch_result *fetched)
{
    struct fetch_result own = {0};
    TRY(fetch_in_memory(value, "x64", &own));
    fetch_result_add(fetched, PROBE_OWN_SUFFIX, own.field.fetch, own.field.type);
    TRY(value_dereference(value));
    return fetch_in_memory(value, type, fetched);
}

static struct error *fetch_untyped(struct probe_value *value, uint64_t size,
                                   const struct probe_argument *argument,
                                   struct fetch_result *fetched)
{
    const char *type = argument->type, *name = value->name;
    struct value_slice part;
    TRY(value_part(value, 8, &part));
    if (argument->step_count)
        return image_lacks_dwarf(value->image, "a member or an element");
    bool in_memory = type && (strstr(type, "string") || strchr(type, '['));
    if (argument_wants_text(argument) && size == sizeof(uint64_t))
        return fetch_untyped_text(value, type, fetched);
    if (in_memory && (!size || size == sizeof(uint64_t)))
        return error_new("without debug information, nothing tells whether '%s' is an array or a "
                         "pointer\nwrite @%s:%s for an array, or +0(@%s):%s for a pointer",
                         name, name, type, name, type);
    if (in_memory)
        return fetch_in_memory(value, type, fetched);
    if (!size && (!type || !type[1]))
        return error_new("without debug information, the size of '%s' is not known\n"
                         "give it a type, such as %s:s32 or %s:u64",
                         name, name, name);
    return fetch_number(value, (struct ctype_shape){.size = size ? size : sizeof(uint64_t)}, type,
                        fetched);
}

struct error *fetch_variable(struct probe_image *image, struct probe_site *site,
                             const struct probe_variable *variable,
                             const struct probe_argument *argument, struct fetch_result *fetched)
{
    const char *colon = strrchr(variable->name, ':');
    *fetched = (struct fetch_result){.field = {.name = colon ? colon + 1 : variable->name}};
    if (variable->doubt) {
        struct error *error = error_new("%s", variable->doubt);
        error->code = ENOENT;
        return error;
    }
    struct probe_value value = {.image = image,
                                .site = site,
                                .name = variable->name,
                                .type = variable->type,
                                .location = variable_location(image, site, variable),
                                .user_memory = argument->user_memory};
    if (variable->is_untyped)
        return fetch_untyped(&value, symbol_data_size(image, variable->symbol), argument, fetched);
    return fetch_value(&value, argument, fetched);
}

bool variable_is_reachable(struct probe_image *image, struct probe_site *site,
                           const struct probe_variable *variable)
{
    struct value_location location = variable_location(image, site, variable);
    bool points = ctype_shape(image, variable->type).kind == CTYPE_POINTER;
    for (size_t i = 0; i < location.count; i++) {
        const struct value_storage *place = &location.pieces[i].place;
        bool derived = place->kind == PLACE_VALUE && place->operand.fetch && place->operand.offset;
        if (place->kind != PLACE_NONE && (points || !derived))
            return true;
    }
    return false;
}

static struct error *no_such_variable(struct probe_image *image, struct probe_site *site,
                                      const char *name)
{
    AUTO_VEC variable_vec variables = {0};
    variables_in_scope(image, site, &variables);
    struct error *error;
    if (!variables.count && !image_dwarf(image)) {
        error = image_lacks_dwarf(image, arena_printf(&image->arena, "the variable '%s'", name));
        if (convention_register_at(image, site, 0))
            error = error_hint(
                error, "on entry, the first integer parameters are also in %s, %s and %s",
                convention_register_at(image, site, 0), convention_register_at(image, site, 1),
                convention_register_at(image, site, 2));
        error->code = ENOENT;
        return error;
    }

    error = error_new("cannot find variable '%s' in %s", name, site->function);
    error->code = ENOENT;
    AUTO(out_deinit) struct out list = {0};
    VEC_FOREACH (variable, &variables) {
        out_printf(&list, "%s%s", list.length ? ", " : "", variable->name);
    }
    struct nearest_name nearest = {.wanted = name};
    variables_of_unit(site, &variables);
    VEC_FOREACH (variable, &variables) {
        nearest_offer(&nearest, variable->name);
    }
    error = nearest_hint(&nearest, error);
    if (image->running && !image->elf && !image_kernel_lists_variables(image))
        error = error_hint(error, HINT_KALLSYMS_ALL);
    if (!site_frame(site) && list.length)
        return error_hint(
            error, "BTF gives only the parameters: %s; locals need the kernel's debug package",
            out_peek(&list));
    return list.length ? error_hint(error, "the variables in scope are %s", out_peek(&list))
                       : error_hint(error, "the debug information has no variables in scope there");
}

struct error *fetch_argument(struct probe_image *image, struct probe_site *site,
                             const struct probe_argument *argument, struct fetch_result *fetched)
{
    *fetched = (struct fetch_result){0};
    if (argument->kind == ARGUMENT_RAW)
        return fetch_raw(image, site, argument, fetched);
    if (argument->kind == ARGUMENT_RETVAL)
        return fetch_retval(image, site, argument, fetched);
    struct probe_variable variable;
    if (variable_find(image, site, argument->base, &variable))
        return fetch_variable(image, site, &variable, argument, fetched);
    /* Go names a global after its package: "main.total". */
    struct probe_argument rest = *argument;
    if (!rest.step_count-- || rest.steps++->kind != STEP_DOT ||
        !global_variable_find(
            image, site,
            arena_printf(&image->arena, "%s.%s", argument->base, argument->steps->member),
            &variable))
        return no_such_variable(image, site, argument->base);
    return fetch_variable(image, site, &variable, &rest, fetched);
}
