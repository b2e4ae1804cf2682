/* The arguments of a tracepoint's print format. libtraceevent parses them, but its evaluator looks
 * up names at each hit, trusts offsets and is not for threads, so they are compiled to this form. */
#pragma once

#include "base/out.h"
#include "perfdata/sample.h"

struct tep_print_arg;
struct tep_format_field;
struct trace_expression;

struct trace_bytes {
    const uint8_t *data;
    size_t size;
};

/* NULL if the argument uses something that only the kernel can evaluate. */
const struct trace_expression *trace_expression_compile(struct arena *arena, struct tep_event *format,
                                                        const struct tep_print_arg *argument);

uint64_t trace_expression_number(const struct trace_expression *expression,
                                 const struct sample *sample);
/* The array that it names; empty if it is something else. */
struct trace_bytes trace_expression_bytes(const struct trace_expression *expression,
                                          const struct sample *sample);
/* As %s shows it. */
void trace_expression_put(const struct trace_expression *expression, struct out *out,
                          const struct sample *sample);

/* NULL unless it is just a field. */
const struct tep_format_field *trace_expression_field(const struct trace_expression *expression);
/* The field that holds the width of a signed bit-field, or NULL: see event/signed_bits.h. */
const struct tep_format_field *trace_field_width(const struct tep_format_field *field);

/* A field's contents, wherever they are stored; empty if they are not inside the hit. */
struct trace_bytes trace_field_bytes(const struct tep_format_field *field,
                                     const struct sample *sample);
void trace_put_string(struct out *out, struct trace_bytes bytes);
void trace_put_hex(struct out *out, struct trace_bytes bytes, const char *separator);
/* A copy of a C string literal's text with its escapes undone. */
char *trace_unescape(struct arena *arena, const char *text);
