#include "stap/syntax/parser.h"

static struct stap_node *parse_statement(struct stap_parser *parser);

struct stap_node *stap_parse_block(struct stap_parser *parser)
{
    const struct stap_token *at = parser->token;
    stap_parser_expect(parser, "{");
    AUTO_VEC stap_node_vec statements = {0};
    while (!stap_parser_accept(parser, "}") && !parser->error) {
        if (parser->token == parser->last)
            stap_parser_fail(parser, STAP_ERROR(at->place, "this { has no }"));
        else if (!stap_parser_accept(parser, ";"))
            VEC_PUSH(&statements, parse_statement(parser));
    }
    return stap_parser_node(parser, STAP_NODE_BLOCK, at, statements.items, statements.count);
}

static struct stap_node *parse_condition(struct stap_parser *parser)
{
    stap_parser_expect(parser, "(");
    struct stap_node *condition = stap_parse_expression(parser);
    stap_parser_expect(parser, ")");
    return condition;
}

static struct stap_node *parse_loop_body(struct stap_parser *parser)
{
    parser->loops++;
    struct stap_node *body = parse_statement(parser);
    parser->loops--;
    return body;
}

static struct stap_node *parse_if(struct stap_parser *parser, const struct stap_token *at)
{
    struct stap_node *condition = parse_condition(parser);
    struct stap_node *then = parse_statement(parser);
    return STAP_NODE(parser, IF, at, condition, then,
                     stap_parser_accept(parser, "else") ? parse_statement(parser) : NULL);
}

static struct stap_node *parse_while(struct stap_parser *parser, const struct stap_token *at)
{
    struct stap_node *condition = parse_condition(parser);
    return STAP_NODE(parser, FOR, at, NULL, condition, NULL, parse_loop_body(parser));
}

static struct stap_node *parse_for(struct stap_parser *parser, const struct stap_token *at)
{
    struct stap_node *parts[STAP_FOR_BODY + 1];
    stap_parser_expect(parser, "(");
    for (int i = 0; i < STAP_FOR_BODY; i++) {
        const char *end = i == STAP_FOR_STEP ? ")" : ";";
        parts[i] = stap_token_is(parser->token, end) ? NULL : stap_parse_expression(parser);
        stap_parser_expect(parser, end);
    }
    parts[STAP_FOR_BODY] = parse_loop_body(parser);
    return stap_parser_node(parser, STAP_NODE_FOR, at, parts, COUNT_OF(parts));
}

static bool parse_direction(struct stap_parser *parser, struct stap_order *order, size_t column)
{
    const struct stap_token *at = parser->token;
    if (!stap_parser_accept(parser, "+") && !stap_parser_accept(parser, "-"))
        return false;
    if (order->direction)
        stap_parser_fail(parser,
                         STAP_ERROR(at->place, "a foreach can be sorted by only one thing"));
    order->direction = at->text[0] == '+' ? 1 : -1;
    order->column = (int)column;
    return true;
}

static struct stap_node *parse_iterated(struct stap_parser *parser, struct stap_order *order)
{
    if (text_after(parser->token->text, "@hist_")) {
        struct stap_node *histogram = stap_parse_histogram(parser);
        parse_direction(parser, order, 0);
        return histogram;
    }
    const struct stap_token *name = parser->token;
    struct stap_node *array = stap_parse_target(parser);
    bool by_statistic = false;
    for (enum stap_statistic i = 0; i < STAP_STATISTIC_COUNT && !by_statistic; i++) {
        by_statistic = stap_parser_accept(parser, stap_statistic_names[i]);
        order->statistic = by_statistic ? i : STAP_COUNT;
    }
    if (!parse_direction(parser, order, 0) && by_statistic)
        stap_parser_expected(parser, "'+' or '-'");
    if (array->kind == STAP_NODE_SYMBOL && stap_parser_accept(parser, "["))
        return stap_parse_keys(parser, name);
    return array;
}

