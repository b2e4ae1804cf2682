#include "event/metric.h"

#include "base/once.h"
#include "event/generic.h"
#include "expr/parser.h"

#define FRACTION .decimals = 2, .percent = true

/* They are compiled when one is first asked for. */
static struct metric metrics[] = {
    [METRIC_QUOTIENT] = {"A / B"},
    [METRIC_RATE] = {"A / cpu-clock * 1e9"},
    {"cpu-clock / 1e9 / duration_time", "CPUs utilized", .decimals = 3},
    {"cycles / cpu-clock", "GHz", .decimals = 3},
    {"instructions / cycles", "insn per cycle", "IPC", .decimals = 2},
    {"cache-misses / cache-references", "of all cache refs", "cache miss", FRACTION},
    {"branch-misses / branches", "of all branches", "branch miss", FRACTION},
    {"stalled-cycles-frontend / cycles", "frontend cycles idle", NULL, FRACTION},
    {"stalled-cycles-backend / cycles", "backend cycles idle", NULL, FRACTION},
    {"L1-dcache-load-misses / L1-dcache-loads", "of all L1-dcache accesses", "L1d miss", FRACTION},
    {"L1-icache-load-misses / L1-icache-loads", "of all L1-icache accesses", "L1i miss", FRACTION},
    {"LLC-load-misses / LLC-loads", "of all LL-cache accesses", "LLC miss", FRACTION},
    {"dTLB-load-misses / dTLB-loads", "of all dTLB cache accesses", "dTLB miss", FRACTION},
    {"iTLB-load-misses / iTLB-loads", "of all iTLB cache accesses", "iTLB miss", FRACTION},
};

struct formula_names {
    struct metric_input *inputs;
    size_t count;
};

static struct value read_count(const struct expr *name, const void *scope)
{
    return double_value(((const double *)scope)[name->constant.number]);
}

static struct metric_input input_named(const char *name)
{
    const struct generic_event *event = generic_event_named(name);
    if (event)
        return (struct metric_input){
            .type = event->type, .config = event->config, .tool = event->tool};
    struct metric_input input = {.type = PERF_TYPE_HW_CACHE};
    if (cache_event_parse(name, &input.config))
        return input;
    BUG_UNLESS(strlen(name) == 1);
    return (struct metric_input){.type = PERF_TYPE_MAX};
}

static const struct expr *parse_operand(struct expr_parser *parser)
{
    const struct expr *operand = expr_parse_group(parser);
    if (operand || (operand = expr_parse_literal(parser)))
        return operand;
    struct formula_names *names = parser->context;
    BUG_UNLESS(names->count < METRIC_MOST_INPUTS);
    names->inputs[names->count] = input_named(expr_take(parser, EXPR_WORD_CHARACTERS "-"));
    return expr_add(parser, (struct expr){.op = EXPR_NAME,
                                          .kind = VALUE_REAL,
                                          .constant = unsigned_value(names->count++, NULL),
                                          .read = read_count});
}

const struct metric *metric_at(size_t index)
{
    static const struct expr_syntax syntax = {
        .operators = expr_c_operators, .parse_operand = parse_operand, .most_depth = 16};
    static struct arena arena;
    static struct once compiled;
    ONCE (&compiled) {
        for (struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
            struct expr_parser parser = {.syntax = &syntax,
                                         .at = metric->formula,
                                         .arena = &arena,
                                         .context = &(struct formula_names){metric->inputs, 0}};
            metric->expr = expr_parse(&parser);
            BUG_UNLESS(!parser.problem);
        }
    }
    return index < COUNT_OF(metrics) ? &metrics[index] : NULL;
}

bool metric_evaluate(const struct metric *metric, const double counts[METRIC_MOST_INPUTS],
                     double *result)
{
    struct value value = expr_evaluate(metric->expr, counts);
    *result = value_real(&value);
    return value.kind == VALUE_REAL;
}
