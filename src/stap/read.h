/* Handlers run later than their hits, so what they read of the traced system is worked out before
 * the run, and fetched at the hit. A read is one such value: a tree whose leaves are constants and
 * what the site offers, with nothing in it that depends on the script's state. Equal reads of one
 * handler are one object.
 *
 * A read is fetched whether or not the handler will reach it. So a bad address is no error until
 * the handler asks for the value. */
#pragma once

#include "stap/point.h"

struct stap_builtin;
struct stap_hit; /* the backend's */
struct stap_read;
struct stap_runtime;

enum stap_read_kind {
    /* The backend never binds these four, and meets them only as operands. */
    STAP_READ_NUMBER, /* `constant` */
    STAP_READ_STRING, /* `constant` */
    STAP_READ_UNARY,  /* `op` operands[0] */
    STAP_READ_BINARY, /* operands[0] `op` operands[1] */

    /* These three are followed by `steps`, `address_of` and `pretty`. */
    STAP_READ_VARIABLE, /* $name, $return, $$vars ("$vars"), or @var("name@unit", "module") */
    STAP_READ_CAST,     /* @cast(operands[0], "name", "module") */
    STAP_READ_MEMBER,   /* from operands[0], by the C type that the backend found for that read */

    STAP_READ_CALL,    /* `builtin`, which is a fetched one, of the operands */
    STAP_READ_ENTRY,   /* operands[0] as it was on entry to the function that now returns */
    STAP_READ_COUNTER, /* @perf("name") */
};

enum stap_operator {
    STAP_ADD,
    STAP_SUBTRACT,
    STAP_MULTIPLY,
    STAP_DIVIDE,
    STAP_REMAINDER,
    STAP_SHIFT_LEFT,
    STAP_SHIFT_RIGHT,
    STAP_SHIFT_RIGHT_UNSIGNED,
    STAP_BIT_AND,
    STAP_BIT_OR,
    STAP_BIT_XOR,
    STAP_EQUAL,
    STAP_NOT_EQUAL,
    STAP_LESS,
    STAP_LESS_EQUAL,
    STAP_GREATER,
    STAP_GREATER_EQUAL,
    STAP_NEGATE,
    STAP_COMPLEMENT,
    STAP_NOT,
    /* No read has the rest. */
    STAP_PLUS,
    STAP_AND,
    STAP_OR,
    STAP_CONCATENATE,
    STAP_ACCUMULATE,
    STAP_STORE,
};

/* ->member, or [index] if `member` is NULL. */
struct stap_step {
    const char *member;
    struct stap_read *index;
};

enum {
    STAP_MOST_OPERANDS = 4
};

/* Gives the value that a read had at the hit, or returns stap_fail(). */
typedef bool stap_getter(const struct stap_read *read, struct stap_hit *hit,
                         struct stap_runtime *runtime, union stap_value *value);

struct stap_read {
    enum stap_read_kind kind;
    enum stap_type type; /* a string for $$vars and its like, for `pretty`, and as a builtin says */
    union stap_value constant;
    enum stap_operator op;
    const char *name;
    const char *module; /* or NULL */
    bool global;        /* it was written with @var */
    const struct stap_builtin *builtin;
    struct stap_read *operands[STAP_MOST_OPERANDS];
    size_t operand_count;
    const struct stap_step *steps;
    size_t step_count;
    bool address_of; /* &$x->member */
    int pretty;      /* 1 for $x$, 2 for $x$$ */

    /* The rest is the backend's. `get` is needed of the reads that a handler lists, by the time
     * that it first runs. */
    stap_getter *get;
    void *data;
};

/* As a script would spell it. */
void stap_read_print(struct out *out, const struct stap_read *read);
