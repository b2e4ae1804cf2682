#include "tracepoint/arguments.h"

#include "base/text.h"
#include "tracepoint/helpers.h"

#include <ctype.h>

static struct value read_field(const struct expr *name, const void *scope)
{
    const struct tracepoint_bytes *hit = scope;
    return (struct value){.kind = name->kind, .number = tracepoint_field_number(name->data, *hit)};
}

static struct value read_length(const struct expr *name, const void *scope)
{
    const struct tracepoint_bytes *hit = scope;
    return signed_value((int64_t)argument_bytes(name->operands[0], *hit).size);
}

/* Its operands are the array and the index, and its constant is the size of an element. */
static struct value read_element(const struct expr *name, const void *scope)
{
    const struct tracepoint_bytes *hit = scope;
    const struct tracepoint_field *field = name->operands[0]->data;
    return signed_value((int64_t)tracepoint_element(field, tracepoint_field_bytes(field, *hit),
                                                    argument_number(name->operands[1], *hit),
                                                    name->constant.number));
}

/* A helper's text is not kept as a value, but written straight out by argument_put(). */
static struct value read_helper(const struct expr *name, const void *scope)
{
    return (struct value){0};
}

const struct tracepoint_field *argument_field(const struct expr *argument)
{
    return argument->read == read_field ? argument->data : NULL;
}

const struct tracepoint_field *argument_source(const struct expr *argument)
{
    return argument_field(argument->read == read_element ? argument->operands[0] : argument);
}

uint64_t argument_number(const struct expr *argument, struct tracepoint_bytes hit)
{
    const struct tracepoint_field *field = argument_field(argument);
    return field ? tracepoint_field_number(field, hit) : expr_evaluate(argument, &hit).number;
}

/* What is left without casts, and once choices are made. */
static const struct expr *chosen(const struct expr *argument, struct tracepoint_bytes hit)
{
    for (;;) {
        if (argument->op == EXPR_CAST)
            argument = argument->operands[0];
        else if (argument->op == EXPR_CHOICE)
            argument = argument->operands[expr_holds(argument->operands[0], &hit) ? 1 : 2];
        else
            return argument;
    }
}

struct tracepoint_bytes argument_bytes(const struct expr *argument, struct tracepoint_bytes hit)
{
    const struct tracepoint_field *field = argument_field(chosen(argument, hit));
    return field ? tracepoint_field_bytes(field, hit) : (struct tracepoint_bytes){0};
}

void argument_put(struct out *out, const struct expr *argument, struct tracepoint_bytes hit,
                  const struct tracepoint_machine *machine)
{
    argument = chosen(argument, hit);
    const struct tracepoint_field *field = argument_field(argument);
    if (field && (field->is_array || field->is_dynamic || field->size < sizeof(uint32_t))) {
        tracepoint_put_string(out, tracepoint_field_bytes(field, hit));
    } else if (argument->op == EXPR_CONSTANT) {
        out_text(out, argument->kind == VALUE_TEXT ? argument->constant.text : "(null)");
    } else if (argument->read == read_helper) {
        ((const struct helper_call *)argument->data)->helper->put(out, argument, hit);
    } else {
        uint64_t address = argument_number(argument, hit);
        const char *text = field ? map_get_pointer(&machine->strings, address) : NULL;
        if (text)
            out_text(out, text);
        else
            out_hex(out, address, 0);
    }
}

/* After "NAME[" in a probe's __get_str(NAME[1]). */
static const struct tracepoint_field *parse_one_string(struct expr_parser *parser,
                                                       const struct tracepoint_field *strings)
{
    struct tracepoint_field *one = arena_copy(parser->arena, strings, sizeof *strings);
    one->form = TRACEPOINT_STRING;
    one->size = sizeof(uint32_t);
    one->offset += one->size * (uint16_t)strtoul(expr_take(parser, "0123456789"), NULL, 10);
    expr_expect(parser, "]");
    return one;
}

/* Numbers narrower than 64 bits are promoted to signed ones. */
static const struct expr *parse_field(struct expr_parser *parser)
{
    const struct argument_names *names = parser->context;
    const struct tracepoint_field *field =
        tracepoint_field_find(names->format, expr_take(parser, EXPR_WORD_CHARACTERS));
    if (!field)
        return expr_fail(parser, NULL);
    if (field->form == TRACEPOINT_STRINGS && expr_accept(parser, "["))
        field = parse_one_string(parser, field);
    bool is_unsigned = field->size == sizeof(uint64_t) && !field->is_signed && !field->width;
    return expr_add(parser, (struct expr){.op = EXPR_NAME,
                                          .kind = is_unsigned ? VALUE_UNSIGNED : VALUE_SIGNED,
                                          .read = read_field,
                                          .data = field});
}

/* ", {VALUE, "NAME"}..." without the values that the kernel left as an enum's name. */
static void parse_number_names(struct expr_parser *parser, struct helper_call *call)
{
    struct argument_names *names = parser->context;
    AUTO_VEC VEC(struct number_name) list = {0};
    bool was_unknown = names->unknown;
    while (!parser->problem && expr_accept(parser, ",") && expr_accept(parser, "{")) {
        if (expr_accept(parser, "}"))
            continue;
        names->unknown = false;
        uint64_t bits = argument_number(expr_parse_inner(parser, 0), (struct tracepoint_bytes){0});
        expr_expect(parser, ",");
        const char *name = expr_parse_inner(parser, 0)->constant.text;
        expr_expect(parser, "}");
        if (name && !names->unknown)
            VEC_PUSH(&list, (struct number_name){.bits = bits, .name = name});
    }
    names->unknown = was_unknown;
    call->names.count = list.count;
    if (list.count)
        call->names.items = arena_copy(parser->arena, list.items, list.count * sizeof *list.items);
}

