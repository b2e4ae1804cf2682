#include "tracepoint/companions.h"

#include "base/text.h"
#include "event/probe_fields.h"

#include <ctype.h>

enum companion_role {
    COMPANION_WIDTH,
    COMPANION_REAL,
    COMPANION_SYMBOL,
    COMPANION_LENGTH,
    COMPANION_BOUND,
    COMPANION_SHORT,
    COMPANION_INDEX,
    COMPANION_ITEM,
    COMPANION_OWN,
    COMPANION_MORE,
    COMPANION_ROLES = COMPANION_MORE + 3
};

static const char *const suffixes[COMPANION_ROLES] = {
    [COMPANION_WIDTH] = SIGNED_BITS_SUFFIX,       [COMPANION_REAL] = PROBE_REAL_SUFFIX,
    [COMPANION_SYMBOL] = PROBE_SYMBOL_SUFFIX,     [COMPANION_LENGTH] = PROBE_LENGTH_SUFFIX,
    [COMPANION_BOUND] = PROBE_BOUND_SUFFIX,       [COMPANION_SHORT] = PROBE_SHORT_SUFFIX,
    [COMPANION_INDEX] = PROBE_INDEX_SUFFIX,       [COMPANION_ITEM] = PROBE_ITEM_SUFFIX,
    [COMPANION_OWN] = PROBE_OWN_SUFFIX,           [COMPANION_MORE] = PROBE_MORE_SUFFIX "1",
    [COMPANION_MORE + 1] = PROBE_MORE_SUFFIX "2", [COMPANION_MORE + 2] = PROBE_MORE_SUFFIX "3",
};

/* Literal text, and the member after it. */
struct struct_piece {
    const char *text;
    const struct tracepoint_field *member; /* NULL in the last */
};

struct field_companions {
    const struct tracepoint_field *by_role[COMPANION_ROLES];
    const struct struct_piece *pieces;
};

static bool is_member_name(const char *name)
{
    const char *number = text_after(name, PROBE_MEMBER_PREFIX);
    return number && isdigit((uint8_t)*number);
}

static enum companion_role role_of(const char *name)
{
    enum companion_role role = 0;
    while (role < COMPANION_ROLES && !text_ends_with(name, suffixes[role]))
        role++;
    return role;
}

bool is_companion_name(const char *name)
{
    return is_member_name(name) || role_of(name) < COMPANION_ROLES;
}

static struct tracepoint_field *field_named(const struct tracepoint_format *format,
                                            const char *name, size_t length)
{
    VEC_FOREACH (field, &format->fields)
        if (!strncmp(field->name, name, length) && !field->name[length])
            return field;
    return NULL;
}

static struct field_companions *companions_of(struct tracepoint_field *field, struct arena *arena)
{
    if (!field->companions)
        field->companions = ARENA_NEW(arena, struct field_companions);
    return field->companions;
}

static bool takes_companion(const struct tracepoint_field *field, enum companion_role role)
{
    if (role <= COMPANION_SYMBOL)
        return field->form == TRACEPOINT_NUMBER;
    return field->form == (role == COMPANION_OWN ? TRACEPOINT_STRING : TRACEPOINT_NUMBERS);
}

static void attach(struct tracepoint_format *format, struct tracepoint_field *companion,
                   struct arena *arena)
{
    enum companion_role role = role_of(companion->name);
    if (role == COMPANION_ROLES)
        return;
    struct tracepoint_field *field =
        field_named(format, companion->name, strlen(companion->name) - strlen(suffixes[role]));
    if (!field || !takes_companion(field, role))
        return;
    companion->is_companion = true;
    field->in_kernel = false;
    if (role == COMPANION_WIDTH) {
        field->kind = VALUE_SIGNED;
        field->style = NULL;
        field->width = companion;
    } else if (role == COMPANION_REAL) {
        field->kind = VALUE_REAL;
    } else if (role == COMPANION_SYMBOL) {
        field->is_symbol = true;
    } else {
        companions_of(field, arena)->by_role[role] = companion;
    }
    if (role == COMPANION_ITEM) {
        field->kind = companion->kind;
        field->style = companion->style;
        field->item_size = companion->size;
    }
}

