#include "event/metrics/formula.h"

#include "base/map.h"
#include "base/text.h"
#include "expr/parser.h"

#include <ctype.h>
#include <math.h>

enum {
    /* Formulas share those that they refer to, so a few lines could make an endless sum. */
    MOST_STEPS = 1 << 18,
};

static const struct expr_operator operators[] = {
    {"if", EXPR_CHOICE, 1},
    {"|", EXPR_OR, 2},
    {"^", EXPR_UNEQUAL, 3},
    {"&", EXPR_AND, 4},
    {"<", EXPR_LESS, 5},
    {">", EXPR_GREATER, 5},
    {"+", EXPR_ADD, 6},
    {"-", EXPR_SUBTRACT, 6},
    {"*", EXPR_MULTIPLY, 7},
    {"/", EXPR_DIVIDE, 7},
    {"-", EXPR_SUBTRACT, EXPR_PREFIX},
    {""},
};

struct formula_scope {
    const struct formula *formula;
    const double *counts;
    bool *missing;
};

static struct value read_input(const struct expr *name, const void *untyped)
{
    const struct formula_scope *scope = untyped;
    size_t i = 0;
    while (scope->formula->inputs[i] != name->constant.number)
        i++;
    *scope->missing |= isnan(scope->counts[i]);
    return double_value(scope->counts[i]);
}

const struct expr *formula_input(struct expr_parser *parser, uint32_t id)
{
    return expr_add(parser, (struct expr){.op = EXPR_NAME,
                                          .kind = VALUE_REAL,
                                          .constant = unsigned_value(id, NULL),
                                          .read = read_input});
}

const struct expr *formula_number(struct expr_parser *parser, double number)
{
    return expr_add_constant(parser, double_value(number));
}

static double real_of(const struct expr *expr, const void *scope)
{
    struct value value = expr_evaluate(expr, scope);
    if (value.kind == VALUE_REAL)
        return value_real(&value);
    return value.kind == VALUE_ABSENT ? NAN : (double)value_number(&value);
}

/* With a side that divides by zero, these give their second argument, as perf's do. */
static struct value read_min(const struct expr *call, const void *scope)
{
    double a = real_of(call->operands[0], scope), b = real_of(call->operands[1], scope);
    return double_value(a < b ? a : b);
}

static struct value read_max(const struct expr *call, const void *scope)
{
    double a = real_of(call->operands[0], scope), b = real_of(call->operands[1], scope);
    return double_value(a > b ? a : b);
}

static struct value read_ratio(const struct expr *call, const void *scope)
{
    double a = real_of(call->operands[0], scope), b = real_of(call->operands[1], scope);
    return double_value(b != 0 ? a / b : 0);
}

static const struct {
    const char *name;
    struct value (*read)(const struct expr *call, const void *scope); /* of two numbers */
    enum formula_word word;                                           /* otherwise, of one word */
} functions[] = {
    {"min", read_min},
    {"max", read_max},
    {"d_ratio", read_ratio},
    {"has_event", .word = FORMULA_HAS_EVENT},
    {"source_count", .word = FORMULA_SOURCE_COUNT},
    {"strcmp_cpuid_str", .word = FORMULA_CPU_ID},
};

struct formula_words {
    formula_lookup *lookup;
    void *context;
};

/* Between two @, an equals sign needs no backslash. */
static const char *take_word(struct expr_parser *parser)
{
    size_t size = expr_peek(parser) == '#';
    bool in_terms = false;
    for (char next; (next = parser->at[size]); size++) {
        in_terms ^= next == '@';
        if (next == '\\' && parser->at[size + 1])
            size++;
        else if (!isalnum((unsigned char)next) && !strchr(in_terms ? "_.:@=" : "_.:@", next))
            break;
    }
    char *word = expr_take_bytes(parser, size), *to = word;
    for (const char *from = word; *from; from++) {
        bool escaped = *from == '\\';
        from += escaped;
        *to++ = (char)(*from == '@' && !escaped ? '/' : *from);
    }
    *to = 0;
    return word;
}

