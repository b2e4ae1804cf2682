/* The arguments of a tracepoint's print format, parsed once and evaluated for each hit. */
#pragma once

#include "base/out.h"
#include "tracepoint/field.h"

enum expression_kind {
    EXPRESSION_CONSTANT,
    EXPRESSION_FIELD,
    EXPRESSION_FIELD_SIZE,
    EXPRESSION_ELEMENT,
    EXPRESSION_CAST,
    EXPRESSION_OPERATOR,
    EXPRESSION_CHOICE,
    EXPRESSION_FLAGS,
    EXPRESSION_SYMBOLIC,
    EXPRESSION_HEX,
    EXPRESSION_NUMBERS,
    EXPRESSION_BIT_MASK,
    EXPRESSION_CPU_LIST,
};

struct named_value {
    uint64_t value;
    const char *name;
};

struct trace_expression {
    enum expression_kind kind;
    const struct trace_expression *operands[3];
    const struct tracepoint_field *field;
    const struct map *strings;
    uint64_t value;   /* a constant; an operator's characters; a cast's or an element's bytes */
    const char *text; /* a constant's, or what goes between flags or bytes */
    bool is_unsigned;
    unsigned height;
    uint64_t element_size; /* of what a cast to a pointer points at, or 0 */
    struct named_value *names;
    size_t name_count;
};

#define OPERATOR_CODE(first, second) ((first) << 8 | (second))

/* In print_parse.c. What is returned is never NULL, but is not to be used once a flag is set. */
struct trace_parser {
    const char *at;
    const struct tracepoint_format *format;
    struct arena *arena;
    unsigned depth;
    bool failed;  /* it is malformed, or calls a function of the kernel's */
    bool unknown; /* it has a constant whose value the kernel left out */
};

/* Skips space, and then the token if it is there. */
bool trace_parser_accept(struct trace_parser *parser, const char *token);
/* Adjacent literals, joined and with their escapes undone. */
char *trace_parse_string(struct trace_parser *parser);
struct trace_expression *trace_parse_expression(struct trace_parser *parser);

uint64_t trace_expression_number(const struct trace_expression *expression,
                                 struct tracepoint_bytes hit);
/* The array that it names; empty if it is something else. */
struct tracepoint_bytes trace_expression_bytes(const struct trace_expression *expression,
                                               struct tracepoint_bytes hit);
/* As %s shows it. */
void trace_expression_put(const struct trace_expression *expression, struct out *out,
                          struct tracepoint_bytes hit);
