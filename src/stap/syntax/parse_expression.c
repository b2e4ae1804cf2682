/* Operators. Unlike C's, all comparisons bind equally, and `in` binds just less than they do. */
#include "stap/spelling.h"
#include "stap/syntax/parser.h"

enum binding {
    BINDS_NOT,
    BINDS_OR,
    BINDS_AND,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_IN,
    BINDS_COMPARISON,
    BINDS_SHIFT,
    BINDS_CONCATENATION,
    BINDS_SUM,
    BINDS_PRODUCT,
};

static const enum binding bindings[] = {
    [STAP_OR] = BINDS_OR,
    [STAP_AND] = BINDS_AND,
    [STAP_BIT_OR] = BINDS_BIT_OR,
    [STAP_BIT_XOR] = BINDS_BIT_XOR,
    [STAP_BIT_AND] = BINDS_BIT_AND,
    [STAP_EQUAL... STAP_GREATER_EQUAL] = BINDS_COMPARISON,
    [STAP_SHIFT_LEFT... STAP_SHIFT_RIGHT_UNSIGNED] = BINDS_SHIFT,
    [STAP_CONCATENATE] = BINDS_CONCATENATION,
    [STAP_ADD... STAP_SUBTRACT] = BINDS_SUM,
    [STAP_MULTIPLY... STAP_REMAINDER] = BINDS_PRODUCT,
};

/* Of the binary operator that the token spells, if `suffix` follows it there. */
static enum binding find_binary(const struct stap_token *token, const char *suffix,
                                enum stap_operator *found)
{
    if (token->kind != STAP_TOKEN_OPERATOR || strchr(",;()[]{}", token->text[0]))
        return BINDS_NOT;
    for (*found = 0; *found < COUNT_OF(bindings); ++*found) {
        const char *text = stap_operator_text(*found);
        const char *rest = *text == *token->text ? text_after(token->text, text) : NULL;
        if (rest && bindings[*found] && text_equals(rest, suffix))
            return bindings[*found];
    }
    return BINDS_NOT;
}

static bool is_place(const struct stap_node *node)
{
    return node->kind == STAP_NODE_SYMBOL || node->kind == STAP_NODE_ELEMENT ||
           node->kind == STAP_NODE_CONTEXT;
}

static struct stap_node *assignment(struct stap_parser *parser, const struct stap_token *at,
                                    enum stap_operator op, struct stap_node *target,
                                    struct stap_node *value)
{
    if (!is_place(target))
        stap_parser_fail(
            parser,
            STAP_ERROR(at->place, "'%s' needs a variable or an element of an array", at->text));
    struct stap_node *node = STAP_NODE(parser, ASSIGN, at, target, value);
    node->op = op;
    return node;
}

static struct stap_node *increment(struct stap_parser *parser, const struct stap_token *at,
                                   struct stap_node *target)
{
    struct stap_node *one = STAP_LEAF(parser, NUMBER, at);
    one->number = 1;
    return assignment(parser, at, at->text[0] == '+' ? STAP_ADD : STAP_SUBTRACT, target, one);
}

static bool is_increment(const struct stap_token *token)
{
    return stap_token_is(token, "++") || stap_token_is(token, "--");
}

static struct stap_node *parse_address(struct stap_parser *parser)
{
    const struct stap_token *at = stap_parser_advance(parser);
    struct stap_node *node = stap_parse_value(parser);
    if (node->kind == STAP_NODE_CONTEXT && !node->address_of && !node->pretty)
        node->address_of = true;
    else
        stap_parser_fail(parser,
                         STAP_ERROR(at->place, "only a context variable, a @cast or a member "
                                               "has an address"));
    return node;
}

