#include "probe/fetch/records.h"

#include "base/map.h"
#include "base/text.h"
#include "event/probe_fields.h"
#include "expr/value.h"
#include "probe/fetch/fetch.h"
#include "probe/fetch/text.h"

#include <inttypes.h>

enum {
    MOST_MEMBERS = 16, /* those of inner structs and arrays included */
    MOST_NESTING = 8,
    MEMBER_TEXT_SIZE = 64,
    FEWEST_FLAGS = 3, /* 0, 1 and 2 are as likely a plain series */
};

struct record_walk {
    struct out layout;
    struct fetch_result members[MOST_MEMBERS];
    size_t count, seen; /* the second includes those that cannot be read */
};

/* A note is a C string, in which a space and a '$' have meanings. */
static void put_name(struct out *note, const char *name)
{
    for (; *name; name++)
        out_char(note, (uint8_t)*name <= ' ' || strchr("\"\\$", *name) ? '_' : *name);
}

static void walk_value(struct record_walk *walk, struct probe_value value, int depth);

static void walk_members(struct record_walk *walk, const struct probe_value *record, int depth)
{
    struct ctype_shape shape = ctype_shape(record->image, record->type);
    AUTO_VEC ctype_member_vec members = {0};
    ctype_members(&shape, &members);
    VEC_FOREACH (member, &members) {
        struct probe_value value = *record;
        value.type = member->type;
        value.bit_offset += member->bit_offset;
        value.bit_size = member->bit_size;
        /* A base class or an anonymous member lends its members to the struct. */
        if (!member->name && depth < MOST_NESTING && walk->seen <= MOST_MEMBERS) {
            walk_members(walk, &value, depth + 1);
        } else if (member->name && !text_after(member->name, "_vptr")) {
            out_string(&walk->layout,
                       walk->layout.data[walk->layout.length - 1] == '{' ? "" : ", ");
            put_name(&walk->layout, member->name);
            out_char(&walk->layout, '=');
            walk_value(walk, value, depth + 1);
        }
    }
}

static void walk_elements(struct record_walk *walk, struct probe_value value,
                          const struct ctype_shape *array, int depth)
{
    uint64_t stride = ctype_shape(value.image, array->element).size;
    value.type = array->element;
    for (uint64_t at = 0; stride && at < array->size && walk->seen <= MOST_MEMBERS; at += stride) {
        out_string(&walk->layout, at ? ", " : "");
        walk_value(walk, value, depth + 1);
        value.bit_offset += stride * 8;
    }
}

static void walk_value(struct record_walk *walk, struct probe_value value, int depth)
{
    struct probe_image *image = value.image;
    struct ctype_shape shape = ctype_shape(image, value.type);
    struct text_layout text;
    bool is_text = text_layout_of(image, value.type, &text) && text.is_string;
    bool is_characters = shape.kind == CTYPE_ARRAY && shape.size &&
                         text_equals(ctype_name(shape.element, &image->arena), "char") &&
                         ctype_shape(image, shape.element).size == 1;
    if (depth > MOST_NESTING || walk->seen > MOST_MEMBERS) {
        walk->seen = MOST_MEMBERS + 1;
        return;
    }
    if ((shape.kind == CTYPE_RECORD && !is_text) || (shape.kind == CTYPE_ARRAY && !is_characters)) {
        size_t before = walk->seen;
        out_char(&walk->layout, '{');
        if (shape.kind == CTYPE_RECORD)
            walk_members(walk, &value, depth);
        else
            walk_elements(walk, value, &shape, depth);
        /* Such as a Rust enum, whose members depend on its variant. */
        if (walk->seen == before) {
            out_string(&walk->layout, "...");
            walk->seen++;
        }
        out_char(&walk->layout, '}');
        return;
    }
    if (walk->seen++ == MOST_MEMBERS)
        return;
    struct fetch_result member = {0};
    AUTO_PTR(error_free) struct error *missed = NULL;
    if (is_text)
        missed = text_fetch(&value, &text, MEMBER_TEXT_SIZE, &member);
    else if (is_characters)
        missed = text_fetch_bounded(&value, MIN(shape.size, MEMBER_TEXT_SIZE), &member);
    else
        missed = fetch_number(&value, shape, NULL, &member);
    /* Only a part of a wider number could be shown. */
    bool is_whole = !missed && !member.remark;
    out_char(&walk->layout, is_whole ? '$' : '?');
    if (is_whole)
        walk->members[walk->count++] = member;
}

bool record_fetch(const struct probe_value *record, struct fetch_result *fetched)
{
    struct arena *arena = &record->image->arena;
    enum ctype_kind kind = ctype_shape(record->image, record->type).kind;
    if (kind != CTYPE_RECORD && kind != CTYPE_ARRAY)
        return false;
    struct record_walk walk = {0};
    out_string(&walk.layout, PROBE_NOTE_STRUCT);
    walk_value(&walk, *record, 0);
    bool fits = walk.count && walk.seen <= MOST_MEMBERS;
    if (fits) {
        fetched->field.fetch = "\\0";
        fetched->field.type = "u8";
        fetched->field.note = arena_strdup(arena, out_peek(&walk.layout));
        fetched->members = arena_copy(arena, walk.members, walk.count * sizeof *walk.members);
        fetched->member_count = walk.count;
    }
    out_deinit(&walk.layout);
    return fits;
}

const char *enum_note(struct probe_image *image, const struct ctype_shape *shape)
{
    AUTO_VEC ctype_constant_vec constants = {0};
    ctype_constants(shape, &constants);
    AUTO(map_deinit) struct map seen = {0};
    AUTO(out_deinit) struct out names = {0};
    size_t bits = 0, others = 0;
    VEC_FOREACH (constant, &constants) {
        uint64_t number =
            extend_bits(constant->value, shape->size * 8, shape->kind == CTYPE_SIGNED);
        if ((*map_at(&seen, number))++)
            continue;
        bits += __builtin_popcountll(number) == 1;
        others += __builtin_popcountll(number) > 1;
        out_printf(&names, " %" PRIu64 "=", number);
        put_name(&names, constant->name);
    }
    const char *kind = bits >= FEWEST_FLAGS && !others ? PROBE_NOTE_FLAGS : PROBE_NOTE_ENUM;
    return names.length ? arena_printf(&image->arena, "%s%s", kind, out_peek(&names)) : NULL;
}
