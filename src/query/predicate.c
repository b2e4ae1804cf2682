#include "query/predicate.h"

#include "base/text.h"
#include "expr/parser.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

/* Its comparisons have a name, whose data is a key, on the left, and a word on the right. */
struct predicate {
    const struct expr *test;
    bool needs_places, needs_paths;
};

struct predicate_scope {
    struct key_reader *reader;
    const struct hit *hit;
};

static const struct expr_operator connectives[] = {
    {"||", EXPR_OR, 1}, {"&&", EXPR_AND, 2}, {"!", EXPR_NOT, EXPR_PREFIX}, {""}};
static const struct expr_operator comparisons[] = {
    {"==", EXPR_EQUAL},      {"!=", EXPR_UNEQUAL}, {"<=", EXPR_AT_MOST},
    {">=", EXPR_AT_LEAST},   {"<", EXPR_LESS},     {">", EXPR_GREATER},
    {"&", EXPR_SHARES_BITS}, {"~", EXPR_MATCHES},  {""}};

/* Most names are fields, which are spared the longer way. */
static struct value read_key(const struct expr *name, const void *scope)
{
    const struct predicate_scope *in = scope;
    const struct query_key *key = name->data;
    const struct hit_field *field = hit_type_field(in->hit->type, key->field);
    if (field)
        return in->hit->values[field - in->hit->type->fields.items];
    return key_read(in->reader, key, in->hit);
}

static const struct expr *parse_key(struct expr_parser *parser)
{
    if (!isalpha((unsigned char)expr_peek(parser)) && *parser->at != '_' && *parser->at != '$')
        return expr_fail(parser, "the name of a field");
    size_t size = 1 + strspn(parser->at + 1, EXPR_WORD_CHARACTERS ".");
    while (text_after(parser->at + size, "->"))
        size += strlen("->") + strspn(parser->at + size + strlen("->"), EXPR_WORD_CHARACTERS ".");
    struct query_key *key = ARENA_NEW(parser->arena, struct query_key);
    *key = key_named(expr_take_bytes(parser, size), true);
    ((struct predicate *)parser->context)->needs_places |= key->kind >= KEY_SYM;
    ((struct predicate *)parser->context)->needs_paths |= key->kind == KEY_PATH;
    return expr_add(parser, (struct expr){.op = EXPR_NAME, .read = read_key, .data = key});
}

/* As the kernel reads them: with 0x for hexadecimal and 0 for octal. A time becomes nanoseconds. */
static struct value read_whole(const char *text)
{
    bool negative = *text == '-';
    text += negative;
    char *end;
    errno = 0;
    uint64_t size = strtoull(text, &end, 0);
    bool valid = *end ? text_ends_with(text, "s") && parse_duration(text, 1, &size) : errno == 0;
    if (!isdigit((unsigned char)*text) || !valid || (negative && size > (uint64_t)INT64_MIN))
        return (struct value){0};
    return negative ? signed_value((int64_t)-size) : unsigned_value(size, NULL);
}

/* As in the kernel, quotes have no escapes, and are needed only around space and operators. */
static const struct expr *parse_word(struct expr_parser *parser)
{
    struct expr_word *word = ARENA_NEW(parser->arena, struct expr_word);
    char quote[] = {expr_peek(parser), 0};
    if (expr_accept(parser, "\"") || expr_accept(parser, "'")) {
        word->text = text_value(expr_take_bytes(parser, strcspn(parser->at, quote)));
        if (!expr_accept(parser, quote))
            return expr_fail(parser, "a closing quote");
    } else {
        word->text =
            text_value(expr_take_bytes(parser, strcspn(parser->at, " \t\r\n()&|=<>!~\"'")));
        word->whole = read_whole(word->text.text);
        if (!*word->text.text)
            return expr_fail(parser, "a number or a string");
    }
    char *end;
    double real = strtod(word->text.text, &end);
    if (!isnan(real) && end > word->text.text && !*end)
        word->real = double_value(real);
    return expr_add(parser, (struct expr){.op = EXPR_WORD, .data = word});
}

static const struct expr *parse_comparison(struct expr_parser *parser)
{
    const struct expr *group = expr_parse_group(parser);
    if (group)
        return group;
    const struct expr *key = parse_key(parser);
    bool ends_early = expr_peek(parser) && text_after(parser->at, "&&");
    for (const struct expr_operator *each = comparisons; *each->spelling && !ends_early; each++)
        if (expr_accept(parser, each->spelling))
            return expr_add(parser,
                            (struct expr){.op = each->op, .operands = {key, parse_word(parser)}});
    return expr_fail(parser, "one of == != < <= > >= & ~");
}

