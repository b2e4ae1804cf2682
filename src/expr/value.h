/* What a field, a key or an expression holds, and how that is written. */
#pragma once

#include "base/out.h"
#include "base/vec.h"

enum value_kind {
    VALUE_ABSENT,
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_REAL, /* `number` holds the bits of a double */
    VALUE_TEXT,
    VALUE_STACK,
};

/* A name for the numbers whose bits under `mask` equal `bits`. */
struct number_name {
    uint64_t bits, mask;
    const char *name;
    const char *c_name; /* with its prefix, or NULL if that is `name` */
};

/* How people read a number. What no name accounts for is written in the radix. */
struct number_style {
    int radix;                       /* 8, 10 or 16 */
    const struct number_name *names; /* ends with a NULL name; may be NULL */
    bool as_in_c;
};

extern const struct number_style hex_style, octal_style;
/* Of a text that spells out an array, a struct or an address, and so is never quoted. */
extern const struct number_style composite_style;

struct value {
    enum value_kind kind;
    uint64_t number;                  /* sign-extended; for a stack, its depth */
    const struct number_style *style; /* NULL for decimal */
    union {
        const char *text;
        const struct code_function *const *stack; /* innermost first */
    };
};

typedef VEC(struct value) value_vec;

static inline struct value signed_value(int64_t number)
{
    return (struct value){.kind = VALUE_SIGNED, .number = (uint64_t)number};
}

static inline struct value unsigned_value(uint64_t number, const struct number_style *style)
{
    return (struct value){.kind = VALUE_UNSIGNED, .number = number, .style = style};
}

static inline struct value text_value(const char *text)
{
    return (struct value){.kind = text ? VALUE_TEXT : VALUE_ABSENT, .text = text};
}

static inline struct value composite_value(const char *text)
{
    return (struct value){.kind = VALUE_TEXT, .style = &composite_style, .text = text};
}

static inline bool kind_is_number(enum value_kind kind)
{
    return kind == VALUE_SIGNED || kind == VALUE_UNSIGNED;
}

static inline bool kind_is_arithmetic(enum value_kind kind)
{
    return kind_is_number(kind) || kind == VALUE_REAL;
}

/* Wide enough to compare and add numbers of either sign. Arenas align to no more than 8. */
typedef __int128 wide_number __attribute__((aligned(8)));

static inline wide_number value_number(const struct value *value)
{
    return value->kind == VALUE_SIGNED ? (wide_number)(int64_t)value->number : value->number;
}

static inline bool is_number_size(size_t bytes)
{
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

/* The low `bits` of a number, extended by zeros or by their sign. 0 bits stand for all. */
static inline uint64_t extend_bits(uint64_t number, size_t bits, bool is_signed)
{
    size_t unused = bits && bits < 64 ? 64 - bits : 0;
    number <<= unused;
    return is_signed ? (uint64_t)((int64_t)number >> unused) : number >> unused;
}

/* From the bits of a float or a double, which have `size` bytes. */
struct value real_value(uint64_t bits, size_t size);

static inline struct value double_value(double real)
{
    struct value value = {.kind = VALUE_REAL};
    memcpy(&value.number, &real, sizeof real);
    return value;
}

static inline double value_real(const struct value *value)
{
    double real;
    memcpy(&real, &value->number, sizeof real);
    return real;
}

/* An order for rows that are otherwise equal. */
int value_compare(const struct value *a, const struct value *b);

void out_wide_number(struct out *out, wide_number number);
/* For people. Not for stacks. */
void out_value(struct out *out, const struct value *value, bool quote_text);
