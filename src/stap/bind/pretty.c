#include "stap/bind/objects.h"

enum {
    ELEMENTS_SHOWN = 5,
    MOST_NESTING = 16,
    /* Beyond the length of a string, nothing would be seen, so nothing is fetched. */
    LEAST_SHOWN_BY_VALUE = 3,
    LONGEST_MEMBER_TEXT = 256,
};

struct pretty_printer {
    struct stap_binder *binder;
    const struct hit_term *text;
    int64_t room;
    bool is_deep;
};

static void put_term(struct pretty_printer *printer, const struct hit_term *term)
{
    printer->text = term_join(printer->binder->terms, printer->text, term);
    printer->room -= term->kind == TERM_TEXT ? (int64_t)strlen(term->text) : LEAST_SHOWN_BY_VALUE;
}

static void put(struct pretty_printer *printer, const char *text)
{
    put_term(printer, term_text(printer->binder->terms, text));
}

/* Takes the error. */
static void put_value(struct pretty_printer *printer, struct error *error,
                      const struct hit_term *term, char letter)
{
    if (error)
        put(printer, "?");
    else
        put_term(printer, term_format(printer->binder->terms, term, letter));
    error_free(error);
}

static void put_number(struct pretty_printer *printer, const struct probe_value *object,
                       char letter)
{
    const struct hit_term *term = NULL;
    struct error *error = object_number(printer->binder, object, &term);
    put_value(printer, error, term, letter);
}

static bool is_character(const struct probe_value *object, struct ctype type)
{
    struct ctype_shape shape = ctype_shape(object->image, type);
    return shape.size == 1 && strstr(ctype_name(shape.bare, &object->image->arena), "char");
}

static void put_string(struct pretty_printer *printer, const struct probe_value *object,
                       const struct ctype_shape *shape)
{
    struct stap_binder *binder = printer->binder;
    bool is_array = shape->kind == CTYPE_ARRAY;
    int64_t size = is_array && shape->size ? (int64_t)shape->size + 1 : LONGEST_MEMBER_TEXT;
    const struct hit_term *term = NULL;
    struct error *error = (is_array ? object_address : object_number)(binder, object, &term);
    if (!error)
        term = object_string(binder, term, term_leaf(binder->terms, TERM_NUMBER, size),
                             object_space(object));
    put_value(printer, error, term, 's');
}

static void put_object(struct pretty_printer *printer, struct probe_value object, int depth);

static void put_members(struct pretty_printer *printer, const struct probe_value *record, int depth,
                        size_t *shown)
{
    struct ctype_shape shape = ctype_shape(record->image, record->type);
    AUTO_VEC ctype_member_vec members = {0};
    if (shape.kind == CTYPE_RECORD && depth < MOST_NESTING)
        ctype_members(&shape, &members);
    VEC_FOREACH (member, &members) {
        struct probe_value part = *record;
        part.type = member->type;
        part.bit_offset += member->bit_offset;
        part.bit_size = member->bit_size;
        if (printer->room <= 0)
            return;
        if (!member->name) {
            put_members(printer, &part, depth + 1, shown);
            continue;
        }
        put(printer,
            arena_printf(&record->image->arena, "%s.%s=", (*shown)++ ? ", " : "", member->name));
        put_object(printer, part, depth + 1);
    }
}

static void put_elements(struct pretty_printer *printer, const struct probe_value *array,
                         const struct ctype_shape *shape, int depth)
{
    uint64_t stride = ctype_shape(array->image, shape->element).size;
    uint64_t count = stride ? shape->size / stride : 0;
    uint64_t shown = MIN(count, printer->is_deep && depth ? 1 : ELEMENTS_SHOWN);
    for (uint64_t i = 0; i < shown; i++) {
        struct probe_value element = *array;
        element.type = shape->element;
        element.bit_offset += i * stride * 8;
        put(printer, i ? ", " : "");
        put_object(printer, element, depth + 1);
    }
    if (shown < count || !count)
        put(printer, count ? ", ..." : "...");
}

static void put_object(struct pretty_printer *printer, struct probe_value object, int depth)
{
    struct ctype_shape shape = ctype_shape(object.image, object.type);
    bool opens = (!depth || printer->is_deep) && depth < MOST_NESTING;
    bool is_indirect = shape.kind == CTYPE_POINTER || shape.kind == CTYPE_ARRAY;
    size_t shown = 0;
    if (is_indirect && is_character(&object, shape.element)) {
        put_string(printer, &object, &shape);
    } else if (shape.kind == CTYPE_RECORD) {
        put(printer, "{");
        if (opens)
            put_members(printer, &object, depth, &shown);
        put(printer, shown && printer->room > 0 ? "}" : "...}");
    } else if (shape.kind == CTYPE_ARRAY) {
        put(printer, opens ? "[" : "[...");
        if (opens)
            put_elements(printer, &object, &shape, depth);
        put(printer, "]");
    } else if (shape.kind == CTYPE_SIGNED || shape.kind == CTYPE_UNSIGNED) {
        char letter = shape.kind == CTYPE_SIGNED ? 'd' : 'u';
        put_number(printer, &object,
                   !object.bit_size && is_character(&object, object.type) ? 'c' : letter);
    } else if (shape.kind == CTYPE_FLOAT) {
        put(printer, "?");
    } else {
        put_number(printer, &object, 'x');
    }
}

const struct hit_term *object_pretty(struct stap_binder *binder, struct probe_value object,
                                     int depth)
{
    struct pretty_printer printer = {
        .binder = binder,
        .text = term_text(binder->terms, ""),
        .room = MIN(binder->session->options->limits.string_size, LAYOUT_LONGEST_TEXT / 4),
        .is_deep = depth > 1};
    struct ctype_shape shape = ctype_shape(object.image, object.type);
    if (!depth) {
        if (shape.kind == CTYPE_RECORD || shape.kind == CTYPE_ARRAY)
            put(&printer, shape.kind == CTYPE_RECORD ? "{...}" : "[...]");
        else
            put_number(&printer, &object, 'x');
        return printer.text;
    }
    /* Only the outermost pointer is followed. */
    struct ctype_shape pointee = ctype_shape(object.image, shape.element);
    bool follows = (shape.kind == CTYPE_POINTER || shape.kind == CTYPE_REFERENCE) && pointee.size &&
                   pointee.kind != CTYPE_OTHER && !is_character(&object, shape.element);
    struct error *error = follows ? value_follow(&object) : NULL;
    if (error)
        put_value(&printer, error, NULL, 0);
    else
        put_object(&printer, object, 0);
    return printer.text;
}
