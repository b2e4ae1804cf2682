/* The arguments of a print format: C expressions whose names are the hit's fields and the kernel's
 * helper macros. Their scope is the hit, a struct tracepoint_bytes. */
#pragma once

#include "expr/parser.h"
#include "tracepoint/field.h"

/* The context of a parser of this syntax. A call of a function of the kernel's is a problem. */
struct argument_names {
    const struct tracepoint_format *format;
    bool unknown; /* set on meeting a constant whose value the kernel left out */
};

extern const struct expr_syntax argument_syntax;

/* The field that the argument is, or NULL if it is anything else. */
const struct tracepoint_field *argument_field(const struct expr *argument);
/* The same, or the array that it is an element of. */
const struct tracepoint_field *argument_source(const struct expr *argument);
/* 0 if it is no number. */
uint64_t argument_number(const struct expr *argument, struct tracepoint_bytes hit);
/* The array that it stands for; empty if it is something else. */
struct tracepoint_bytes argument_bytes(const struct expr *argument, struct tracepoint_bytes hit);
/* As %s shows it. */
void argument_put(struct out *out, const struct expr *argument, struct tracepoint_bytes hit,
                  const struct tracepoint_machine *machine);
