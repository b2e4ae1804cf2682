/* The C expressions of a print format, by recursive descent. */
#include "tracepoint/print_expression.h"

#include "base/text.h"

#include <ctype.h>

#define WORD_CHARACTERS "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    NESTING_MAX = 200
};

static struct trace_expression *parse_unary(struct trace_parser *parser);

bool trace_parser_accept(struct trace_parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t\n");
    const char *after = text_after(parser->at, token);
    parser->at = after ? after : parser->at;
    return after;
}

static void expect(struct trace_parser *parser, const char *token)
{
    parser->failed |= !trace_parser_accept(parser, token);
}

static const char *take_word(struct trace_parser *parser)
{
    trace_parser_accept(parser, "");
    size_t size = strspn(parser->at, WORD_CHARACTERS);
    parser->failed |= !size;
    parser->at += size;
    return arena_copy(parser->arena, parser->at - size, size);
}

/* Reads one character of a literal, which may be escaped. */
static char take_character(struct trace_parser *parser)
{
    bool escaped = parser->at[0] == '\\' && parser->at[1];
    parser->at += escaped;
    char character = *parser->at;
    parser->at += character != 0;
    return (char)(escaped && character == 'n'   ? '\n'
                  : escaped && character == 't' ? '\t'
                                                : character);
}

char *trace_parse_string(struct trace_parser *parser)
{
    AUTO(out_deinit) struct out text = {0};
    expect(parser, "\"");
    do {
        while (*parser->at && *parser->at != '"')
            out_char(&text, take_character(parser));
        expect(parser, "\"");
    } while (!parser->failed && trace_parser_accept(parser, "\""));
    return arena_strdup(parser->arena, out_peek(&text));
}

static struct trace_expression *node(struct trace_parser *parser, struct trace_expression value)
{
    for (size_t i = 0; i < COUNT_OF(value.operands) && value.operands[i]; i++)
        value.height = MAX(value.height, value.operands[i]->height + 1);
    parser->failed |= value.height > NESTING_MAX;
    return arena_copy(parser->arena, &value, sizeof value);
}

#define NODE(parser, ...) node(parser, (struct trace_expression){__VA_ARGS__})

static struct trace_expression *parse_field(struct trace_parser *parser, enum expression_kind kind)
{
    const struct tracepoint_field *field = tracepoint_field_find(parser->format, take_word(parser));
    if (!field) {
        parser->failed = true;
        return NODE(parser, EXPRESSION_CONSTANT);
    }
    return NODE(parser, kind, .field = field, .strings = &parser->format->machine->strings,
                .is_unsigned = field->size == 8 && !field->is_signed);
}

static struct trace_expression *next_argument(struct trace_parser *parser)
{
    expect(parser, ",");
    return trace_parse_expression(parser);
}

/* ", {VALUE, "NAME"}..." without the values that the kernel left as an enum's name. */
static void parse_names(struct trace_parser *parser, struct trace_expression *result)
{
    AUTO_VEC VEC(struct named_value) names = {0};
    bool was_unknown = parser->unknown;
    while (!parser->failed && trace_parser_accept(parser, ",") &&
           trace_parser_accept(parser, "{")) {
        if (trace_parser_accept(parser, "}"))
            continue;
        parser->unknown = false;
        const struct trace_expression *value = trace_parse_expression(parser);
        const struct trace_expression *name = next_argument(parser);
        expect(parser, "}");
        if (!parser->failed && !parser->unknown && name->kind == EXPRESSION_CONSTANT && name->text)
            VEC_PUSH(&names,
                     (struct named_value){
                         trace_expression_number(value, (struct tracepoint_bytes){0}), name->text});
    }
    parser->unknown = was_unknown;
    result->name_count = names.count;
    if (names.count)
        result->names = arena_copy(parser->arena, names.items, names.count * sizeof *names.items);
}

