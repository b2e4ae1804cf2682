#include "expr/expr.h"

#include <fnmatch.h>
#include <math.h>

enum value_kind expr_result_kind(enum expr_op op, enum value_kind left, enum value_kind right)
{
    if (left == VALUE_TEXT && right == VALUE_TEXT)
        return op <= EXPR_UNEQUAL ? VALUE_SIGNED : VALUE_ABSENT;
    if (op == EXPR_MATCHES || !kind_is_arithmetic(left) || !kind_is_arithmetic(right))
        return VALUE_ABSENT;
    bool real = left == VALUE_REAL || right == VALUE_REAL;
    if (real && (op == EXPR_SHARES_BITS || op >= EXPR_REMAINDER))
        return VALUE_ABSENT;
    if (expr_is_comparison(op))
        return VALUE_SIGNED;
    if (real)
        return VALUE_REAL;
    return op >= EXPR_SHIFT_LEFT || left == right ? left : VALUE_UNSIGNED;
}

static enum value_kind kind_of(const struct expr *node)
{
    const struct expr *const *operands = node->operands;
    if (node->op == EXPR_CONSTANT)
        return node->constant.kind;
    if (node->op == EXPR_CHOICE)
        return operands[1]->kind == operands[2]->kind ? operands[1]->kind : VALUE_ABSENT;
    if (node->op >= EXPR_ADD)
        return expr_result_kind(node->op, operands[0]->kind, operands[1]->kind);
    return node->op >= EXPR_NOT ? VALUE_SIGNED : node->kind;
}

const struct expr *expr_create(struct arena *arena, struct expr node)
{
    bool constant = node.op > EXPR_NAME;
    for (size_t i = 0; i < COUNT_OF(node.operands) && node.operands[i]; i++) {
        node.height = MAX(node.height, node.operands[i]->height + 1);
        constant &= node.operands[i]->op == EXPR_CONSTANT;
    }
    if (constant)
        node = (struct expr){.op = EXPR_CONSTANT, .constant = expr_evaluate(&node, NULL)};
    node.kind = kind_of(&node);
    return arena_copy(arena, &node, sizeof node);
}

static double as_real(const struct value *value)
{
    return value->kind == VALUE_REAL ? value_real(value) : (double)value_number(value);
}

/* `order` is -1, 0 or 1. */
static inline bool order_satisfies(enum expr_op op, int order)
{
    static const bool outcomes[][3] = {
        [EXPR_EQUAL] = {0, 1, 0},   [EXPR_UNEQUAL] = {1, 0, 1}, [EXPR_LESS] = {1, 0, 0},
        [EXPR_AT_MOST] = {1, 1, 0}, [EXPR_GREATER] = {0, 0, 1}, [EXPR_AT_LEAST] = {0, 1, 1}};
    return outcomes[op][order + 1];
}

static bool compare_others(enum expr_op op, const struct value *a, const struct value *b)
{
    if (expr_result_kind(op, a->kind, b->kind) == VALUE_ABSENT)
        return false;
    if (op == EXPR_MATCHES)
        return fnmatch(b->text, a->text, 0) == 0;
    if (a->kind == VALUE_TEXT)
        return (strcmp(a->text, b->text) == 0) == (op == EXPR_EQUAL);
    if (isunordered(as_real(a), as_real(b)))
        return op == EXPR_UNEQUAL;
    return order_satisfies(op, COMPARE(as_real(a), as_real(b)));
}

static inline bool compare(enum expr_op op, const struct value *a, const struct value *b)
{
    if (!kind_is_number(a->kind) || !kind_is_number(b->kind) || op == EXPR_MATCHES)
        return compare_others(op, a, b);
    if (op == EXPR_SHARES_BITS)
        return a->number & b->number;
    if (LIKELY((a->number | b->number) <= INT64_MAX)) /* then their kinds do not matter */
        return order_satisfies(op, COMPARE(a->number, b->number));
    return order_satisfies(op, value_compare(a, b));
}

static struct value calculate_real(enum expr_op op, double a, double b)
{
    switch (op) {
    case EXPR_ADD:
        return double_value(a + b);
    case EXPR_SUBTRACT:
        return double_value(a - b);
    case EXPR_MULTIPLY:
        return double_value(a * b);
    default:
        return b != 0 ? double_value(a / b) : (struct value){0};
    }
}

