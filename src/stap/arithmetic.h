/* The operators on numbers. They wrap around, and a shift counts modulo 64, as in SystemTap. */
#pragma once

#include "stap/read.h"

#include <string.h>

/* From the bits of a float to those of an equal double. */
static inline int64_t stap_widen_float(int64_t number)
{
    uint32_t bits = (uint32_t)number;
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    double wide = narrow;
    memcpy(&number, &wide, sizeof number);
    return number;
}

static inline bool stap_is_comparison(enum stap_operator op)
{
    return op >= STAP_EQUAL && op <= STAP_GREATER_EQUAL;
}

static inline bool stap_divides(enum stap_operator op)
{
    return op == STAP_DIVIDE || op == STAP_REMAINDER;
}

/* An operator that divides needs a `right` other than 0. A unary one ignores it. */
static inline int64_t stap_operate(enum stap_operator op, int64_t left, int64_t right)
{
    uint64_t a = (uint64_t)left, b = (uint64_t)right;
    switch (op) {
    case STAP_ADD:
        return (int64_t)(a + b);
    case STAP_SUBTRACT:
        return (int64_t)(a - b);
    case STAP_MULTIPLY:
        return (int64_t)(a * b);
    case STAP_DIVIDE:
        return right == -1 ? (int64_t)(0 - a) : left / right;
    case STAP_REMAINDER:
        return right == -1 ? 0 : left % right;
    case STAP_SHIFT_LEFT:
        return (int64_t)(a << (b & 63));
    case STAP_SHIFT_RIGHT:
        return left >> (b & 63);
    case STAP_SHIFT_RIGHT_UNSIGNED:
        return (int64_t)(a >> (b & 63));
    case STAP_BIT_AND:
        return left & right;
    case STAP_BIT_OR:
        return left | right;
    case STAP_BIT_XOR:
        return left ^ right;
    case STAP_EQUAL:
        return left == right;
    case STAP_NOT_EQUAL:
        return left != right;
    case STAP_LESS:
        return left < right;
    case STAP_LESS_EQUAL:
        return left <= right;
    case STAP_GREATER:
        return left > right;
    case STAP_GREATER_EQUAL:
        return left >= right;
    case STAP_NEGATE:
        return (int64_t)(0 - a);
    case STAP_COMPLEMENT:
        return ~left;
    case STAP_NOT:
        return !left;
    default:
        return left;
    }
}
