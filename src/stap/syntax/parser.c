#include "stap/syntax/parser.h"

enum {
    /* Every later pass recurses over the tree. */
    TALLEST_TREE = 1000
};

void stap_parser_fail(struct stap_parser *parser, struct error *error)
{
    parser->error = error_first(parser->error, error);
    parser->token = parser->last;
}

void stap_parser_expected(struct stap_parser *parser, const char *what)
{
    if (!parser->error)
        stap_parser_fail(parser, stap_unexpected(parser->token, what));
}

const struct stap_token *stap_parser_advance(struct stap_parser *parser)
{
    return parser->token == parser->last ? parser->token : parser->token++;
}

bool stap_parser_accept(struct stap_parser *parser, const char *text)
{
    bool found = stap_token_is(parser->token, text);
    parser->token += found;
    return found;
}

void stap_parser_expect(struct stap_parser *parser, const char *text)
{
    if (!stap_parser_accept(parser, text))
        stap_parser_expected(parser, arena_printf(parser->arena, "'%s'", text));
}

bool stap_token_is_name(const struct stap_token *token)
{
    static const char *const keywords[] = {
        "break", "catch", "continue", "delete", "else",    "for",   "foreach", "function", "global",
        "if",    "in",    "limit",    "next",   "private", "probe", "return",  "try",      "while"};
    if (token->kind != STAP_TOKEN_WORD || token->text[0] == '$' || token->text[0] == '@')
        return false;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (stap_token_is(token, keywords[i]))
            return false;
    return true;
}

const char *stap_parser_name(struct stap_parser *parser, const char *what)
{
    if (!stap_token_is_name(parser->token))
        stap_parser_expected(parser, what);
    return stap_parser_advance(parser)->text;
}

const char *stap_parser_string(struct stap_parser *parser)
{
    if (parser->token->kind != STAP_TOKEN_STRING)
        stap_parser_expected(parser, "a literal string");
    const char *first = stap_parser_advance(parser)->text;
    if (parser->token->kind != STAP_TOKEN_STRING)
        return first;
    AUTO(out_deinit) struct out joined = {0};
    out_string(&joined, first);
    while (parser->token->kind == STAP_TOKEN_STRING)
        out_string(&joined, stap_parser_advance(parser)->text);
    return arena_strdup(parser->arena, out_peek(&joined));
}

int64_t stap_parser_number(struct stap_parser *parser)
{
    bool negative = stap_parser_accept(parser, "-");
    int64_t number = 0;
    if (parser->token->kind != STAP_TOKEN_NUMBER)
        stap_parser_expected(parser, "a literal number");
    else if (!stap_parse_number(parser->token->text, &number))
        stap_parser_fail(parser, STAP_ERROR(parser->token->place, "'%s' is not a number of 64 bits",
                                            parser->token->text));
    stap_parser_advance(parser);
    return negative ? (int64_t)(0 - (uint64_t)number) : number;
}

static void refuse_height(struct stap_parser *parser, const struct stap_token *at)
{
    if (!parser->error)
        stap_parser_fail(parser,
                         STAP_ERROR(at->place, "this nests more than %d deep", TALLEST_TREE));
}

void stap_parser_descend(struct stap_parser *parser)
{
    if (++parser->depth > TALLEST_TREE)
        refuse_height(parser, parser->token);
}

struct stap_node *stap_parser_node(struct stap_parser *parser, enum stap_node_kind kind,
                                   const struct stap_token *at, struct stap_node *const *children,
                                   size_t count)
{
    struct stap_node like = {.place = at->place, .file = parser->file};
    struct stap_node *node = stap_node_new(parser->arena, kind, &like, count);
    for (size_t i = 0; i < count; i++) {
        node->children[i] = children[i];
        if (children[i])
            node->height = MAX(node->height, children[i]->height + 1);
    }
    if (node->height > TALLEST_TREE)
        refuse_height(parser, at);
    return node;
}
