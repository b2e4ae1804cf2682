/* What the parts of the parser share. After an error the parser sees only the end of the text, so
 * its functions need not check one another: they return some node, and loops end. */
#pragma once

#include "stap/syntax/parse.h"

typedef VEC(struct stap_node *) stap_node_vec;

struct stap_parser {
    struct stap_syntax *syntax;
    struct arena *arena;
    struct stap_file *file;
    stap_macro_vec macros;
    const struct stap_token *token, *last;
    struct error *error;
    int depth, loops;
    bool in_function;
};

/* Keeps the first error. */
void stap_parser_fail(struct stap_parser *parser, struct error *error);
void stap_parser_expected(struct stap_parser *parser, const char *what);
/* Returns the token that it passes. */
const struct stap_token *stap_parser_advance(struct stap_parser *parser);
bool stap_parser_accept(struct stap_parser *parser, const char *text);
void stap_parser_expect(struct stap_parser *parser, const char *text);
/* Whether the token can name a variable or a function. */
bool stap_token_is_name(const struct stap_token *token);
const char *stap_parser_name(struct stap_parser *parser, const char *what);
/* Adjacent strings are joined. */
const char *stap_parser_string(struct stap_parser *parser);
/* With its sign. */
int64_t stap_parser_number(struct stap_parser *parser);
/* Goes one level deeper, which `depth--` undoes. */
void stap_parser_descend(struct stap_parser *parser);

struct stap_node *stap_parser_node(struct stap_parser *parser, enum stap_node_kind kind,
                                   const struct stap_token *at, struct stap_node *const *children,
                                   size_t count);
#define STAP_NODE(parser, kind, at, ...)                                                           \
    stap_parser_node(parser, STAP_NODE_##kind, at, (struct stap_node *[]){__VA_ARGS__},            \
                     sizeof((struct stap_node *[]){__VA_ARGS__}) / sizeof(void *))
#define STAP_LEAF(parser, kind, at) stap_parser_node(parser, STAP_NODE_##kind, at, NULL, 0)

struct stap_node *stap_parse_literal(struct stap_parser *parser);
struct stap_node *stap_parse_symbol(struct stap_parser *parser);
/* The keys after a [, and the ]. */
struct stap_node *stap_parse_keys(struct stap_parser *parser, const struct stap_token *array);
struct stap_node *stap_parse_value(struct stap_parser *parser);
struct stap_node *stap_parse_histogram(struct stap_parser *parser);
/* A variable or an element of an array. */
struct stap_node *stap_parse_target(struct stap_parser *parser);
struct stap_node *stap_parse_expression(struct stap_parser *parser);
struct stap_node *stap_parse_block(struct stap_parser *parser);