static const struct expr *parse_helper(struct expr_parser *parser,
                                       const struct print_helper *helper)
{
    struct helper_call *call = ARENA_NEW(parser->arena, struct helper_call);
    struct expr node = {.op = EXPR_NAME, .read = read_helper, .data = call};
    const char *parameters = helper->parameters;
    call->helper = helper;
    for (size_t i = 0; parameters[i] && parameters[i] != 'n'; i++) {
        if (i)
            expr_expect(parser, ",");
        node.operands[i] = parameters[i] == 'f' ? parse_field(parser) : expr_parse_inner(parser, 0);
        if (parameters[i] == 'a' && !argument_field(node.operands[i]))
            return expr_fail(parser, NULL);
    }
    if (strchr(parameters, 'n'))
        parse_number_names(parser, call);
    return expr_add(parser, node);
}

/* Of the type, or of what it points at. 0 if we do not know it. */
static uint64_t size_of_type(const char *type, bool pointed_at)
{
    static const struct {
        const char *part;
        uint64_t size;
    } sizes[] = {{"long", 8}, {"64", 8},    {"32", 4},   {"16", 2},
                 {"8", 1},    {"short", 2}, {"char", 1}, {"int", 4}};
    if (pointed_at != (strchr(type, '*') != NULL))
        return pointed_at ? 0 : sizeof(uint64_t);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (strstr(type, sizes[i].part))
            return sizes[i].size;
    return 0;
}

/* After "NAME(". */
static const struct expr *parse_call(struct expr_parser *parser, const char *name)
{
    const struct print_helper *helper = print_helper_named(name);
    if (helper)
        return parse_helper(parser, helper);
    if (text_after(name, "__get_") && text_ends_with(name, "_len"))
        return expr_add(parser, (struct expr){.op = EXPR_NAME,
                                              .kind = VALUE_SIGNED,
                                              .operands = {parse_field(parser)},
                                              .read = read_length});
    if (text_after(name, "__get_"))
        return parse_field(parser);
    if (text_equals(name, "__builtin_expect")) {
        const struct expr *value = expr_parse_inner(parser, 0);
        expr_expect(parser, ",");
        expr_parse_inner(parser, 0);
        return value;
    }
    uint64_t size = size_of_type(expr_take(parser, EXPR_WORD_CHARACTERS " *"), false);
    if (!size || !text_equals(name, "sizeof"))
        return expr_fail(parser, NULL);
    return expr_add_constant(parser, signed_value((int64_t)size));
}

static const struct expr *parse_primary(struct expr_parser *parser)
{
    if (expr_accept(parser, "REC->") || expr_accept(parser, "(REC)->"))
        return parse_field(parser);
    const struct expr *primary = expr_parse_group(parser);
    if (primary || (primary = expr_parse_literal(parser)))
        return primary;
    const char *word = expr_take(parser, EXPR_WORD_CHARACTERS);
    if (!*word)
        return expr_fail(parser, NULL);
    if (!expr_accept(parser, "(")) {
        ((struct argument_names *)parser->context)->unknown = true;
        return expr_add_constant(parser, signed_value(0));
    }
    primary = parse_call(parser, word);
    expr_expect(parser, ")");
    return primary;
}

/* After "ARRAY[". The data of a cast is its type, unless the parser made it. */
static const struct expr *parse_element(struct expr_parser *parser, const struct expr *array)
{
    uint64_t size = 0;
    for (; array->op == EXPR_CAST; array = array->operands[0])
        size = size || !array->data ? size : size_of_type(array->data, true);
    const struct tracepoint_field *field = argument_field(array);
    if (field && !size)
        size = field->item_size;
    if (!field || !size || size > sizeof(uint64_t))
        return expr_fail(parser, NULL);
    const struct expr *index = expr_parse_inner(parser, 0);
    expr_expect(parser, "]");
    return expr_add(parser, (struct expr){.op = EXPR_NAME,
                                          .kind = VALUE_SIGNED,
                                          .operands = {array, index},
                                          .constant = unsigned_value(size, NULL),
                                          .read = read_element});
}

/* Without the kernel's typedefs, a cast is known by the operand that follows it. Names in capitals
 * are constants. */
static const char *take_cast(struct expr_parser *parser)
{
    const char *start = parser->at;
    if (expr_accept(parser, "(")) {
        const char *type = expr_take(parser, EXPR_WORD_CHARACTERS " *");
        if ((islower((uint8_t)*type) || *type == '_') && expr_accept(parser, ")") &&
            expr_peek(parser) && strchr(EXPR_WORD_CHARACTERS "(~!-&'\"", *parser->at))
            return type;
    }
    parser->at = start;
    return NULL;
}

static const struct expr *parse_operand(struct expr_parser *parser)
{
    const char *type = take_cast(parser);
    if (type) {
        bool is_unsigned = type[strspn(type, "_")] == 'u' || strchr(type, '*');
        return expr_add(
            parser, (struct expr){.op = EXPR_CAST,
                                  .kind = is_unsigned ? VALUE_UNSIGNED : VALUE_SIGNED,
                                  .operands = {expr_parse_inner(parser, EXPR_PREFIX)},
                                  .constant = unsigned_value(8 * size_of_type(type, false), NULL),
                                  .data = type});
    }
    if (expr_accept(parser, "&")) /* the address of an array is the array */
        return expr_parse_inner(parser, EXPR_PREFIX);
    const struct expr *primary = parse_primary(parser);
    return expr_accept(parser, "[") ? parse_element(parser, primary) : primary;
}

const struct expr_syntax argument_syntax = {.operators = expr_c_operators,
                                            .parse_operand = parse_operand,
                                            .most_depth = 200,
                                            .converts_as_c = true};
