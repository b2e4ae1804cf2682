#include "query/predicate.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>

const char *const predicate_spellings[] = {
    "&&", "||", "!", "==", "!=", "<=", ">=", "<", ">", "&", "~"};

struct predicate_parser {
    const char *text, *at;
    struct arena *arena;
    unsigned depth;
};

static struct error *expected(const struct predicate_parser *parser, const char *what)
{
    struct error *error = error_usage("bad filter: expected %s", what);
    return error_hint(error, "  %s\n  %*s^", parser->text, (int)(parser->at - parser->text), "");
}

static void skip_space(struct predicate_parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
}

static bool take(struct predicate_parser *parser, const char *token)
{
    skip_space(parser);
    const char *rest = text_after(parser->at, token);
    parser->at = rest ? rest : parser->at;
    return rest != NULL;
}

static const struct predicate *node(struct arena *arena, enum predicate_operator op,
                                    const struct predicate *left, const struct predicate *right)
{
    return arena_copy(arena, &(struct predicate){.op = op, .left = left, .right = right},
                      sizeof(struct predicate));
}

static struct error *parse_name(struct predicate_parser *parser, struct query_key *key)
{
    const char *start = parser->at;
    if (!isalpha((unsigned char)*start) && *start != '_')
        return expected(parser, "the name of a field");
    for (;; parser->at++) {
        if (text_after(parser->at, "->"))
            parser->at++;
        else if (!isalnum((unsigned char)*parser->at) && *parser->at != '_' && *parser->at != '.')
            break;
    }
    *key = key_named(arena_copy(parser->arena, start, (size_t)(parser->at - start)), true);
    return NULL;
}

/* As the kernel reads them: with 0x for hexadecimal and 0 for octal. A time becomes nanoseconds. */
static bool read_number(const char *text, int64_t *sign, uint64_t *size)
{
    *sign = *text == '-' ? -1 : 1;
    text += *text == '-';
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *size = strtoull(text, &end, 0);
    return *end ? text_ends_with(text, "s") && parse_duration(text, 1, size) : errno == 0;
}

static struct error *parse_operand(struct predicate_parser *parser, struct predicate *comparison)
{
    skip_space(parser);
    const char *start = parser->at;
    if (*start == '"' || *start == '\'') {
        const char *end = strchrnul(start + 1, *start);
        parser->at = end + (*end != 0);
        comparison->text = arena_copy(parser->arena, start + 1, (size_t)(end - start - 1));
        return *end ? NULL : expected(parser, "a closing quote");
    }
    size_t size = strcspn(start, " \t\r\n()&|=<>!~\"'");
    if (!size)
        return expected(parser, "a number or a string");
    parser->at += size;
    comparison->text = arena_copy(parser->arena, start, size);
    int64_t sign;
    uint64_t magnitude = 0;
    comparison->is_number = read_number(comparison->text, &sign, &magnitude);
    comparison->number = (wide_number)magnitude * sign;
    return NULL;
}

static struct error *parse_comparison(struct predicate_parser *parser,
                                      const struct predicate **result)
{
    struct predicate comparison = {.op = PREDICATE_EQUAL};
    TRY(parse_name(parser, &comparison.key));
    skip_space(parser);
    if (text_after(parser->at, "&&"))
        comparison.op = PREDICATE_OPERATOR_COUNT;
    while (comparison.op < PREDICATE_OPERATOR_COUNT &&
           !take(parser, predicate_spellings[comparison.op]))
        comparison.op++;
    if (comparison.op == PREDICATE_OPERATOR_COUNT)
        return expected(parser, "one of == != < <= > >= & ~");
    TRY(parse_operand(parser, &comparison));
    *result = arena_copy(parser->arena, &comparison, sizeof comparison);
    return NULL;
}

static struct error *parse_chain(struct predicate_parser *parser, enum predicate_operator op,
                                 const struct predicate **result);

static struct error *parse_unary(struct predicate_parser *parser, const struct predicate **result)
{
    bool negated = take(parser, "!");
    if (!negated && !take(parser, "("))
        return parse_comparison(parser, result);
    if (++parser->depth > PREDICATE_MOST_DEPTH)
        return error_usage("bad filter: it nests more than %d deep", PREDICATE_MOST_DEPTH);
    TRY(negated ? parse_unary(parser, result) : parse_chain(parser, PREDICATE_OR, result));
    parser->depth--;
    if (negated)
        *result = node(parser->arena, PREDICATE_NOT, *result, NULL);
    return negated || take(parser, ")") ? NULL : expected(parser, "&&, || or )");
}

static struct error *parse_chain(struct predicate_parser *parser, enum predicate_operator op,
                                 const struct predicate **result)
{
    *result = NULL;
    do {
        const struct predicate *next = NULL;
        TRY(op == PREDICATE_OR ? parse_chain(parser, PREDICATE_AND, &next)
                               : parse_unary(parser, &next));
        *result = *result ? node(parser->arena, op, *result, next) : next;
    } while (take(parser, predicate_spellings[op]));
    return NULL;
}

struct error *predicate_parse(const char *text, struct arena *arena,
                              const struct predicate **predicate)
{
    if (strlen(text) > PREDICATE_MOST_BYTES)
        return error_usage("bad filter: it is longer than %d bytes", PREDICATE_MOST_BYTES);
    struct predicate_parser parser = {.text = text, .at = text, .arena = arena};
    TRY(parse_chain(&parser, PREDICATE_OR, predicate));
    return *parser.at ? expected(&parser, "&&, || or the end") : NULL;
}

const struct predicate *predicate_both(const struct predicate *a, const struct predicate *b,
                                       struct arena *arena)
{
    return a && b ? node(arena, PREDICATE_AND, a, b) : a ? a : b;
}