static struct stap_node *parse_unary(struct stap_parser *parser)
{
    static const enum stap_operator prefixes[] = {STAP_NEGATE, STAP_PLUS, STAP_NOT,
                                                  STAP_COMPLEMENT};
    const struct stap_token *at = parser->token;
    for (size_t i = 0; at->kind == STAP_TOKEN_OPERATOR && i < COUNT_OF(prefixes); i++) {
        if (!stap_parser_accept(parser, stap_operator_text(prefixes[i])))
            continue;
        stap_parser_descend(parser);
        struct stap_node *node = STAP_NODE(parser, UNARY, at, parse_unary(parser));
        parser->depth--;
        node->op = prefixes[i];
        return node;
    }
    if (stap_token_is(at, "&"))
        return parse_address(parser);
    if (is_increment(at)) {
        stap_parser_advance(parser);
        return increment(parser, at, stap_parse_value(parser));
    }
    struct stap_node *node = stap_parse_value(parser);
    /* After anything else, it can only begin the next statement. */
    if (is_place(node) && is_increment(parser->token)) {
        node = increment(parser, stap_parser_advance(parser), node);
        node->postfix = true;
    }
    return node;
}

/* What follows the keys of a test of membership. */
static struct stap_node *parse_in(struct stap_parser *parser, struct stap_node *element)
{
    const struct stap_token *at = parser->token;
    stap_parser_expect(parser, "in");
    element->place = parser->token->place;
    element->name = stap_parser_name(parser, "an array");
    return STAP_NODE(parser, IN, at, element);
}

static struct stap_node *parse_match(struct stap_parser *parser, struct stap_node *subject)
{
    const struct stap_token *at = stap_parser_advance(parser);
    struct stap_node *node = STAP_NODE(parser, MATCH, parser->token, subject);
    node->text = stap_parser_string(parser);
    if (at->text[0] == '!') {
        node = STAP_NODE(parser, UNARY, at, node);
        node->op = STAP_NOT;
    }
    return node;
}

/* Takes the operators that bind more than `outer`. */
static struct stap_node *parse_binary(struct stap_parser *parser, enum binding outer)
{
    const struct stap_token *at = parser->token;
    struct stap_node *left = stap_parser_accept(parser, "[")
                                 ? parse_in(parser, stap_parse_keys(parser, at))
                                 : parse_unary(parser);
    for (;;) {
        at = parser->token;
        enum stap_operator op;
        enum binding binding = find_binary(at, "", &op);
        if (binding > outer) {
            stap_parser_advance(parser);
            stap_parser_descend(parser);
            left = STAP_NODE(parser, BINARY, at, left, parse_binary(parser, binding));
            parser->depth--;
            left->op = op;
        } else if (outer < BINDS_IN && stap_token_is(at, "in")) {
            left = parse_in(parser, STAP_NODE(parser, ELEMENT, at, left));
        } else if (outer < BINDS_COMPARISON &&
                   (stap_token_is(at, "=~") || stap_token_is(at, "!~"))) {
            left = parse_match(parser, left);
        } else {
            return left;
        }
    }
}

static bool find_assignment(const struct stap_token *token, enum stap_operator *op)
{
    if (stap_token_is(token, "=") || stap_token_is(token, "<<<")) {
        *op = token->text[0] == '=' ? STAP_STORE : STAP_ACCUMULATE;
        return true;
    }
    return find_binary(token, "=", op) != BINDS_NOT;
}

struct stap_node *stap_parse_expression(struct stap_parser *parser)
{
    stap_parser_descend(parser);
    struct stap_node *node = parse_binary(parser, BINDS_NOT);
    const struct stap_token *at = parser->token;
    enum stap_operator op;
    if (stap_parser_accept(parser, "?")) {
        struct stap_node *then = stap_parse_expression(parser);
        stap_parser_expect(parser, ":");
        node = STAP_NODE(parser, TERNARY, at, node, then, stap_parse_expression(parser));
    } else if (find_assignment(at, &op)) {
        stap_parser_advance(parser);
        node = assignment(parser, at, op, node, stap_parse_expression(parser));
    }
    parser->depth--;
    return node;
}
