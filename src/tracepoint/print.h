/* A tracepoint's print format, compiled once and then run for each hit, by any thread. Strings are
 * escaped. A format that cannot be compiled shows every field as NAME=VALUE. */
#pragma once

#include "tracepoint/field.h"

/* Names kernel addresses for %ps and %pS. `find` returns NULL if it knows no name. */
struct trace_symbols {
    const char *(*find)(void *context, uint64_t address, uint64_t *offset);
    void *context;
};

/* The format must outlive it. */
ALLOCATOR struct trace_printer *trace_printer_create(const struct tracepoint_format *format);
void trace_printer_destroy(struct trace_printer *printer);
/* What perf shows after the event's name, without a newline. `symbols` may be NULL. */
void trace_printer_put(const struct trace_printer *printer, struct out *out,
                       struct tracepoint_bytes hit, const struct trace_symbols *symbols);
/* One field, into a buffer that does not drain. A number is written as the format writes it or, if
 * it is an unsigned long that the format does not write as a number, in hexadecimal. */
void trace_printer_put_field(const struct trace_printer *printer, struct out *out,
                             const struct tracepoint_field *field, struct tracepoint_bytes hit);
