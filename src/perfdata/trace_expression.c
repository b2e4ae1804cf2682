#include "perfdata/trace_expression.h"

#include "base/text.h"
#include "event/signed_bits.h"
#include "perfdata/trace_text.h"

#include <event-parse.h>

static uint64_t load(const struct tep_format_field *field, const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    if (size == sizeof(uint32_t))
        memcpy(&value, bytes, sizeof(uint32_t));
    else if (size == sizeof value)
        memcpy(&value, bytes, sizeof value);
    else if (size && size < sizeof value)
        memcpy(&value, bytes, size);
    return value && tep_is_file_bigendian(field->event->tep) ? bswap_64(value) >> (64 - 8 * size)
                                                             : value;
}

static uint64_t narrow(uint64_t value, size_t bits, bool is_unsigned)
{
    size_t unused = bits && bits < 64 ? 64 - bits : 0;
    return is_unsigned ? value << unused >> unused
                       : (uint64_t)((int64_t)(value << unused) >> unused);
}

static struct trace_bytes raw_part(const struct sample *sample, uint64_t offset, uint64_t size)
{
    bool inside = offset <= sample->raw_size && size <= sample->raw_size - offset && size;
    return inside ? (struct trace_bytes){sample->raw + offset, size} : (struct trace_bytes){0};
}

static uint64_t stored_number(const struct tep_format_field *field, const struct sample *sample)
{
    struct trace_bytes bytes = raw_part(sample, (uint64_t)field->offset, (uint64_t)field->size);
    return narrow(load(field, bytes.data, bytes.size), 8 * bytes.size,
                  !(field->flags & TEP_FIELD_IS_SIGNED));
}

const struct tep_format_field *trace_field_width(const struct tep_format_field *field)
{
    size_t size = strlen(field->name);
    for (const struct tep_format_field *other = field->next; other; other = other->next)
        if (strncmp(other->name, field->name, size) == 0 &&
            text_equals(other->name + size, SIGNED_BITS_SUFFIX))
            return other;
    return NULL;
}

bool trace_field_is_width(const struct tep_format_field *field)
{
    return text_ends_with(field->name, SIGNED_BITS_SUFFIX);
}

static uint64_t field_number(const struct tep_format_field *field,
                             const struct tep_format_field *width, const struct sample *sample)
{
    uint64_t value = stored_number(field, sample);
    return width ? narrow(value, stored_number(width, sample), false) : value;
}

uint64_t trace_field_number(const struct tep_format_field *field, const struct sample *sample)
{
    return field_number(field, trace_field_width(field), sample);
}

struct trace_bytes trace_field_bytes(const struct tep_format_field *field,
                                     const struct sample *sample)
{
    uint64_t offset = (uint64_t)field->offset, size = (uint64_t)field->size;
    if (!(field->flags & TEP_FIELD_IS_DYNAMIC)) /* an array of no size takes the rest */
        return raw_part(sample, offset, size ? size : sample->raw_size - offset);
    uint32_t place = (uint32_t)stored_number(field, sample);
    uint64_t base = field->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0;
    return raw_part(sample, base + (place & UINT16_MAX), place >> 16);
}

static uint64_t operate(uint64_t code, uint64_t a, uint64_t b, bool is_unsigned)
{
    int order = is_unsigned ? COMPARE(a, b) : COMPARE((int64_t)a, (int64_t)b);
    switch (code) { /* clang-format off */
    case OPERATOR_CODE('+', 0): return a + b;
    case OPERATOR_CODE('-', 0): return a - b;
    case OPERATOR_CODE('*', 0): return a * b;
    case OPERATOR_CODE('/', 0): return b ? a / b : 0;
    case OPERATOR_CODE('%', 0): return b ? a % b : 0;
    case OPERATOR_CODE('&', 0): return a & b;
    case OPERATOR_CODE('|', 0): return a | b;
    case OPERATOR_CODE('^', 0): return a ^ b;
    case OPERATOR_CODE('~', 0): return ~b;
    case OPERATOR_CODE('!', 0): return !b;
    case OPERATOR_CODE('<', '<'): return b < 64 ? a << b : 0;
    case OPERATOR_CODE('>', '>'): return b < 64 ? a >> b : 0;
    case OPERATOR_CODE('&', '&'): return a && b;
    case OPERATOR_CODE('|', '|'): return a || b;
    case OPERATOR_CODE('=', '='): return order == 0;
    case OPERATOR_CODE('!', '='): return order != 0;
    case OPERATOR_CODE('<', 0): return order < 0;
    case OPERATOR_CODE('>', 0): return order > 0;
    case OPERATOR_CODE('<', '='): return order <= 0;
    case OPERATOR_CODE('>', '='): return order >= 0;
    default: return 0;
    } /* clang-format on */
}

static const struct trace_expression *chosen(const struct trace_expression *choice,
                                             const struct sample *sample)
{
    return choice->operands[trace_expression_number(choice->operands[0], sample) ? 1 : 2];
}

uint64_t trace_expression_number(const struct trace_expression *expression,
                                 const struct sample *sample)
{
    const struct trace_expression *const *operands = expression->operands;
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return expression->value;
    case EXPRESSION_FIELD:
        return field_number(expression->field, expression->width, sample);
    case EXPRESSION_FIELD_SIZE:
        return trace_field_bytes(expression->field, sample).size;
    case EXPRESSION_ELEMENT: {
        struct trace_bytes array = trace_field_bytes(expression->field, sample);
        uint64_t index = trace_expression_number(operands[0], sample), size = expression->value;
        return index < array.size / size ? load(expression->field, array.data + index * size, size)
                                         : 0;
    }
    case EXPRESSION_CAST:
        return narrow(trace_expression_number(operands[0], sample), 8 * expression->value,
                      expression->is_unsigned);
    case EXPRESSION_OPERATOR:
        return operate(expression->value, trace_expression_number(operands[0], sample),
                       trace_expression_number(operands[1], sample), expression->is_unsigned);
    case EXPRESSION_CHOICE:
        return trace_expression_number(chosen(expression, sample), sample);
    default:
        return 0;
    }
}

