/* The one parser of expressions. A syntax gives it the operators, and a function that reads an
 * operand with the help of the lexer below. Only the first problem is kept. Parsing goes on after
 * it, and never returns NULL, so callers test `problem` once, at the end. */
#pragma once

#include "expr/expr.h"

#define EXPR_WORD_CHARACTERS "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    EXPR_MOST_HEIGHT = 4096, /* of the tree, which evaluation descends by recursion */
    EXPR_PREFIX = 100,       /* the strength of an operator that comes before its operand */
};

/* Lists of these end with an empty spelling. The first that matches is taken. */
struct expr_operator {
    char spelling[3];
    enum expr_op op;
    int strength; /* the stronger binds first */
};

extern const struct expr_operator expr_c_operators[];

struct expr_parser {
    const struct expr_syntax *syntax;
    const char *at;
    struct arena *arena;
    void *context; /* for the syntax's own use */
    unsigned depth;
    const char *problem, *problem_at;
};

struct expr_syntax {
    const struct expr_operator *operators;
    const struct expr *(*parse_operand)(struct expr_parser *parser);
    unsigned most_depth; /* of brackets and prefixes */
    bool converts_as_c;  /* a signed number that meets an unsigned one is compared as unsigned */
    const char *too_deep, *unclosed, *trailing; /* how these problems are worded; optional */
};

/* All of the text that is left. */
const struct expr *expr_parse(struct expr_parser *parser);
/* An inner expression, which ends before the first operator that is weaker than `weakest`. */
const struct expr *expr_parse_inner(struct expr_parser *parser, int weakest);
/* An expression in brackets, or NULL if no bracket follows. */
const struct expr *expr_parse_group(struct expr_parser *parser);
/* A number, a character or a string as C writes them, or NULL if none follows. */
const struct expr *expr_parse_literal(struct expr_parser *parser);

/* As expr_create(), but operands of the wrong kinds and too high a tree are problems. */
const struct expr *expr_add(struct expr_parser *parser, struct expr node);
const struct expr *expr_add_constant(struct expr_parser *parser, struct value value);
/* Notes a problem here, in general words if it is NULL. Returns a stand-in for what is missing. */
const struct expr *expr_fail(struct expr_parser *parser, const char *problem);

/* The lexer. Each of these skips space first. */
char expr_peek(struct expr_parser *parser);
bool expr_accept(struct expr_parser *parser, const char *token);
void expr_expect(struct expr_parser *parser, const char *token);
/* The longest run of these characters, which may be empty. */
char *expr_take(struct expr_parser *parser, const char *characters);
/* Adjacent C strings, joined and with their escapes undone. */
char *expr_take_string(struct expr_parser *parser);
/* The next `size` bytes, space and all. */
char *expr_take_bytes(struct expr_parser *parser, size_t size);
