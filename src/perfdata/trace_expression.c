#include "perfdata/trace_expression.h"

#include "base/text.h"
#include "event/signed_bits.h"
#include "perfdata/trace_text.h"

#include <event-parse.h>

enum expression_kind {
    CONSTANT,
    FIELD,
    FIELD_SIZE,
    ELEMENT,
    CAST,
    OPERATOR,
    CHOICE,
    FLAGS,
    SYMBOLIC,
    HEX,
    NUMBERS,
    BIT_MASK,
    CPU_LIST,
};

struct named_value {
    uint64_t value;
    const char *name;
};

struct trace_expression {
    enum expression_kind kind;
    const struct trace_expression *operands[3];
    const struct tep_format_field *field, *width;
    uint64_t value;   /* a constant; an operator's characters; a cast's or an element's bytes */
    const char *text; /* a constant's, or what goes between flags or bytes */
    bool is_unsigned;
    struct named_value *names;
    size_t name_count;
};

#define OPERATOR_CODE(first, second) ((first) << 8 | (second))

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
    return is_unsigned ? value << unused >> unused : (uint64_t)((int64_t)(value << unused) >> unused);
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

const struct tep_format_field *trace_expression_field(const struct trace_expression *expression)
{
    return expression && expression->kind == FIELD ? expression->field : NULL;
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

char *trace_unescape(struct arena *arena, const char *text)
{
    char *copy = arena_strdup(arena, text), *to = copy;
    for (; *text; text++) {
        bool escaped = *text == '\\' && text[1];
        text += escaped;
        *to++ = (char)(escaped && *text == 'n' ? '\n' : escaped && *text == 't' ? '\t' : *text);
    }
    *to = 0;
    return copy;
}

/* Compiling */

static bool compile_operands(struct arena *arena, struct tep_event *format,
                             struct trace_expression *result, const struct tep_print_arg *a,
                             const struct tep_print_arg *b, const struct tep_print_arg *c)
{
    const struct tep_print_arg *arguments[] = {a, b, c};
    for (size_t i = 0; i < COUNT_OF(arguments) && (!i || arguments[i]); i++)
        if (!(result->operands[i] = trace_expression_compile(arena, format, arguments[i])))
            return false;
    return true;
}

/* A value that the kernel left as an enum's name is unknown to us. */
static void compile_names(struct arena *arena, struct trace_expression *result,
                          const struct tep_print_flag_sym *list)
{
    size_t count = 0;
    for (const struct tep_print_flag_sym *entry = list; entry; entry = entry->next)
        count++;
    result->names = ARENA_ARRAY(arena, struct named_value, count);
    for (; list; list = list->next) {
        char *end = NULL;
        uint64_t value = list->value ? strtoull(list->value, &end, 0) : 0;
        if (list->str && end != list->value)
            result->names[result->name_count++] = (struct named_value){value, list->str};
    }
}

static void compile_cast(struct trace_expression *result, const char *type)
{
    static const struct {
        const char *part;
        uint64_t size;
    } sizes[] = {{"*", 8},  {"long", 8},  {"64", 8},   {"32", 4}, {"16", 2},
                 {"8", 1},  {"short", 2}, {"char", 1}, {"int", 4}};
    result->kind = CAST;
    result->is_unsigned = type[strspn(type, "_")] == 'u' || strchr(type, '*');
    for (size_t i = COUNT_OF(sizes); i--;)
        if (strstr(type, sizes[i].part))
            result->value = sizes[i].size;
}

static bool compile_operator(struct arena *arena, struct tep_event *format,
                             struct trace_expression *result, const struct tep_print_arg_op *op)
{
    if (!op->op || !op->op[0] || !op->right)
        return false;
    if (text_equals(op->op, "?")) {
        result->kind = CHOICE;
        return op->right->type == TEP_PRINT_OP && op->right->op.left && op->right->op.right &&
               compile_operands(arena, format, result, op->left, op->right->op.left,
                                op->right->op.right);
    }
    if (!compile_operands(arena, format, result, op->left, op->right, NULL))
        return false;
    const struct trace_expression *array = result->operands[0];
    result->kind = OPERATOR;
    result->value = (uint64_t)OPERATOR_CODE((uint8_t)op->op[0], (uint8_t)op->op[1]);
    result->is_unsigned = array->is_unsigned || result->operands[1]->is_unsigned;
    if (op->op[0] != '[')
        return true;
    while (array->kind == CAST)
        array = array->operands[0];
    result->kind = ELEMENT;
    result->field = array->field;
    result->value = array->field ? array->field->elementsize : 0;
    return array->kind == FIELD && result->value && result->value <= sizeof(uint64_t);
}

static bool compile_field(struct trace_expression *result, enum expression_kind kind,
                          const struct tep_format_field *field)
{
    result->kind = kind;
    result->field = field;
    result->width = field ? trace_field_width(field) : NULL;
    result->is_unsigned = field && field->size == 8 && !(field->flags & TEP_FIELD_IS_SIGNED);
    return field;
}

static bool compile(struct arena *arena, struct tep_event *format, struct trace_expression *result,
                    const struct tep_print_arg *argument)
{
    switch (argument->type) {
    case TEP_PRINT_NULL: /* what is left of a unary operator */
        result->text = "";
        return true;
    case TEP_PRINT_ATOM: {
        char *end;
        result->text = trace_unescape(arena, argument->atom.atom ? argument->atom.atom : "");
        result->value = strtoull(result->text, &end, 0);
        if (end == result->text && strlen(end) == 1) /* a character */
            result->value = (uint8_t)*end;
        return true;
    }
    case TEP_PRINT_FIELD:
        return compile_field(result, FIELD, tep_find_any_field(format, argument->field.name));
    case TEP_PRINT_STRING:
        return compile_field(result, FIELD, tep_find_any_field(format, argument->string.string));
    case TEP_PRINT_DYNAMIC_ARRAY:
        return !argument->dynarray.index && compile_field(result, FIELD, argument->dynarray.field);
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        return compile_field(result, FIELD_SIZE, argument->dynarray.field);
    case TEP_PRINT_BITMASK:
    case TEP_PRINT_CPUMASK:
        return compile_field(result, argument->type == TEP_PRINT_BITMASK ? BIT_MASK : CPU_LIST,
                             tep_find_any_field(format, argument->bitmask.bitmask));
    case TEP_PRINT_TYPE:
        compile_cast(result, argument->typecast.type ? argument->typecast.type : "");
        return compile_operands(arena, format, result, argument->typecast.item, NULL, NULL);
    case TEP_PRINT_OP:
        return compile_operator(arena, format, result, &argument->op);
    case TEP_PRINT_FLAGS:
        result->kind = FLAGS;
        result->text = argument->flags.delim ? argument->flags.delim : "";
        compile_names(arena, result, argument->flags.flags);
        return compile_operands(arena, format, result, argument->flags.field, NULL, NULL);
    case TEP_PRINT_SYMBOL:
        result->kind = SYMBOLIC;
        compile_names(arena, result, argument->symbol.symbols);
        return compile_operands(arena, format, result, argument->symbol.field, NULL, NULL);
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        result->kind = HEX;
        result->text = argument->type == TEP_PRINT_HEX ? " " : "";
        return argument->hex.size &&
               compile_operands(arena, format, result, argument->hex.field, argument->hex.size, NULL);
    case TEP_PRINT_INT_ARRAY:
        result->kind = NUMBERS;
        return argument->int_array.count && argument->int_array.el_size &&
               compile_operands(arena, format, result, argument->int_array.field,
                                argument->int_array.count, argument->int_array.el_size) &&
               result->operands[0]->kind == FIELD;
    default:
        return false;
    }
}

const struct trace_expression *trace_expression_compile(struct arena *arena, struct tep_event *format,
                                                        const struct tep_print_arg *argument)
{
    struct trace_expression *result = ARENA_NEW(arena, struct trace_expression);
    return argument && compile(arena, format, result, argument) ? result : NULL;
}

/* Evaluating */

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
    case CONSTANT:
        return expression->value;
    case FIELD:
        return field_number(expression->field, expression->width, sample);
    case FIELD_SIZE:
        return trace_field_bytes(expression->field, sample).size;
    case ELEMENT: {
        struct trace_bytes array = trace_field_bytes(expression->field, sample);
        uint64_t index = trace_expression_number(operands[1], sample), size = expression->value;
        return index < array.size / size ? load(expression->field, array.data + index * size, size)
                                         : 0;
    }
    case CAST:
        return narrow(trace_expression_number(operands[0], sample), 8 * expression->value,
                      expression->is_unsigned);
    case OPERATOR:
        return operate(expression->value, trace_expression_number(operands[0], sample),
                       trace_expression_number(operands[1], sample), expression->is_unsigned);
    case CHOICE:
        return trace_expression_number(chosen(expression, sample), sample);
    default:
        return 0;
    }
}