/* Wraps around at 64 bits. The one signed quotient that overflows is a negation. */
static uint64_t calculate_whole(enum expr_op op, uint64_t a, uint64_t b, bool is_signed)
{
    switch (op) {
    case EXPR_ADD:
        return a + b;
    case EXPR_SUBTRACT:
        return a - b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_DIVIDE:
        if (!is_signed)
            return a / b;
        return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case EXPR_REMAINDER:
        return a - b * calculate_whole(EXPR_DIVIDE, a, b, is_signed);
    case EXPR_BIT_AND:
        return a & b;
    case EXPR_BIT_OR:
        return a | b;
    case EXPR_BIT_XOR:
        return a ^ b;
    case EXPR_SHIFT_LEFT:
        return b < 64 ? a << b : 0;
    default:
        return b < 64 ? extend_bits(a >> b, 64 - b, is_signed) : 0;
    }
}

static struct value calculate(enum expr_op op, const struct value *a, const struct value *b)
{
    enum value_kind kind = expr_result_kind(op, a->kind, b->kind);
    if (kind == VALUE_REAL)
        return calculate_real(op, as_real(a), as_real(b));
    if (kind == VALUE_ABSENT || (!b->number && (op == EXPR_DIVIDE || op == EXPR_REMAINDER)))
        return (struct value){0};
    return (struct value){
        .kind = kind, .number = calculate_whole(op, a->number, b->number, kind == VALUE_SIGNED)};
}

/* Most operands are leaves, which are spared a level of recursion. */
static inline struct value operand(const struct expr *expr, const void *scope)
{
    if (expr->op == EXPR_NAME)
        return expr->read(expr, scope);
    return expr->op == EXPR_CONSTANT ? expr->constant : expr_evaluate(expr, scope);
}

/* Kept apart, so that walking && and || needs no room for values. */
__attribute__((noinline)) static bool term_holds(const struct expr *term, const void *scope)
{
    if (!expr_is_comparison(term->op)) {
        struct value value = operand(term, scope);
        return value.kind == VALUE_REAL ? value_real(&value) != 0 : value.number != 0;
    }
    const struct expr *left = term->operands[0], *right = term->operands[1];
    struct value a = operand(left, scope), b;
    const struct value *other = &b;
    if (right->op == EXPR_WORD)
        other = expr_word_as(right, a.kind);
    else
        b = operand(right, scope);
    return compare(term->op, &a, other);
}

static inline bool holds(const struct expr *expr, const void *scope)
{
    bool joins = expr->op >= EXPR_NOT && expr->op <= EXPR_OR;
    return joins ? expr_holds(expr, scope) : term_holds(expr, scope);
}

bool expr_holds(const struct expr *expr, const void *scope)
{
    switch (expr->op) {
    case EXPR_NOT:
        return !holds(expr->operands[0], scope);
    case EXPR_AND:
        return holds(expr->operands[0], scope) && holds(expr->operands[1], scope);
    case EXPR_OR:
        return holds(expr->operands[0], scope) || holds(expr->operands[1], scope);
    default:
        return term_holds(expr, scope);
    }
}

struct value expr_evaluate(const struct expr *expr, const void *scope)
{
    const struct expr *const *operands = expr->operands;
    if (expr->op >= EXPR_ADD) {
        struct value a = operand(operands[0], scope), b = operand(operands[1], scope);
        return calculate(expr->op, &a, &b);
    }
    switch (expr->op) {
    case EXPR_CONSTANT:
        return expr->constant;
    case EXPR_WORD:
        return *expr_word_as(expr, VALUE_TEXT);
    case EXPR_NAME:
        return expr->read(expr, scope);
    case EXPR_CHOICE:
        return operand(operands[expr_holds(operands[0], scope) ? 1 : 2], scope);
    case EXPR_CAST: {
        struct value value = operand(operands[0], scope);
        if (!kind_is_number(value.kind))
            return value;
        bool is_signed = expr->kind == VALUE_SIGNED;
        return (struct value){.kind = expr->kind,
                              .number =
                                  extend_bits(value.number, expr->constant.number, is_signed)};
    }
    default:
        return signed_value(expr_holds(expr, scope));
    }
}
