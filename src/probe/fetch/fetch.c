#include "probe/fetch/fetch.h"

#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/fetch/convention.h"
#include "probe/fetch/value.h"
#include "probe/spec/function_name.h"

#include <errno.h>
#include <inttypes.h>

#define WHY_DERIVED "optimized out: it is an offset from another value, which the kernel cannot add"

static unsigned container_for(uint64_t bits)
{
    return bits <= 8 ? 8 : bits <= 16 ? 16 : bits <= 32 ? 32 : 64;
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
        return value_unavailable(value, "optimized out: it is not in memory");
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
    return kind == CTYPE_SIGNED                                ? 's'
           : kind == CTYPE_UNSIGNED && image->options->decimal ? 'u'
                                                               : 'x';
}

static struct error *fetch_number(struct probe_value *value, struct ctype_shape shape,
                                  const char *cast, struct fetch_result *fetched)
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
        fetched->field.type = cast;
        return masked && (*cast != 'b' || part.place.kind != PLACE_MEMORY)
                   ? value_unavailable(value, "part of a word, which cannot be cast that way")
                   : NULL;
    }
    fetched->is_real = value->image->options->marks_reals && shape.is_real && !cast && !masked;
    fetched->signed_bits = masked && letter == 's' ? (unsigned)bits : 0;
    fetched->field.type =
        masked ? arena_printf(arena, "b%" PRIu64 "@%" PRIu64 "/%u", bits, part.shift, container)
               : arena_printf(arena, "%c%u", letter,
                              cast_bits ? (unsigned)cast_bits : container_for(bits));
    return NULL;
}

static struct error *fetch_value(struct probe_value *value, uint64_t untyped_size,
                                 const struct probe_argument *argument,
                                 struct fetch_result *fetched)
{
    for (size_t i = 0; i < argument->step_count; i++) {
        if (untyped_size)
            return image_lacks_dwarf(value->image, "a member or an element");
        TRY(value_step(value, &argument->steps[i]));
        if (argument->steps[i].member)
            fetched->field.name = argument->steps[i].member;
    }
    struct ctype_shape shape = ctype_shape(value->image, value->type);
    if (shape.kind == CTYPE_REFERENCE &&
        ctype_shape(value->image, shape.element).kind != CTYPE_RECORD) {
        TRY(value_follow(value));
        shape = ctype_shape(value->image, value->type);
    }
    if (untyped_size)
        shape.size = untyped_size;
    const char *type = argument->type;
    if (type && (strstr(type, "string") || strchr(type, '[')))
        return fetch_in_memory(value, type, fetched);
    return fetch_number(value, shape, type, fetched);
}

struct error *fetch_variable(struct probe_image *image, struct probe_site *site,
                             const struct probe_variable *variable,
                             const struct probe_argument *argument, struct fetch_result *fetched)
{
    const char *colon = strrchr(variable->name, ':');
    *fetched = (struct fetch_result){.field = {.name = colon ? colon + 1 : variable->name}};
    struct probe_value value = {.image = image,
                                .site = site,
                                .name = variable->name,
                                .type = variable->type,
                                .location = variable_location(image, site, variable),
                                .user_memory = argument->user_memory};
    return fetch_value(&value, variable->untyped_size, argument, fetched);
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

static struct error *fetch_result(struct probe_image *image, struct probe_site *site,
                                  const struct probe_argument *argument,
                                  struct fetch_result *fetched)
{
    struct probe_value value = {
        .image = image, .site = site, .name = "$retval", .user_memory = argument->user_memory};
    bool described = site_result_type(image, site, &value.type);
    enum ctype_kind kind = ctype_shape(image, value.type).kind;
    if (!argument->step_count &&
        (!described || (argument->type && kind != CTYPE_FLOAT && strlen(argument->type) > 1)))
        return fetch_raw(image, site, argument, fetched);
    if (!described)
        return image_lacks_dwarf(image, "a member of $retval");
    if (kind == CTYPE_VOID)
        return value_unavailable(&value, "absent, since the function returns nothing");
    if (!convention_result(image, value.type, !site_frame(site) || die_is_c(&site->frame),
                           fetch_of_result(image, site), &value.location))
        return error_hint(value_unavailable(&value, kind == CTYPE_FLOAT
                                                        ? WHY_FLOAT
                                                        : "returned in a way that is not known"),
                          "$retval:x64 gives the first integer result register as it is");
    if (site->symbol && strstr(site->symbol->name, ".isra."))
        fetched->remark = arena_printf(
            &image->arena, "%s is a clone, which may not compute a result that no caller uses",
            site->symbol->name);
    return fetch_value(&value, 0, argument, fetched);
}

static struct error *no_such_variable(struct probe_image *image, struct probe_site *site,
                                      const char *name)
{
    AUTO_VEC variable_vec variables = {0};
    variables_in_scope(image, site, &variables);
    struct error *error;
    if (!variables.count && !image_dwarf(image)) {
        error = image_lacks_dwarf(image, arena_printf(&image->arena, "the variable '%s'", name));
        error =
            error_hint(error, "on entry, the first integer parameters are also in %s, %s and %s",
                       convention_register(image->arch, 0), convention_register(image->arch, 1),
                       convention_register(image->arch, 2));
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
        return fetch_result(image, site, argument, fetched);
    struct probe_variable variable;
    if (!variable_find(image, site, argument->base, &variable))
        return no_such_variable(image, site, argument->base);
    return fetch_variable(image, site, &variable, argument, fetched);
}
