/* A tracepoint's format, then a zero byte and a hit to read and print by it. */
#include "fuzz.h"
#include "tracepoint/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    size_t start = MIN(strlen(text) + 1, size);
    const struct tracepoint_bytes hit = {data + start, size - start};
    const struct tracepoint_machine machine = {.big_endian = size % 4 == 0, .long_size = 8};
    AUTO(arena_deinit) struct arena arena = {0};
    const struct tracepoint_format *format = tracepoint_format_parse("a", text, &machine, &arena);
    if (!format)
        return 0;

    AUTO(out_deinit) struct out out = {0};
    VEC_FOREACH (field, &format->fields) {
        struct value value = tracepoint_field_value(field, hit, &out);
        BUG_UNLESS(value.kind == field->kind || value.kind == VALUE_ABSENT);
    }
    out.length = 0;
    struct trace_printer *printer = trace_printer_create(format);
    trace_printer_put(printer, &out, hit, NULL);
    trace_printer_destroy(printer);
    BUG_UNLESS(!strchr(out_peek(&out), '\n'));
    return 0;
}