struct error *predicate_parse(const char *text, struct arena *arena,
                              const struct predicate **result)
{
    static const struct expr_syntax syntax = {.operators = connectives,
                                              .parse_operand = parse_comparison,
                                              .most_depth = PREDICATE_MOST_DEPTH,
                                              .too_deep = "less nesting",
                                              .unclosed = "&&, || or )",
                                              .trailing = "&&, || or the end"};
    if (strlen(text) > PREDICATE_MOST_BYTES)
        return error_usage("bad filter: it is longer than %d bytes", PREDICATE_MOST_BYTES);
    struct predicate *predicate = ARENA_NEW(arena, struct predicate);
    struct expr_parser parser = {
        .syntax = &syntax, .at = text, .arena = arena, .context = predicate};
    predicate->test = expr_parse(&parser);
    *result = predicate;
    if (!parser.problem)
        return NULL;
    if (parser.problem == syntax.too_deep)
        return error_usage("bad filter: it nests more than %d deep", PREDICATE_MOST_DEPTH);
    return error_hint(error_usage("bad filter: expected %s", parser.problem), "  %s\n  %*s^", text,
                      (int)(parser.problem_at - text), "");
}

const struct predicate *predicate_both(const struct predicate *a, const struct predicate *b,
                                       struct arena *arena)
{
    if (!a || !b)
        return a ? a : b;
    struct predicate *both = ARENA_NEW(arena, struct predicate);
    both->test = expr_create(arena, (struct expr){.op = EXPR_AND, .operands = {a->test, b->test}});
    both->needs_places = a->needs_places || b->needs_places;
    both->needs_paths = a->needs_paths || b->needs_paths;
    return both;
}

bool predicate_needs_paths(const struct predicate *predicate)
{
    return predicate && predicate->needs_paths;
}

static bool applies_to(const struct expr *comparison, enum value_kind kind)
{
    const struct value *word = expr_word_as(comparison->operands[1], kind);
    return expr_result_kind(comparison->op, kind, word->kind) != VALUE_ABSENT;
}

static struct error *check_test(const struct expr *test, const hit_type_vec *types)
{
    if (!expr_is_comparison(test->op)) {
        TRY(check_test(test->operands[0], types));
        return test->operands[1] ? check_test(test->operands[1], types) : NULL;
    }
    const struct query_key *key = test->operands[0]->data;
    TRY(key_check(key, types, false));
    bool number = false;
    VEC_FOREACH (type, types) {
        if (applies_to(test, key_value_kind(key, *type)))
            return NULL;
        number |= kind_is_arithmetic(key_value_kind(key, *type));
    }
    if (key->kind == KEY_STACK)
        return error_usage("bad filter: a stack cannot be compared; use sym");
    return error_usage(number
                           ? "bad filter: '%s' is a number; compare it with a number, and not by ~"
                           : "bad filter: '%s' is text; compare it by ==, != or ~",
                       key->name);
}

struct error *predicate_check(const struct predicate *predicate, const hit_type_vec *types)
{
    return predicate ? check_test(predicate->test, types) : NULL;
}

bool predicate_needs_places(const struct predicate *predicate)
{
    return predicate && predicate->needs_places;
}

bool predicate_passes(const struct predicate *predicate, struct key_reader *reader,
                      const struct hit *hit)
{
    return expr_holds(predicate->test, &(struct predicate_scope){reader, hit});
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

static const char *spelling_of(const struct expr_operator *list, enum expr_op op)
{
    while (list->op != op)
        list++;
    return list->spelling;
}

/* False, with only a part written, if the kernel's verdict might differ from ours. */
static bool write_for_kernel(const struct expr *test, const struct hit_type *type, struct out *out)
{
    const struct expr *left = test->operands[0], *right = test->operands[1];
    if (!expr_is_comparison(test->op)) {
        out_string(out, right ? "(" : "!(");
        bool agrees = write_for_kernel(left, type, out);
        if (right) {
            out_printf(out, " %s ", spelling_of(connectives, test->op));
            agrees = agrees && write_for_kernel(right, type, out);
        }
        out_char(out, ')');
        return agrees;
    }
    const struct hit_field *field = key_field(left->data, type);
    if (!field || !field->in_kernel || !applies_to(test, field->kind))
        return false;
    const struct value *word = expr_word_as(right, field->kind);
    out_printf(out, "%s %s ", field->name, spelling_of(comparisons, test->op));
    if (word->kind == VALUE_TEXT) {
        out_printf(out, "\"%s\"", word->text);
        return is_plain(word->text, test->op == EXPR_MATCHES);
    }
    out_wide_number(out, value_number(word));
    return fits(value_number(word), field);
}

static void write_terms(const struct expr *test, const struct hit_type *type, struct out *out)
{
    if (test->op == EXPR_AND) {
        write_terms(test->operands[0], type, out);
        write_terms(test->operands[1], type, out);
        return;
    }
    size_t before = out->length;
    out_string(out, before ? " && " : "");
    /* The kernel takes at most a page. */
    if (!write_for_kernel(test, type, out) || out->length > PREDICATE_MOST_BYTES)
        out->length = before;
}

void predicate_for_kernel(const struct predicate *predicate, const struct hit_type *type,
                          struct out *out)
{
    if (predicate)
        write_terms(predicate->test, type, out);
}