static const struct expr *look_up(struct expr_parser *parser, enum formula_word kind,
                                  const char *word)
{
    const struct formula_words *words = parser->context;
    if (!*word || parser->problem)
        return expr_fail(parser, "expected a name, a number or '('");
    return words->lookup(parser, words->context, kind, word);
}

static const struct expr *parse_call(struct expr_parser *parser, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!text_equals(name, functions[i].name))
            continue;
        const struct expr *call;
        if (functions[i].read) {
            struct expr node = {.op = EXPR_NAME, .kind = VALUE_REAL, .read = functions[i].read};
            node.operands[0] = expr_parse_inner(parser, 0);
            expr_expect(parser, ",");
            node.operands[1] = expr_parse_inner(parser, 0);
            call = expr_add(parser, node);
        } else {
            call = look_up(parser, functions[i].word, take_word(parser));
        }
        expr_expect(parser, ")");
        return call;
    }
    return expr_fail(parser, "it calls an unknown function");
}

static const struct expr *parse_operand(struct expr_parser *parser)
{
    const struct expr *group = expr_parse_group(parser);
    if (group)
        return group;
    if (isdigit((unsigned char)parser->at[*parser->at == '.'])) {
        char *end;
        double number = strtod(parser->at, &end);
        parser->at = end;
        return formula_number(parser, number);
    }
    const char *word = take_word(parser);
    if (expr_accept(parser, "("))
        return parse_call(parser, word);
    return look_up(parser, *word == '#' ? FORMULA_FACT : FORMULA_NAME, word);
}

/* Returns the most steps that evaluating it takes. */
static uint64_t gather_inputs(const struct expr *expr, struct map *steps_of, u32_vec *inputs)
{
    if (expr->op == EXPR_CHOICE && expr->operands[0]->op == EXPR_CONSTANT)
        return gather_inputs(expr->operands[expr_holds(expr->operands[0], NULL) ? 1 : 2], steps_of,
                             inputs);
    if (expr->read == read_input) {
        VEC_FOREACH (id, inputs)
            if (*id == expr->constant.number)
                return 1;
        VEC_PUSH(inputs, (uint32_t)expr->constant.number);
    }
    if (!expr->operands[0])
        return 1;
    uint64_t steps = map_get(steps_of, (uintptr_t)expr);
    if (steps)
        return steps;
    for (size_t i = 0; i < COUNT_OF(expr->operands) && expr->operands[i]; i++)
        steps += gather_inputs(expr->operands[i], steps_of, inputs);
    return *map_at(steps_of, (uintptr_t)expr) = MIN(steps + 1, MOST_STEPS);
}

struct error *formula_parse(const char *text, formula_lookup *lookup, void *context,
                            struct arena *arena, struct formula *formula)
{
    static const struct expr_syntax syntax = {.operators = operators,
                                              .parse_operand = parse_operand,
                                              .most_depth = 64,
                                              .too_deep = "it is nested too deeply"};
    struct expr_parser parser = {.syntax = &syntax,
                                 .at = text,
                                 .arena = arena,
                                 .context = &(struct formula_words){lookup, context}};
    const struct expr *expr = expr_parse(&parser);
    if (parser.problem)
        return error_new("%s, at column %td", parser.problem, parser.problem_at - text + 1);
    AUTO(map_deinit) struct map steps_of = {0};
    AUTO_VEC u32_vec inputs = {0};
    VEC_RESERVE(&inputs, 1);
    if (gather_inputs(expr, &steps_of, &inputs) >= MOST_STEPS)
        return error_new("it has too many terms");
    *formula = (struct formula){
        .expr = expr,
        .inputs = arena_copy(arena, inputs.items, inputs.count * sizeof *inputs.items),
        .input_count = inputs.count};
    return NULL;
}

double formula_evaluate(const struct formula *formula, const double *counts)
{
    bool missing = false;
    struct formula_scope scope = {.formula = formula, .counts = counts, .missing = &missing};
    double value = real_of(formula->expr, &scope);
    return missing || !isfinite(value) ? NAN : value;
}
