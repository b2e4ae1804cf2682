#include "query/predicate.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

static bool is_comparison(const struct predicate *predicate)
{
    return predicate->op >= PREDICATE_EQUAL;
}

static bool applies_to(const struct predicate *comparison, enum value_kind kind)
{
    if (kind == VALUE_REAL) {
        char *end;
        return !isnan(strtod(comparison->text, &end)) && end > comparison->text && !*end &&
               comparison->op != PREDICATE_MATCHES && comparison->op != PREDICATE_SHARES_BITS;
    }
    if (kind == VALUE_TEXT)
        return comparison->op <= PREDICATE_UNEQUAL || comparison->op == PREDICATE_MATCHES;
    return kind_is_number(kind) && comparison->is_number && comparison->op != PREDICATE_MATCHES;
}

struct error *predicate_check(const struct predicate *predicate, const hit_type_vec *types)
{
    if (!predicate)
        return NULL;
    if (!is_comparison(predicate)) {
        TRY(predicate_check(predicate->left, types));
        return predicate_check(predicate->right, types);
    }
    const struct query_key *key = &predicate->key;
    TRY(key_check(key, types, false));
    bool number = false;
    VEC_FOREACH (type, types) {
        if (applies_to(predicate, key_value_kind(key, *type)))
            return NULL;
        enum value_kind kind = key_value_kind(key, *type);
        number |= kind_is_number(kind) || kind == VALUE_REAL;
    }
    if (key->kind == KEY_STACK)
        return error_usage("bad filter: a stack cannot be compared; use sym");
    return error_usage(number
                           ? "bad filter: '%s' is a number; compare it with a number, and not by ~"
                           : "bad filter: '%s' is text; compare it by ==, != or ~",
                       key->name);
}

bool predicate_needs_places(const struct predicate *predicate)
{
    return predicate &&
           (predicate->key.kind >= KEY_SYM || predicate_needs_places(predicate->left) ||
            predicate_needs_places(predicate->right));
}

static bool compare(const struct predicate *comparison, const struct value *value)
{
    if (!applies_to(comparison, value->kind))
        return false;
    if (comparison->op == PREDICATE_MATCHES)
        return fnmatch(comparison->text, value->text, 0) == 0;
    if (value->kind == VALUE_REAL && isnan(value_real(value)))
        return comparison->op == PREDICATE_UNEQUAL;
    double real = value->kind == VALUE_REAL ? strtod(comparison->text, NULL) : 0;
    int order = value->kind == VALUE_TEXT   ? strcmp(value->text, comparison->text)
                : value->kind == VALUE_REAL ? COMPARE(value_real(value), real)
                                            : COMPARE(value_number(value), comparison->number);
    switch (comparison->op) {
    case PREDICATE_EQUAL:
        return order == 0;
    case PREDICATE_UNEQUAL:
        return order != 0;
    case PREDICATE_AT_MOST:
        return order <= 0;
    case PREDICATE_AT_LEAST:
        return order >= 0;
    case PREDICATE_LESS:
        return order < 0;
    case PREDICATE_GREATER:
        return order > 0;
    default:
        return (value_number(value) & comparison->number) != 0;
    }
}

bool predicate_passes(const struct predicate *predicate, struct key_reader *reader,
                      const struct hit *hit)
{
    if (is_comparison(predicate)) {
        struct value value = key_read(reader, &predicate->key, hit);
        return compare(predicate, &value);
    }
    bool left = predicate_passes(predicate->left, reader, hit);
    if (predicate->op == PREDICATE_NOT)
        return !left;
    return left == (predicate->op == PREDICATE_OR)
               ? left
               : predicate_passes(predicate->right, reader, hit);
}

/* The kernel cuts a constant down to the field's type before it compares. */
static bool fits(wide_number number, const struct hit_field *field)
{
    wide_number range = (wide_number)1 << (8 * field->size);
    wide_number lowest = field->kind == VALUE_SIGNED ? -range / 2 : 0;
    return number >= lowest && number < lowest + range;
}

/* The kernel has no escapes and a short buffer. Its globs work on bytes, and give a meaning of
 * their own to a leading digit or '!'. */
static bool is_plain(const char *text, bool glob)
{
    for (const char *at = text; *at; at++)
        if (!isprint((unsigned char)*at) || *at == '"' || *at == '\\' ||
            (glob && (*at == '[' || *at == '?')))
            return false;
    return *text && strlen(text) < 200 &&
           !(glob && (isdigit((unsigned char)*text) || *text == '!'));
}

static bool kernel_agrees(const struct predicate *predicate, const struct hit_type *type)
{
    if (!is_comparison(predicate))
        return kernel_agrees(predicate->left, type) &&
               (!predicate->right || kernel_agrees(predicate->right, type));
    const struct hit_field *field = key_field(&predicate->key, type);
    if (!field || !field->in_kernel || !applies_to(predicate, field->kind))
        return false;
    return field->kind == VALUE_TEXT ? is_plain(predicate->text, predicate->op == PREDICATE_MATCHES)
                                     : fits(predicate->number, field);
}

static void write_for_kernel(const struct predicate *predicate, const struct hit_type *type,
                             struct out *out)
{
    const char *spelling = predicate_spellings[predicate->op];
    if (is_comparison(predicate)) {
        const struct hit_field *field = key_field(&predicate->key, type);
        out_printf(out, "%s %s ", field->name, spelling);
        if (field->kind == VALUE_TEXT)
            out_printf(out, "\"%s\"", predicate->text);
        else
            out_wide_number(out, predicate->number);
        return;
    }
    out_string(out, predicate->right ? "(" : "!(");
    write_for_kernel(predicate->left, type, out);
    if (predicate->right) {
        out_printf(out, " %s ", spelling);
        write_for_kernel(predicate->right, type, out);
    }
    out_char(out, ')');
}

void predicate_for_kernel(const struct predicate *predicate, const struct hit_type *type,
                          struct out *out)
{
    if (predicate && predicate->op == PREDICATE_AND) {
        predicate_for_kernel(predicate->left, type, out);
        predicate_for_kernel(predicate->right, type, out);
    } else if (predicate && kernel_agrees(predicate, type)) {
        size_t before = out->length;
        out_string(out, before ? " && " : "");
        write_for_kernel(predicate, type, out);
        if (out->length > PREDICATE_MOST_BYTES) /* the kernel takes at most a page */
            out->length = before;
    }
}