struct trace_bytes trace_expression_bytes(const struct trace_expression *expression,
                                          const struct sample *sample)
{
    while (expression->kind == EXPRESSION_CAST)
        expression = expression->operands[0];
    if (expression->kind == EXPRESSION_CHOICE)
        return trace_expression_bytes(chosen(expression, sample), sample);
    return expression->kind == EXPRESSION_FIELD ? trace_field_bytes(expression->field, sample)
                                                : (struct trace_bytes){0};
}

void trace_put_string(struct out *out, struct trace_bytes bytes)
{
    if (bytes.size)
        out_text_bytes(out, (const char *)bytes.data,
                       strnlen((const char *)bytes.data, bytes.size));
}

void trace_put_hex(struct out *out, struct trace_bytes bytes, const char *separator)
{
    for (size_t i = 0; i < bytes.size; i++) {
        out_string(out, i ? separator : "");
        out_hex(out, bytes.data[i] >> 4, 0);
        out_hex(out, bytes.data[i] & 15, 0);
    }
}

static void put_prefixed(struct out *out, uint64_t value)
{
    out_string(out, "0x");
    out_hex(out, value, 0);
}

static void put_flags(const struct trace_expression *flags, struct out *out, uint64_t left)
{
    const char *separator = "";
    for (size_t i = 0; i < flags->name_count && left; i++) {
        uint64_t bits = flags->names[i].value;
        if (bits && (left & bits) == bits) {
            out_text(out, separator);
            out_text(out, flags->names[i].name);
            separator = flags->text;
            left &= ~bits;
        }
    }
    if (left) {
        out_text(out, separator);
        put_prefixed(out, left);
    }
}

static void put_symbolic(const struct trace_expression *symbolic, struct out *out, uint64_t value)
{
    for (size_t i = 0; i < symbolic->name_count; i++) {
        if (symbolic->names[i].value == value) {
            out_text(out, symbolic->names[i].name);
            return;
        }
    }
    put_prefixed(out, value);
}

static void put_numbers(const struct trace_expression *numbers, struct out *out,
                        const struct sample *sample)
{
    const struct tep_format_field *field = numbers->operands[0]->field;
    struct trace_bytes array = trace_field_bytes(field, sample);
    uint64_t count = trace_expression_number(numbers->operands[1], sample);
    uint64_t size = trace_expression_number(numbers->operands[2], sample);
    out_char(out, '{');
    for (uint64_t i = 0; size && size <= sizeof(uint64_t) && i < MIN(count, array.size / size);
         i++) {
        out_string(out, i ? "," : "");
        put_prefixed(out, load(field, array.data + i * size, size));
    }
    out_char(out, '}');
}

static void put_bit_mask(struct out *out, struct trace_bytes mask)
{
    for (size_t left = mask.size; left--;) {
        trace_put_hex(out, (struct trace_bytes){mask.data + left, 1}, "");
        out_string(out, left && left % 4 == 0 ? "," : "");
    }
}

static void put_cpu_list(struct out *out, struct trace_bytes mask)
{
    const char *separator = "";
    for (size_t cpu = 0, first = 0; cpu <= 8 * mask.size; cpu++) {
        if (cpu < 8 * mask.size && mask.data[cpu / 8] >> cpu % 8 & 1)
            continue;
        if (first < cpu) {
            out_printf(out, first + 1 < cpu ? "%s%zu-%zu" : "%s%zu", separator, first, cpu - 1);
            separator = ",";
        }
        first = cpu + 1;
    }
}

static void put_field_as_string(const struct tep_format_field *field, struct out *out,
                                const struct sample *sample)
{
    if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || field->size < 4) {
        trace_put_string(out, trace_field_bytes(field, sample));
        return;
    }
    uint64_t address = stored_number(field, sample);
    const char *text = map_get_pointer(sample->event->kernel_strings, address);
    if (text)
        out_text(out, text);
    else
        out_hex(out, address, 0);
}

void trace_expression_put(const struct trace_expression *expression, struct out *out,
                          const struct sample *sample)
{
    const struct trace_expression *first = expression->operands[0];
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        out_text(out, expression->text ? expression->text : "(null)");
        break;
    case EXPRESSION_FIELD:
        put_field_as_string(expression->field, out, sample);
        break;
    case EXPRESSION_CAST:
        trace_expression_put(first, out, sample);
        break;
    case EXPRESSION_CHOICE:
        trace_expression_put(chosen(expression, sample), out, sample);
        break;
    case EXPRESSION_FLAGS:
        put_flags(expression, out, trace_expression_number(first, sample));
        break;
    case EXPRESSION_SYMBOLIC:
        put_symbolic(expression, out, trace_expression_number(first, sample));
        break;
    case EXPRESSION_HEX: {
        struct trace_bytes bytes = trace_expression_bytes(first, sample);
        bytes.size = MIN(bytes.size, trace_expression_number(expression->operands[1], sample));
        trace_put_hex(out, bytes, expression->text);
        break;
    }
    case EXPRESSION_NUMBERS:
        put_numbers(expression, out, sample);
        break;
    case EXPRESSION_BIT_MASK:
        put_bit_mask(out, trace_field_bytes(expression->field, sample));
        break;
    case EXPRESSION_CPU_LIST:
        put_cpu_list(out, trace_field_bytes(expression->field, sample));
        break;
    default:
        out_hex(out, trace_expression_number(expression, sample), 0);
    }
}