static void read_names(struct tracepoint_field *field, char *list, bool are_flags,
                       struct arena *arena)
{
    struct number_name *names = ARENA_ARRAY(arena, struct number_name, strlen(list) / 2 + 1),
                       *next = names;
    for (char *entry; (entry = strsep(&list, " "));) {
        uint64_t bits = strtoull(entry, &entry, 10);
        if (*entry == '=')
            *next++ = (struct number_name){
                .bits = bits, .mask = are_flags && bits ? bits : UINT64_MAX, .name = entry + 1};
    }
    struct number_style style = {are_flags ? 16 : 10, names};
    field->style = arena_copy(arena, &style, sizeof style);
}

static void read_layout(const struct tracepoint_format *format, struct tracepoint_field *field,
                        char *layout, struct arena *arena)
{
    struct struct_piece *pieces = ARENA_ARRAY(arena, struct struct_piece, strlen(layout) + 1);
    for (struct struct_piece *piece = pieces; piece->text = strsep(&layout, "$"), layout; piece++) {
        size_t length = strcspn(layout, ",}");
        struct tracepoint_field *member = field_named(format, layout, length);
        if (!member || !is_member_name(member->name))
            return;
        member->is_companion = true;
        piece->member = member;
        layout += length;
    }
    companions_of(field, arena)->pieces = pieces;
    field->kind = VALUE_TEXT;
    field->style = NULL;
    field->in_kernel = false;
}

static void read_note(struct tracepoint_format *format, char *note, struct arena *arena)
{
    size_t length = strcspn(note, " ");
    struct tracepoint_field *field = field_named(format, note, length);
    if (!field || !note[length])
        return;
    char *kind = note + length + 1;
    bool are_flags = text_after(kind, PROBE_NOTE_FLAGS);
    /* A member has no members, so that reading one ends. */
    if (text_after(kind, PROBE_NOTE_STRUCT) && !is_member_name(field->name))
        read_layout(format, field, kind + strlen(PROBE_NOTE_STRUCT), arena);
    else if (are_flags || text_after(kind, PROBE_NOTE_ENUM))
        read_names(field, kind, are_flags, arena);
}

void companions_attach(struct tracepoint_format *format, struct arena *arena)
{
    if (!format->fields.count || !text_after(format->fields.items->name, "__probe_"))
        return;
    VEC_FOREACH (field, &format->fields) {
        AUTO_FREE char *by_name = xasprintf(" %s=%%pS", field->name);
        field->is_symbol |= field->form == TRACEPOINT_NUMBER && strstr(format->print, by_name);
        attach(format, field, arena);
    }
    for (const char *at = format->print; (at = strstr(at, "\"" PROBE_NOTE_PREFIX));) {
        at += strlen("\"" PROBE_NOTE_PREFIX);
        read_note(format, arena_copy(arena, at, strcspn(at, "\"")), arena);
    }
}

static void append_bytes(struct out *out, struct tracepoint_bytes bytes)
{
    if (bytes.size)
        out_bytes(out, bytes.data, bytes.size);
}

static void append_window(struct out *bytes, const struct tracepoint_field *field,
                          struct tracepoint_bytes hit)
{
    const struct tracepoint_field *const *by_role = field->companions->by_role;
    append_bytes(bytes, tracepoint_field_bytes(field, hit));
    for (int role = COMPANION_MORE; role < COMPANION_ROLES && by_role[role]; role++)
        append_bytes(bytes, tracepoint_field_bytes(by_role[role], hit));
}

