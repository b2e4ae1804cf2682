#include "tracepoint/print_expression.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "tracepoint/print.h"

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
                                             struct tracepoint_bytes hit)
{
    return choice->operands[trace_expression_number(choice->operands[0], hit) ? 1 : 2];
}

uint64_t trace_expression_number(const struct trace_expression *expression,
                                 struct tracepoint_bytes hit)
{
    const struct trace_expression *const *operands = expression->operands;
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return expression->value;
    case EXPRESSION_FIELD:
        return tracepoint_field_number(expression->field, hit);
    case EXPRESSION_FIELD_SIZE:
        return tracepoint_field_bytes(expression->field, hit).size;
    case EXPRESSION_ELEMENT: {
        struct tracepoint_bytes array = tracepoint_field_bytes(expression->field, hit);
        uint64_t index = trace_expression_number(operands[0], hit), size = expression->value;
        return tracepoint_element(expression->field, array, index, size);
    }
    case EXPRESSION_CAST:
        return extend_bits(trace_expression_number(operands[0], hit), 8 * expression->value,
                           !expression->is_unsigned);
    case EXPRESSION_OPERATOR:
        return operate(expression->value, trace_expression_number(operands[0], hit),
                       trace_expression_number(operands[1], hit), expression->is_unsigned);
    case EXPRESSION_CHOICE:
        return trace_expression_number(chosen(expression, hit), hit);
    default:
        return 0;
    }
}

struct tracepoint_bytes trace_expression_bytes(const struct trace_expression *expression,
                                               struct tracepoint_bytes hit)
{
    while (expression->kind == EXPRESSION_CAST)
        expression = expression->operands[0];
    if (expression->kind == EXPRESSION_CHOICE)
        return trace_expression_bytes(chosen(expression, hit), hit);
    return expression->kind == EXPRESSION_FIELD ? tracepoint_field_bytes(expression->field, hit)
                                                : (struct tracepoint_bytes){0};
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
                        struct tracepoint_bytes hit)
{
    const struct tracepoint_field *field = numbers->operands[0]->field;
    struct tracepoint_bytes array = tracepoint_field_bytes(field, hit);
    uint64_t count = trace_expression_number(numbers->operands[1], hit);
    uint64_t size = trace_expression_number(numbers->operands[2], hit);
    out_char(out, '{');
    for (uint64_t i = 0; size && size <= sizeof(uint64_t) && i < MIN(count, array.size / size);
         i++) {
        out_string(out, i ? "," : "");
        put_prefixed(out, tracepoint_element(field, array, i, size));
    }
    out_char(out, '}');
}

static void put_bit_mask(struct out *out, struct tracepoint_bytes mask)
{
    for (size_t left = mask.size; left--;) {
        tracepoint_put_hex(out, (struct tracepoint_bytes){mask.data + left, 1}, "");
        out_string(out, left && left % 4 == 0 ? "," : "");
    }
}

static void put_cpu_list(struct out *out, struct tracepoint_bytes mask)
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

static void put_field_as_string(const struct trace_expression *expression, struct out *out,
                                struct tracepoint_bytes hit)
{
    const struct tracepoint_field *field = expression->field;
    if (field->is_array || field->is_dynamic || field->size < 4) {
        tracepoint_put_string(out, tracepoint_field_bytes(field, hit));
        return;
    }
    uint64_t address = tracepoint_field_number(field, hit);
    const char *text = map_get_pointer(expression->strings, address);
    if (text)
        out_text(out, text);
    else
        out_hex(out, address, 0);
}

void trace_expression_put(const struct trace_expression *expression, struct out *out,
                          struct tracepoint_bytes hit)
{
    const struct trace_expression *first = expression->operands[0];
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        out_text(out, expression->text ? expression->text : "(null)");
        break;
    case EXPRESSION_FIELD:
        put_field_as_string(expression, out, hit);
        break;
    case EXPRESSION_CAST:
        trace_expression_put(first, out, hit);
        break;
    case EXPRESSION_CHOICE:
        trace_expression_put(chosen(expression, hit), out, hit);
        break;
    case EXPRESSION_FLAGS:
        put_flags(expression, out, trace_expression_number(first, hit));
        break;
    case EXPRESSION_SYMBOLIC:
        put_symbolic(expression, out, trace_expression_number(first, hit));
        break;
    case EXPRESSION_HEX: {
        struct tracepoint_bytes bytes = trace_expression_bytes(first, hit);
        bytes.size = MIN(bytes.size, trace_expression_number(expression->operands[1], hit));
        tracepoint_put_hex(out, bytes, expression->text);
        break;
    }
    case EXPRESSION_NUMBERS:
        put_numbers(expression, out, hit);
        break;
    case EXPRESSION_BIT_MASK:
        put_bit_mask(out, tracepoint_field_bytes(expression->field, hit));
        break;
    case EXPRESSION_CPU_LIST:
        put_cpu_list(out, tracepoint_field_bytes(expression->field, hit));
        break;
    default:
        out_hex(out, trace_expression_number(expression, hit), 0);
    }
}