/* 0 if we do not know the type. */
static uint64_t size_of_type(const char *type)
{
    static const struct {
        const char *part;
        uint64_t size;
    } sizes[] = {{"*", 8}, {"long", 8},  {"64", 8},   {"32", 4}, {"16", 2},
                 {"8", 1}, {"short", 2}, {"char", 1}, {"int", 4}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (strstr(type, sizes[i].part))
            return sizes[i].size;
    return 0;
}

static const char *take_type(struct trace_parser *parser)
{
    size_t size = strspn(parser->at, WORD_CHARACTERS " *");
    parser->at += size;
    return text_trim(arena_copy(parser->arena, parser->at - size, size));
}

static struct trace_expression *parse_printer(struct trace_parser *parser, const char *name)
{
    struct trace_expression *first = trace_parse_expression(parser), *result = first;
    if (text_after(name, "__print_flags")) {
        expect(parser, ",");
        result = NODE(parser, EXPRESSION_FLAGS, {first}, .text = trace_parse_string(parser));
        parse_names(parser, result);
    } else if (text_after(name, "__print_symbolic")) {
        result = NODE(parser, EXPRESSION_SYMBOLIC, {first});
        parse_names(parser, result);
    } else if (text_equals(name, "__print_hex") || text_equals(name, "__print_hex_str")) {
        result = NODE(parser, EXPRESSION_HEX, {first, next_argument(parser)},
                      .text = text_ends_with(name, "_str") ? "" : " ");
    } else if (text_equals(name, "__print_array") && first->kind == EXPRESSION_FIELD) {
        struct trace_expression *count = next_argument(parser);
        result = NODE(parser, EXPRESSION_NUMBERS, {first, count, next_argument(parser)});
    } else if (text_equals(name, "__builtin_expect")) {
        next_argument(parser);
    } else {
        parser->failed = true;
    }
    return result;
}

/* After "NAME(". */
static struct trace_expression *parse_call(struct trace_parser *parser, const char *name)
{
    if (text_after(name, "__get_"))
        return parse_field(parser, text_ends_with(name, "_len")      ? EXPRESSION_FIELD_SIZE
                                   : text_ends_with(name, "bitmask") ? EXPRESSION_BIT_MASK
                                   : text_ends_with(name, "cpumask") ? EXPRESSION_CPU_LIST
                                                                     : EXPRESSION_FIELD);
    if (text_equals(name, "sizeof")) {
        uint64_t size = size_of_type(take_type(parser));
        parser->failed |= !size;
        return NODE(parser, EXPRESSION_CONSTANT, .value = size);
    }
    if (text_equals(name, "__print_dynamic_array")) {
        struct trace_expression *array = parse_field(parser, EXPRESSION_FIELD);
        struct trace_expression *all = NODE(parser, EXPRESSION_CONSTANT, .value = UINT64_MAX);
        return NODE(parser, EXPRESSION_NUMBERS, {array, all, next_argument(parser)});
    }
    return parse_printer(parser, name);
}

static struct trace_expression *parse_primary(struct trace_parser *parser)
{
    if (trace_parser_accept(parser, "(")) {
        struct trace_expression *inner = trace_parse_expression(parser);
        expect(parser, ")");
        return inner;
    }
    if (*parser->at == '"')
        return NODE(parser, EXPRESSION_CONSTANT, .text = trace_parse_string(parser));
    if (trace_parser_accept(parser, "'")) {
        uint8_t character = (uint8_t)take_character(parser);
        expect(parser, "'");
        return NODE(parser, EXPRESSION_CONSTANT, .value = character);
    }
    if (trace_parser_accept(parser, "REC->"))
        return parse_field(parser, EXPRESSION_FIELD);
    const char *word = take_word(parser);
    if (isdigit((uint8_t)*word))
        return NODE(parser, EXPRESSION_CONSTANT, .value = strtoull(word, NULL, 0));
    if (!trace_parser_accept(parser, "(")) {
        parser->unknown = true;
        return NODE(parser, EXPRESSION_CONSTANT);
    }
    struct trace_expression *result = parse_call(parser, word);
    expect(parser, ")");
    return result;
}

static struct trace_expression *parse_postfix(struct trace_parser *parser)
{
    struct trace_expression *operand = parse_primary(parser);
    if (!trace_parser_accept(parser, "["))
        return operand;
    const struct trace_expression *array = operand;
    uint64_t size = 0;
    for (; array->kind == EXPRESSION_CAST; array = array->operands[0])
        size = size ? size : array->element_size;
    if (array->kind == EXPRESSION_FIELD && !size)
        size = array->field->item_size;
    parser->failed |= array->kind != EXPRESSION_FIELD || !size || size > sizeof(uint64_t);
    struct trace_expression *index = trace_parse_expression(parser);
    expect(parser, "]");
    return NODE(parser, EXPRESSION_ELEMENT, {index}, .field = array->field, .value = size);
}

/* Without the kernel's typedefs, a cast is known by the operand that follows it. Names in capitals
 * are constants. */
static const char *take_cast(struct trace_parser *parser)
{
    const char *start = parser->at;
    if (trace_parser_accept(parser, "(")) {
        const char *type = take_type(parser);
        if ((islower((uint8_t)*type) || *type == '_') && trace_parser_accept(parser, ")") &&
            trace_parser_accept(parser, "") && *parser->at &&
            strchr(WORD_CHARACTERS "(~!-&'\"", *parser->at))
            return type;
    }
    parser->at = start;
    return NULL;
}

static struct trace_expression *parse_prefixed(struct trace_parser *parser)
{
    if (trace_parser_accept(parser, "(REC)->"))
        return parse_field(parser, EXPRESSION_FIELD);
    const char *type = take_cast(parser);
    if (type) {
        const char *pointer = strchr(type, '*');
        uint64_t element =
            pointer ? size_of_type(arena_copy(parser->arena, type, (size_t)(pointer - type))) : 0;
        return NODE(parser, EXPRESSION_CAST, {parse_unary(parser)}, .value = size_of_type(type),
                    .element_size = element,
                    .is_unsigned = type[strspn(type, "_")] == 'u' || pointer);
    }
    if (trace_parser_accept(parser, "&")) /* the address of an array is the array */
        return parse_unary(parser);
    char sign = *parser->at;
    if (!sign || !strchr("-+~!", sign))
        return parse_postfix(parser);
    parser->at++;
    struct trace_expression *zero = NODE(parser, EXPRESSION_CONSTANT);
    return NODE(parser, EXPRESSION_OPERATOR, {zero, parse_unary(parser)},
                .value = (uint64_t)OPERATOR_CODE(sign, 0));
}

static struct trace_expression *nested(struct trace_parser *parser,
                                       struct trace_expression *(*parse)(struct trace_parser *))
{
    parser->failed |= parser->depth >= NESTING_MAX;
    if (parser->failed)
        return NODE(parser, EXPRESSION_CONSTANT);
    parser->depth++;
    struct trace_expression *result = parse(parser);
    parser->depth--;
    return result;
}

static struct trace_expression *parse_unary(struct trace_parser *parser)
{
    return nested(parser, parse_prefixed);
}

static struct trace_expression *parse_binary(struct trace_parser *parser, int weakest)
{
    /* Those of two characters come first. */
    static const struct {
        char text[3];
        int strength;
    } operators[] = {{"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7},
                     {"<<", 8}, {">>", 8}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
                     {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};
    struct trace_expression *left = parse_unary(parser);
    while (!parser->failed && trace_parser_accept(parser, "")) {
        size_t i = 0;
        while (i < COUNT_OF(operators) && !text_after(parser->at, operators[i].text))
            i++;
        if (i == COUNT_OF(operators) || operators[i].strength < weakest)
            break;
        const char *text = operators[i].text;
        parser->at += strlen(text);
        struct trace_expression *right = parse_binary(parser, operators[i].strength + 1);
        left = NODE(parser, EXPRESSION_OPERATOR, {left, right},
                    .value = (uint64_t)OPERATOR_CODE(text[0], text[1]),
                    .is_unsigned = left->is_unsigned || right->is_unsigned);
    }
    return left;
}

static struct trace_expression *parse_choice(struct trace_parser *parser)
{
    struct trace_expression *condition = parse_binary(parser, 1);
    if (!trace_parser_accept(parser, "?"))
        return condition;
    struct trace_expression *chosen = trace_parse_expression(parser);
    expect(parser, ":");
    return NODE(parser, EXPRESSION_CHOICE, {condition, chosen, trace_parse_expression(parser)});
}

struct trace_expression *trace_parse_expression(struct trace_parser *parser)
{
    return nested(parser, parse_choice);
}
