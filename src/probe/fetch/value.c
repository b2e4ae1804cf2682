#include "probe/fetch/value.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>

enum {
    MOST_NESTING = 32,
    MEMBERS_SHOWN = 24
};

struct error *value_unavailable(const struct probe_value *value, const char *why_not)
{
    struct error *error = error_new("'%s' is %s", value->name, why_not);
    error->code = ENODATA;
    return error;
}

static struct error *fold_constant(const struct probe_value *value, uint64_t bits,
                                   struct value_slice *part)
{
    uint64_t number = part->place.operand.offset;
    const uint8_t *bytes = part->place.kind == PLACE_BYTES ? part->place.bytes : (uint8_t *)&number;
    uint64_t size = part->place.kind == PLACE_BYTES ? part->place.size : sizeof number, folded = 0;
    if (part->shift >= size * 8 || bits > size * 8 - part->shift)
        return value_unavailable(value, WHY_OPTIMISED_OUT);
    for (uint64_t i = 0, at = part->shift; i < bits; i++, at++)
        folded |= (uint64_t)(bytes[at / 8] >> at % 8 & 1) << i;
    *part = (struct value_slice){{.kind = PLACE_VALUE, .operand = {.offset = folded}}};
    return NULL;
}

struct error *value_part(const struct probe_value *value, uint64_t bits, struct value_slice *part)
{
    const struct location_piece *piece = value->location.pieces,
                                *end = piece + value->location.count;
    while (piece < end && piece->bits != UINT64_MAX &&
           value->bit_offset - piece->first_bit >= piece->bits)
        piece++;
    if (piece == end)
        return value_unavailable(value, WHY_OPTIMISED_OUT);
    uint64_t skipped = value->bit_offset - piece->first_bit;
    *part = (struct value_slice){piece->place, piece->shift + skipped};
    struct value_storage *place = &part->place;
    if (place->kind == PLACE_NONE)
        return value_unavailable(value, place->why_not);
    if (piece->bits != UINT64_MAX && bits > piece->bits - skipped)
        return value_unavailable(value, "spread over several places; give one of its members");
    if (place->kind == PLACE_MEMORY) {
        place->operand.offset += (uint64_t)((int64_t)part->shift >> 3);
        part->shift &= 7;
        return NULL;
    }
    if (place->kind == PLACE_BYTES ||
        (place->kind == PLACE_VALUE && !place->operand.fetch && !place->operand.in_image))
        return fold_constant(value, bits, part);
    uint64_t known = place->operand.width ? place->operand.width : 64;
    if (part->shift >= known || bits > known - part->shift)
        return value_unavailable(value, WHY_COMPUTED);
    part->shift += place->operand.shift;
    return NULL;
}

struct error *value_load(const struct probe_value *value, const struct value_slice *part,
                         const char **fetch)
{
    const char *why_not = NULL;
    *fetch = operand_load(value->image, value->site, part->place.operand, part->place.user_memory,
                          &why_not);
    return *fetch ? NULL : value_unavailable(value, why_not);
}

struct error *value_follow(struct probe_value *value)
{
    struct ctype_shape shape = ctype_shape(value->image, value->type);
    value->type = shape.element;
    return shape.kind == CTYPE_ARRAY ? NULL : value_dereference(value);
}

struct error *value_dereference(struct probe_value *value)
{
    struct value_slice part;
    TRY(value_part(value, 64, &part));
    value->bit_offset = 0;
    if (part.place.kind == PLACE_POINTS) {
        value->location = location_of_die(value->image, value->site, &part.place.pointee,
                                          value->site->address == value->site->frame_entry);
        value->bit_offset = part.place.operand.offset * 8;
        return NULL;
    }
    struct value_storage pointee = {
        .kind = PLACE_MEMORY, .operand = part.place.operand, .user_memory = value->user_memory};
    if (part.place.kind == PLACE_MEMORY) {
        pointee.operand = (struct fetch_operand){0};
        TRY(value_load(value, &part, &pointee.operand.fetch));
    }
    value->location = location_whole(value->image, pointee);
    return NULL;
}