static struct value item_value(const struct tracepoint_field *field, struct tracepoint_bytes hit,
                               struct out *window)
{
    const struct tracepoint_field *const *by_role = field->companions->by_role;
    struct tracepoint_field item = *by_role[COMPANION_ITEM];
    uint64_t index = tracepoint_field_number(by_role[COMPANION_INDEX], hit);
    uint64_t step = tracepoint_field_number(&item, hit);
    append_window(window, field, hit);
    if (index > window->length || step > window->length || item.form != TRACEPOINT_NUMBER ||
        item.companions)
        return (struct value){0};
    item.offset = index * step;
    return tracepoint_field_value(
        &item, (struct tracepoint_bytes){(const uint8_t *)window->data, window->length}, NULL);
}

/* A value's text cannot hold a zero, so it is written as by `cat -v`. */
static void depict_zeros(struct out *text)
{
    if (!text->length || !memchr(text->data, 0, text->length))
        return;
    size_t size = text->length;
    AUTO_FREE char *bytes = xmemdup(text->data, size);
    text->length = 0;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i])
            out_char(text, bytes[i]);
        else
            out_string(text, "^@");
    }
}

static struct value counted_text(const struct tracepoint_field *field, struct tracepoint_bytes hit,
                                 struct out *text)
{
    const struct tracepoint_field *const *by_role = field->companions->by_role;
    const struct tracepoint_field *bound = by_role[COMPANION_BOUND];
    uint64_t length = tracepoint_field_number(bound ? bound : by_role[COMPANION_LENGTH], hit);
    struct tracepoint_bytes object = {0};
    if (by_role[COMPANION_SHORT])
        object = tracepoint_field_bytes(by_role[COMPANION_SHORT], hit);
    /* libc++ clears the lowest bit of a short string, and has its length in the next seven. */
    if (object.size && !(*object.data & 1)) {
        length = *object.data >> 1;
        out_bytes(text, object.data + 1, object.size - 1);
    } else {
        append_window(text, field, hit);
    }
    size_t before_zero = strlen(out_peek(text));
    if (bound && before_zero < text->length)
        length = MIN(length, before_zero);
    bool is_cut = length > text->length;
    text->length = MIN(length, text->length);
    /* The kernel stores zeros for what it cannot read. */
    if (text->length && !before_zero && !memcmp(text->data, text->data + 1, text->length - 1))
        return (struct value){0};
    depict_zeros(text);
    out_string(text, is_cut ? "..." : "");
    return text_value(out_peek(text));
}

static struct value pointed_or_own_text(const struct tracepoint_field *field,
                                        struct tracepoint_bytes hit, struct out *text)
{
    struct tracepoint_bytes pointed = tracepoint_field_bytes(field, hit);
    append_bytes(text, pointed.size ? pointed
                                    : tracepoint_field_bytes(
                                          field->companions->by_role[COMPANION_OWN], hit));
    const char *own = out_peek(text);
    bool is_text = *own;
    for (const char *at = own; *at; at++)
        is_text &= isprint((uint8_t)*at) || isspace((uint8_t)*at);
    return text_value(pointed.size || is_text ? own : NULL);
}

static struct value struct_text(const struct struct_piece *piece, struct tracepoint_bytes hit,
                                struct out *text)
{
    AUTO(out_deinit) struct out scratch = {0};
    for (; out_string(text, piece->text), piece->member; piece++) {
        struct value member = tracepoint_field_value(piece->member, hit, &scratch);
        out_value(text, &member, true);
    }
    return composite_value(out_peek(text));
}

struct value companions_value(const struct tracepoint_field *field, struct tracepoint_bytes hit,
                              struct out *scratch)
{
    const struct tracepoint_field *const *by_role = field->companions->by_role;
    scratch->length = 0;
    if (field->companions->pieces)
        return struct_text(field->companions->pieces, hit, scratch);
    if (by_role[COMPANION_ITEM])
        return by_role[COMPANION_INDEX] ? item_value(field, hit, scratch) : (struct value){0};
    if (by_role[COMPANION_OWN])
        return pointed_or_own_text(field, hit, scratch);
    if (by_role[COMPANION_LENGTH] || by_role[COMPANION_BOUND])
        return counted_text(field, hit, scratch);
    return (struct value){0};
}