static struct stap_node *parse_foreach(struct stap_parser *parser, const struct stap_token *at)
{
    struct stap_node *parts[STAP_FOREACH_KEYS + STAP_MOST_KEYS] = {0};
    struct stap_order order = {0};
    stap_parser_expect(parser, "(");
    const struct stap_token *first = parser->token;
    if (stap_token_is_name(first)) {
        bool signed_name = stap_token_is(first + 1, "+") || stap_token_is(first + 1, "-");
        const struct stap_token *sign = first + 1 + signed_name;
        if (stap_token_is(sign, "=") || stap_token_is(sign, "+=") || stap_token_is(sign, "-=")) {
            parts[STAP_FOREACH_VALUE] = stap_parse_symbol(parser);
            parse_direction(parser, &order, 0);
            if (stap_parser_advance(parser)->text[1])
                order.direction = sign->text[0] == '+' ? 1 : -1;
        }
    }
    bool bracketed = stap_parser_accept(parser, "[");
    size_t keys = 0;
    do {
        parts[STAP_FOREACH_KEYS + keys++] = stap_parse_symbol(parser);
        parse_direction(parser, &order, keys);
    } while (bracketed && keys < STAP_MOST_KEYS && stap_parser_accept(parser, ","));
    if (bracketed)
        stap_parser_expect(parser, "]");
    stap_parser_expect(parser, "in");
    parts[STAP_FOREACH_OVER] = parse_iterated(parser, &order);
    if (stap_parser_accept(parser, "limit"))
        parts[STAP_FOREACH_LIMIT] = stap_parse_expression(parser);
    stap_parser_expect(parser, ")");
    parts[STAP_FOREACH_BODY] = parse_loop_body(parser);
    struct stap_node *node =
        stap_parser_node(parser, STAP_NODE_FOREACH, at, parts, STAP_FOREACH_KEYS + keys);
    node->order = order;
    return node;
}

static struct stap_node *parse_try(struct stap_parser *parser, const struct stap_token *at)
{
    struct stap_node *body = stap_parse_block(parser), *message = NULL;
    stap_parser_expect(parser, "catch");
    if (stap_parser_accept(parser, "(")) {
        message = stap_parse_symbol(parser);
        stap_parser_expect(parser, ")");
    }
    return STAP_NODE(parser, TRY, at, body, message, stap_parse_block(parser));
}

static struct stap_node *parse_return(struct stap_parser *parser, const struct stap_token *at)
{
    if (!parser->in_function)
        stap_parser_fail(parser, STAP_ERROR(at->place, "'return' is only for functions\n"
                                                       "'next' leaves a probe's handler"));
    bool bare = stap_token_is(parser->token, ";") || stap_token_is(parser->token, "}");
    return STAP_NODE(parser, RETURN, at, bare ? NULL : stap_parse_expression(parser));
}

static struct stap_node *parse_simple(struct stap_parser *parser)
{
    const struct stap_token *at = parser->token;
    if (stap_parser_accept(parser, "return"))
        return parse_return(parser, at);
    if (stap_parser_accept(parser, "delete"))
        return STAP_NODE(parser, DELETE, at, stap_parse_target(parser));
    if (stap_parser_accept(parser, "next"))
        return STAP_LEAF(parser, NEXT, at);
    if (!stap_parser_accept(parser, "break") && !stap_parser_accept(parser, "continue"))
        return stap_parse_expression(parser);
    if (!parser->loops)
        stap_parser_fail(parser, STAP_ERROR(at->place, "'%s' is only for loops", at->text));
    return at->text[0] == 'b' ? STAP_LEAF(parser, BREAK, at) : STAP_LEAF(parser, CONTINUE, at);
}

static struct stap_node *parse_statement(struct stap_parser *parser)
{
    const struct stap_token *at = parser->token;
    struct stap_node *node;
    stap_parser_descend(parser);
    if (stap_token_is(parser->token, "{")) {
        node = stap_parse_block(parser);
    } else if (stap_parser_accept(parser, ";")) {
        node = STAP_LEAF(parser, BLOCK, at);
    } else if (stap_parser_accept(parser, "if")) {
        node = parse_if(parser, at);
    } else if (stap_parser_accept(parser, "while")) {
        node = parse_while(parser, at);
    } else if (stap_parser_accept(parser, "for")) {
        node = parse_for(parser, at);
    } else if (stap_parser_accept(parser, "foreach")) {
        node = parse_foreach(parser, at);
    } else if (stap_parser_accept(parser, "try")) {
        node = parse_try(parser, at);
    } else {
        node = parse_simple(parser);
        stap_parser_accept(parser, ";");
    }
    parser->depth--;
    return node;
}
