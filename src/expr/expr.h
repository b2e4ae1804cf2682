/* The typed expressions that filters, print formats and metrics are parsed into. What a name means
 * is up to the user of the language, who gives each a function that reads it from some scope.
 * An expression never changes, so any thread may evaluate it. See docs/internals/expressions.md. */
#pragma once

#include "base/arena.h"
#include "expr/value.h"

enum expr_op {
    EXPR_CONSTANT,
    EXPR_WORD, /* a constant that takes the kind of what it is compared with */
    EXPR_NAME,
    EXPR_CAST, /* to `kind`, of `constant.number` bits */
    EXPR_CHOICE,
    EXPR_NOT,
    EXPR_AND,
    EXPR_OR,
    EXPR_MATCHES, /* a glob; the comparisons start here */
    EXPR_EQUAL,
    EXPR_UNEQUAL,
    EXPR_LESS,
    EXPR_AT_MOST,
    EXPR_GREATER,
    EXPR_AT_LEAST,
    EXPR_SHARES_BITS,
    EXPR_ADD, /* arithmetic starts here */
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_REMAINDER, /* from here on, only of whole numbers */
    EXPR_BIT_AND,
    EXPR_BIT_OR,
    EXPR_BIT_XOR,
    EXPR_SHIFT_LEFT,
    EXPR_SHIFT_RIGHT,
};

/* The readings of an EXPR_WORD. Those that it lacks are absent. */
struct expr_word {
    struct value text, whole, real;
};

struct expr {
    enum expr_op op;
    enum value_kind kind; /* of its value; VALUE_ABSENT if that depends on the scope */
    unsigned height;
    const struct expr *operands[3]; /* those of a name are a function's arguments */
    struct value constant;
    struct value (*read)(const struct expr *name, const void *scope);
    const void *data; /* a word's readings; otherwise for whoever made the node */
};

static inline bool expr_is_comparison(enum expr_op op)
{
    return op >= EXPR_MATCHES && op < EXPR_ADD;
}

/* The type rule: what a comparison or arithmetic gives, or VALUE_ABSENT if it does not apply. */
enum value_kind expr_result_kind(enum expr_op op, enum value_kind left, enum value_kind right);

/* What the word stands for when it is compared with a value of this kind. */
static inline const struct value *expr_word_as(const struct expr *word, enum value_kind kind)
{
    const struct expr_word *readings = word->data;
    if (kind_is_number(kind))
        return &readings->whole;
    return kind == VALUE_REAL ? &readings->real : &readings->text;
}

/* Copies the node to the arena, with its kind and height worked out. One whose operands are all
 * constants becomes a constant. */
const struct expr *expr_create(struct arena *arena, struct expr node);

/* A comparison that does not apply is false. Such arithmetic is absent, as is a division by 0. */
struct value expr_evaluate(const struct expr *expr, const void *scope);
/* Whether its value is a number other than 0. */
bool expr_holds(const struct expr *expr, const void *scope);
