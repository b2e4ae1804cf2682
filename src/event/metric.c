#include "event/metric.h"

#include "base/once.h"
#include "event/generic.h"

#define FRACTION .decimals = 2, .percent = true

/* They are compiled when one is first asked for. */
static struct metric metrics[] = {
    [METRIC_QUOTIENT] = {"A / B"},
    [METRIC_RATE] = {"A / cpu\\-clock * 1e9"},
    {"cpu\\-clock / 1e9 / duration_time", "CPUs utilized", .decimals = 3},
    {"cycles / cpu\\-clock", "GHz", .decimals = 3},
    {"instructions / cycles", "insn per cycle", "IPC", .decimals = 2},
    {"cache\\-misses / cache\\-references", "of all cache refs", "cache miss", FRACTION},
    {"branch\\-misses / branches", "of all branches", "branch miss", FRACTION},
    {"stalled\\-cycles\\-frontend / cycles", "frontend cycles idle", NULL, FRACTION},
    {"stalled\\-cycles\\-backend / cycles", "backend cycles idle", NULL, FRACTION},
    {"L1\\-dcache\\-load\\-misses / L1\\-dcache\\-loads", "of all L1-dcache accesses", "L1d miss",
     FRACTION},
    {"L1\\-icache\\-load\\-misses / L1\\-icache\\-loads", "of all L1-icache accesses", "L1i miss",
     FRACTION},
    {"LLC\\-load\\-misses / LLC\\-loads", "of all LL-cache accesses", "LLC miss", FRACTION},
    {"dTLB\\-load\\-misses / dTLB\\-loads", "of all dTLB cache accesses", "dTLB miss", FRACTION},
    {"iTLB\\-load\\-misses / iTLB\\-loads", "of all iTLB cache accesses", "iTLB miss", FRACTION},
};

struct inputs_so_far {
    struct metric_input *inputs;
    uint32_t count;
};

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

static const struct expr *take_input(struct expr_parser *parser, void *context,
                                     enum formula_word kind, const char *name)
{
    struct inputs_so_far *taken = context;
    BUG_UNLESS(kind == FORMULA_NAME && taken->count < METRIC_MOST_INPUTS);
    taken->inputs[taken->count] = input_named(name);
    return formula_input(parser, taken->count++);
}

const struct metric *metric_at(size_t index)
{
    static struct arena arena;
    static struct once compiled;
    ONCE (&compiled) {
        for (struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++)
            BUG_UNLESS(!formula_parse(metric->formula, take_input,
                                      &(struct inputs_so_far){metric->inputs, 0}, &arena,
                                      &metric->compiled));
    }
    return index < COUNT_OF(metrics) ? &metrics[index] : NULL;
}
