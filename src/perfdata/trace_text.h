/* The fields of a tracepoint's or a probe's hit, as text. Nothing is read outside the hit's bytes,
 * whatever the format says, and strings are escaped. Any thread may call these at any time. */
#pragma once

#include "base/out.h"
#include "perfdata/sample.h"

struct tep_format_field;

/* One field, as tep_find_any_field() gives it for the sample's format: a number in decimal, a
 * pointer in hexadecimal, a string as it is, another array as its bytes. */
void trace_put_field(struct out *out, const struct tep_format_field *field,
                     const struct sample *sample);
/* The value of a field of 1, 2, 4 or 8 bytes, with its sign extended if it has one. */
uint64_t trace_field_number(const struct tep_format_field *field, const struct sample *sample);

/* Whether the field only says how wide another is, and so is not for showing. */
bool trace_field_is_width(const struct tep_format_field *field);

/* Names kernel addresses for %ps and %pS. `find` returns NULL if it knows no name. */
struct trace_symbols {
    const char *(*find)(void *context, uint64_t address, uint64_t *offset);
    void *context;
};

/* An event's print format, compiled. The format must outlive it. */
ALLOCATOR struct trace_printer *trace_printer_create(struct tep_event *format);
void trace_printer_destroy(struct trace_printer *printer);
/* What perf shows after the event's name, without a newline. `symbols` may be NULL. */
void trace_printer_put(const struct trace_printer *printer, struct out *out,
                       const struct sample *sample, const struct trace_symbols *symbols);
