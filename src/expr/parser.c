#include "expr/parser.h"

#include "base/text.h"

#include <ctype.h>

const struct expr_operator expr_c_operators[] = {
    {"||", EXPR_OR, 2},
    {"&&", EXPR_AND, 3},
    {"==", EXPR_EQUAL, 7},
    {"!=", EXPR_UNEQUAL, 7},
    {"<=", EXPR_AT_MOST, 8},
    {">=", EXPR_AT_LEAST, 8},
    {"<<", EXPR_SHIFT_LEFT, 9},
    {">>", EXPR_SHIFT_RIGHT, 9},
    {"?", EXPR_CHOICE, 1},
    {"|", EXPR_BIT_OR, 4},
    {"^", EXPR_BIT_XOR, 5},
    {"&", EXPR_BIT_AND, 6},
    {"<", EXPR_LESS, 8},
    {">", EXPR_GREATER, 8},
    {"+", EXPR_ADD, 10},
    {"-", EXPR_SUBTRACT, 10},
    {"*", EXPR_MULTIPLY, 11},
    {"/", EXPR_DIVIDE, 11},
    {"%", EXPR_REMAINDER, 11},
    {"!", EXPR_NOT, EXPR_PREFIX},
    {"+", EXPR_ADD, EXPR_PREFIX},      /* 0 + x */
    {"-", EXPR_SUBTRACT, EXPR_PREFIX}, /* 0 - x */
    {"~", EXPR_BIT_XOR, EXPR_PREFIX},  /* -1 ^ x */
    {""},
};