struct trace_bytes trace_expression_bytes(const struct trace_expression *expression,
                                          const struct sample *sample)
{
    /* Formats take the address of an array, and cast it. */
    while (expression->kind == CAST ||
           (expression->kind == OPERATOR && expression->value == OPERATOR_CODE('&', 0)))
        expression = expression->operands[expression->kind == OPERATOR];
    if (expression->kind == CHOICE)
        return trace_expression_bytes(chosen(expression, sample), sample);
    return expression->kind == FIELD ? trace_field_bytes(expression->field, sample)
                                     : (struct trace_bytes){0};
}

void trace_put_string(struct out *out, struct trace_bytes bytes)
{
    if (bytes.size)
        out_text_bytes(out, (const char *)bytes.data, strnlen((const char *)bytes.data, bytes.size));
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
    for (uint64_t i = 0; size && size <= sizeof(uint64_t) && i < MIN(count, array.size / size); i++) {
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
    case CONSTANT:
        out_text(out, expression->text);
        break;
    case FIELD:
        put_field_as_string(expression->field, out, sample);
        break;
    case CAST:
        trace_expression_put(first, out, sample);
        break;
    case CHOICE:
        trace_expression_put(chosen(expression, sample), out, sample);
        break;
    case FLAGS:
        put_flags(expression, out, trace_expression_number(first, sample));
        break;
    case SYMBOLIC:
        put_symbolic(expression, out, trace_expression_number(first, sample));
        break;
    case HEX: {
        struct trace_bytes bytes = trace_expression_bytes(first, sample);
        bytes.size = MIN(bytes.size, trace_expression_number(expression->operands[1], sample));
        trace_put_hex(out, bytes, expression->text);
        break;
    }
    case NUMBERS:
        put_numbers(expression, out, sample);
        break;
    case BIT_MASK:
        put_bit_mask(out, trace_field_bytes(expression->field, sample));
        break;
    case CPU_LIST:
        put_cpu_list(out, trace_field_bytes(expression->field, sample));
        break;
    default:
        out_hex(out, trace_expression_number(expression, sample), 0);
    }
}