/* Looks through anonymous members and base classes. `names` gets those that were passed over. */
static bool find_member(struct probe_image *image, struct ctype record, const char *name, int depth,
                        struct ctype_member *found, string_vec *names)
{
    struct ctype_shape shape = ctype_shape(image, record);
    AUTO_VEC ctype_member_vec members = {0};
    if (shape.kind == CTYPE_RECORD && depth < MOST_NESTING)
        ctype_members(&shape, &members);
    VEC_FOREACH (member, &members) {
        *found = *member;
        if (member->name && text_equals(member->name, name))
            return true;
        if (member->name)
            VEC_PUSH(names, member->name);
    }
    VEC_FOREACH (member, &members) {
        if (!member->name && find_member(image, member->type, name, depth + 1, found, names)) {
            found->bit_offset += member->bit_offset;
            return true;
        }
    }
    return false;
}

static struct error *no_such_member(const char *type, const char *name, const string_vec *names)
{
    struct error *error = error_new("%s has no member '%s'", type, name);
    struct nearest_name nearest = {.wanted = name};
    AUTO(out_deinit) struct out list = {0};
    for (size_t i = 0; i < names->count; i++) {
        nearest_offer(&nearest, names->items[i]);
        if (i <= MEMBERS_SHOWN)
            out_printf(&list, "%s%s", i ? ", " : "", i < MEMBERS_SHOWN ? names->items[i] : "...");
    }
    error = nearest_hint(&nearest, error);
    return names->count ? error_hint(error, "its members are %s", out_peek(&list)) : error;
}

static struct error *step_to_member(struct probe_value *value, const struct access_step *step)
{
    struct probe_image *image = value->image;
    struct ctype_shape shape = ctype_shape(image, value->type);
    if (shape.kind == CTYPE_RECORD && step->kind == STEP_ARROW)
        return error_new("'%s' is a %s and not a pointer: write %s.%s", value->name,
                         ctype_name(value->type, &image->arena), value->name, step->member);
    bool indirect = shape.kind == CTYPE_POINTER || shape.kind == CTYPE_ARRAY;
    struct ctype record = indirect ? shape.element : value->type;
    const char *type = ctype_name(record, &image->arena);
    shape = ctype_shape(image, record);
    if (shape.kind != CTYPE_RECORD)
        return error_new("'%s' has type %s, which has no members", value->name,
                         ctype_name(value->type, &image->arena));
    if (shape.incomplete)
        return error_new("the debug information of %s declares %s and never defines it",
                         image->name, type);

    struct ctype_member member;
    AUTO_VEC string_vec names = {0};
    if (!find_member(image, record, step->member, 0, &member, &names))
        return no_such_member(type, step->member, &names);
    if (indirect)
        TRY(value_follow(value));
    value->name = arena_printf(&image->arena, "%s%s%s", value->name,
                               step->kind == STEP_ARROW ? "->" : ".", step->member);
    value->type = member.type;
    value->bit_offset += member.bit_offset;
    value->bit_size = member.bit_size;
    return NULL;
}

static struct error *step_to_element(struct probe_value *value, int64_t index)
{
    struct probe_image *image = value->image;
    struct ctype_shape shape = ctype_shape(image, value->type);
    if (shape.kind != CTYPE_POINTER && shape.kind != CTYPE_ARRAY)
        return error_new("'%s' has type %s, which cannot be indexed", value->name,
                         ctype_name(value->type, &image->arena));
    uint64_t stride = ctype_shape(image, shape.element).size;
    if (!stride)
        return error_new("the size of what '%s' holds is not known", value->name);
    /* An array of one often stands for one of any length. */
    uint64_t length = shape.kind == CTYPE_ARRAY ? shape.size / stride : 0;
    if (length > 1 && (uint64_t)index >= length)
        return error_new("index %" PRId64 " is outside '%s', which has %" PRIu64 " elements", index,
                         value->name, length);
    TRY(value_follow(value));
    value->name = arena_printf(&image->arena, "%s[%" PRId64 "]", value->name, index);
    value->bit_offset += (uint64_t)index * stride * 8;
    return NULL;
}

struct error *value_step(struct probe_value *value, const struct access_step *step)
{
    if (ctype_shape(value->image, value->type).kind == CTYPE_REFERENCE) {
        TRY(value_follow(value));
        /* Debug information makes a pointer of a reference, so both spellings are taken. */
        if (step->kind == STEP_ARROW && ctype_shape(value->image, value->type).kind == CTYPE_RECORD)
            return step_to_member(value,
                                  &(struct access_step){.kind = STEP_DOT, .member = step->member});
    }
    return step->kind == STEP_INDEX ? step_to_element(value, step->index)
                                    : step_to_member(value, step);
}