char expr_peek(struct expr_parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

bool expr_accept(struct expr_parser *parser, const char *token)
{
    const char *after = expr_peek(parser) == *token ? text_after(parser->at, token) : NULL;
    parser->at = after ? after : parser->at;
    return after;
}

void expr_expect(struct expr_parser *parser, const char *token)
{
    if (!expr_accept(parser, token))
        expr_fail(parser, *token == ')' ? parser->syntax->unclosed : NULL);
}

char *expr_take_bytes(struct expr_parser *parser, size_t size)
{
    parser->at += size;
    return arena_copy(parser->arena, parser->at - size, size);
}

char *expr_take(struct expr_parser *parser, const char *characters)
{
    expr_peek(parser);
    return expr_take_bytes(parser, strspn(parser->at, characters));
}

/* One character of a literal, which may be escaped. */
static char take_character(struct expr_parser *parser)
{
    bool escaped = parser->at[0] == '\\' && parser->at[1];
    parser->at += escaped;
    char character = *parser->at;
    parser->at += character != 0;
    if (escaped && (character == 'n' || character == 't'))
        return character == 'n' ? '\n' : '\t';
    return character;
}

char *expr_take_string(struct expr_parser *parser)
{
    AUTO(out_deinit) struct out text = {0};
    expr_expect(parser, "\"");
    do {
        while (*parser->at && *parser->at != '"')
            out_char(&text, take_character(parser));
        expr_expect(parser, "\"");
    } while (expr_accept(parser, "\""));
    return arena_strdup(parser->arena, out_peek(&text));
}

const struct expr *expr_fail(struct expr_parser *parser, const char *problem)
{
    if (!parser->problem) {
        parser->problem = problem ? problem : "it is malformed";
        parser->problem_at = parser->at;
    }
    return expr_add_constant(parser, signed_value(0));
}

const struct expr *expr_add_constant(struct expr_parser *parser, struct value value)
{
    return expr_create(parser->arena, (struct expr){.op = EXPR_CONSTANT, .constant = value});
}

/* Casts the signed one of a signed and an unsigned operand. */
static void convert_as_c(struct arena *arena, const struct expr *pair[2])
{
    for (int i = 0; i < 2; i++)
        if (pair[i]->kind == VALUE_SIGNED && pair[!i]->kind == VALUE_UNSIGNED)
            pair[i] = expr_create(
                arena,
                (struct expr){.op = EXPR_CAST, .kind = VALUE_UNSIGNED, .operands = {pair[i]}});
}

const struct expr *expr_add(struct expr_parser *parser, struct expr node)
{
    const struct expr **operands = node.operands;
    if (node.op >= EXPR_MATCHES && operands[0]->kind && operands[1]->kind &&
        expr_result_kind(node.op, operands[0]->kind, operands[1]->kind) == VALUE_ABSENT)
        return expr_fail(parser, "an operator does not apply to such operands");
    if (parser->syntax->converts_as_c && (node.op == EXPR_CHOICE || expr_is_comparison(node.op)))
        convert_as_c(parser->arena, node.op == EXPR_CHOICE ? operands + 1 : operands);
    const struct expr *expr = expr_create(parser->arena, node);
    return expr->height > EXPR_MOST_HEIGHT ? expr_fail(parser, "it has too many terms") : expr;
}

static struct value take_number(struct expr_parser *parser)
{
    char *whole_end, *real_end;
    uint64_t whole = strtoull(parser->at, &whole_end, 0);
    double real = strtod(parser->at, &real_end);
    parser->at = MAX(whole_end, real_end);
    if (real_end > whole_end)
        return double_value(real);
    const char *suffix = expr_take_bytes(parser, strspn(parser->at, "uUlL"));
    bool is_unsigned = strpbrk(suffix, "uU") || whole > INT64_MAX;
    return is_unsigned ? unsigned_value(whole, NULL) : signed_value((int64_t)whole);
}

const struct expr *expr_parse_literal(struct expr_parser *parser)
{
    if (isdigit((unsigned char)expr_peek(parser)))
        return expr_add_constant(parser, take_number(parser));
    if (*parser->at == '"')
        return expr_add_constant(parser, text_value(expr_take_string(parser)));
    if (!expr_accept(parser, "'"))
        return NULL;
    uint8_t character = (uint8_t)take_character(parser);
    expr_expect(parser, "'");
    return expr_add_constant(parser, signed_value(character));
}

/* Takes the next operator if it is one of the kind that is wanted, and strong enough. */
static const struct expr_operator *take_operator(struct expr_parser *parser, bool prefix,
                                                 int weakest)
{
    char first = expr_peek(parser);
    for (const struct expr_operator *each = parser->syntax->operators; *each->spelling; each++)
        if (first == *each->spelling && (each->strength == EXPR_PREFIX) == prefix &&
            text_after(parser->at, each->spelling))
            return each->strength >= weakest && expr_accept(parser, each->spelling) ? each : NULL;
    return NULL;
}

static const struct expr *parse_prefixed(struct expr_parser *parser)
{
    const struct expr_operator *prefix = take_operator(parser, true, EXPR_PREFIX);
    if (!prefix)
        return parser->syntax->parse_operand(parser);
    struct expr node = {.op = prefix->op, .operands = {expr_parse_inner(parser, EXPR_PREFIX)}};
    if (node.op != EXPR_NOT) {
        node.operands[1] = node.operands[0];
        node.operands[0] = expr_add_constant(parser, signed_value(-(node.op == EXPR_BIT_XOR)));
    }
    return expr_add(parser, node);
}

static const struct expr *parse_infix(struct expr_parser *parser, int weakest)
{
    const struct expr *left = parse_prefixed(parser);
    const struct expr_operator *infix;
    while (!parser->problem && (infix = take_operator(parser, false, weakest))) {
        struct expr node = {.op = infix->op, .operands = {left}};
        if (infix->op == EXPR_CHOICE) {
            bool as_python = text_equals(infix->spelling, "if"); /* A if CONDITION else B */
            node.operands[as_python] = left;
            node.operands[!as_python] = expr_parse_inner(parser, 0);
            expr_expect(parser, as_python ? "else" : ":");
            node.operands[2] = expr_parse_inner(parser, infix->strength);
        } else {
            node.operands[1] = parse_infix(parser, infix->strength + 1);
        }
        left = expr_add(parser, node);
    }
    return left;
}

const struct expr *expr_parse_inner(struct expr_parser *parser, int weakest)
{
    if (parser->problem || parser->depth == parser->syntax->most_depth)
        return expr_fail(parser, parser->syntax->too_deep);
    parser->depth++;
    const struct expr *inner = parse_infix(parser, weakest);
    parser->depth--;
    return inner;
}

const struct expr *expr_parse_group(struct expr_parser *parser)
{
    if (!expr_accept(parser, "("))
        return NULL;
    const struct expr *inner = expr_parse_inner(parser, 0);
    expr_expect(parser, ")");
    return inner;
}

const struct expr *expr_parse(struct expr_parser *parser)
{
    const struct expr *whole = parse_infix(parser, 0);
    return expr_peek(parser) ? expr_fail(parser, parser->syntax->trailing) : whole;
}
