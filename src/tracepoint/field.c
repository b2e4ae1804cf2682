#include "tracepoint/field.h"

#include "base/hex.h"
#include "tracepoint/companions.h"

#include <byteswap.h>

static struct tracepoint_bytes part_of(struct tracepoint_bytes hit, size_t offset, size_t size)
{
    if (!size || offset > hit.size || size > hit.size - offset)
        return (struct tracepoint_bytes){0};
    return (struct tracepoint_bytes){hit.data + offset, size};
}

static inline uint64_t load(const struct tracepoint_field *field, struct tracepoint_bytes bytes)
{
    uint64_t value = 0;
    if (bytes.size == sizeof(uint32_t))
        memcpy(&value, bytes.data, sizeof(uint32_t));
    else if (bytes.size == sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    else if (bytes.size && bytes.size < sizeof value)
        memcpy(&value, bytes.data, bytes.size);
    return value && field->big_endian ? bswap_64(value) >> (64 - 8 * bytes.size) : value;
}

static inline uint64_t load_extended(const struct tracepoint_field *field,
                                     struct tracepoint_bytes bytes)
{
    return extend_bits(load(field, bytes), 8 * bytes.size, field->is_signed);
}

uint64_t tracepoint_field_number(const struct tracepoint_field *field, struct tracepoint_bytes hit)
{
    uint64_t value = load_extended(field, part_of(hit, field->offset, field->size));
    const struct tracepoint_field *width = field->width;
    if (!width)
        return value;
    return extend_bits(value, load(width, part_of(hit, width->offset, width->size)), true);
}

/* What the dynamic field's location of this index points at. */
static struct tracepoint_bytes follow(const struct tracepoint_field *field,
                                      struct tracepoint_bytes hit, size_t index)
{
    size_t size = MIN(field->size, sizeof(uint32_t)), offset = field->offset + index * size;
    uint64_t location = load(field, part_of(hit, offset, size));
    size_t base = field->is_relative ? offset + size : 0;
    return part_of(hit, base + (location & UINT16_MAX), location >> 16);
}

struct tracepoint_bytes tracepoint_field_bytes(const struct tracepoint_field *field,
                                               struct tracepoint_bytes hit)
{
    if (field->is_dynamic)
        return follow(field, hit, 0);
    /* An array of no size takes the rest. */
    return part_of(hit, field->offset, field->size ? field->size : hit.size - field->offset);
}

uint64_t tracepoint_element(const struct tracepoint_field *field, struct tracepoint_bytes array,
                            uint64_t index, size_t size)
{
    return index < array.size ? load(field, part_of(array, index * size, size)) : 0;
}

/* False if there is none: a probe's string of no bytes, not even a zero, could not be fetched. */
static bool append_string(struct out *text, struct tracepoint_bytes bytes)
{
    if (bytes.size)
        out_bytes(text, bytes.data, strnlen((const char *)bytes.data, bytes.size));
    return bytes.size;
}

static void append_strings(struct out *text, const struct tracepoint_field *field,
                           struct tracepoint_bytes hit)
{
    for (size_t i = 0; i < field->size / sizeof(uint32_t); i++) {
        out_string(text, i ? "," : "");
        if (!append_string(text, follow(field, hit, i)))
            out_char(text, '?');
    }
}

static void append_numbers(struct out *text, const struct tracepoint_field *field,
                           struct tracepoint_bytes hit)
{
    struct tracepoint_bytes array = tracepoint_field_bytes(field, hit);
    size_t size = is_number_size(field->item_size) ? field->item_size : 1;
    for (size_t i = 0; i < array.size / size; i++) {
        struct value item = {.kind = field->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED,
                             .number = load_extended(field, part_of(array, i * size, size)),
                             .style = field->style};
        out_string(text, i ? "," : "");
        out_value(text, &item, false);
    }
}

struct value tracepoint_field_value(const struct tracepoint_field *field,
                                    struct tracepoint_bytes hit, struct out *scratch)
{
    if (field->companions)
        return companions_value(field, hit, scratch);
    if (field->form == TRACEPOINT_NUMBER) {
        if (field->offset + field->size > hit.size)
            return (struct value){0};
        uint64_t number = tracepoint_field_number(field, hit);
        if (field->kind == VALUE_REAL)
            return real_value(number, field->size);
        return (struct value){.kind = field->kind, .number = number, .style = field->style};
    }
    scratch->length = 0;
    if (field->form == TRACEPOINT_STRING) {
        bool fetched = append_string(scratch, tracepoint_field_bytes(field, hit));
        return text_value(fetched ? out_peek(scratch) : NULL);
    }
    out_char(scratch, '{');
    (field->form == TRACEPOINT_STRINGS ? append_strings : append_numbers)(scratch, field, hit);
    out_char(scratch, '}');
    return composite_value(out_peek(scratch));
}

void tracepoint_put_string(struct out *out, struct tracepoint_bytes bytes)
{
    if (bytes.size)
        out_text_bytes(out, (const char *)bytes.data,
                       strnlen((const char *)bytes.data, bytes.size));
}

void tracepoint_put_hex(struct out *out, struct tracepoint_bytes bytes, const char *separator)
{
    size_t size = bytes.size * (2 + strlen(separator));
    char *to = out_reserve(out, size);
    for (size_t i = 0; i < bytes.size; i++) {
        to = byte_digits(to, bytes.data[i]);
        for (const char *part = separator; *part; part++)
            *to++ = *part;
    }
    out->length += size ? size - strlen(separator) : 0;
}

void tracepoint_put_value(struct out *out, const struct tracepoint_field *field,
                          struct tracepoint_bytes hit, bool quote_text)
{
    AUTO(out_deinit) struct out scratch = {0};
    struct value value = tracepoint_field_value(field, hit, &scratch);
    out_value(out, &value, quote_text);
}

void tracepoint_field_put(struct out *out, const struct tracepoint_field *field,
                          struct tracepoint_bytes hit)
{
    if (tracepoint_field_is_ours(field) || field->form == TRACEPOINT_STRINGS) {
        tracepoint_put_value(out, field, hit, false);
    } else if (field->is_bytes) {
        tracepoint_put_string(out, tracepoint_field_bytes(field, hit));
    } else if (field->is_array || field->is_dynamic || field->size > sizeof(uint64_t)) {
        out_string(out, "ARRAY[");
        tracepoint_put_hex(out, tracepoint_field_bytes(field, hit), ", ");
        out_char(out, ']');
    } else if (field->is_pointer) {
        out_string(out, "0x");
        out_hex(out, tracepoint_field_number(field, hit), 0);
    } else if (field->is_signed) {
        out_signed(out, (int64_t)tracepoint_field_number(field, hit), 0);
    } else {
        out_unsigned(out, tracepoint_field_number(field, hit), 0);
    }
}
