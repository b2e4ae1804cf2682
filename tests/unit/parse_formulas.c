/* Parses every formula and threshold in the tables, and then compiles those of each CPU that an
 * argument names. Prints how many models, parsed metrics and compiled ones there were. */
#include "event/metrics/library.h"

#include <stdio.h>

static const struct expr *any_word(struct expr_parser *parser, void *context,
                                   enum formula_word kind, const char *word)
{
    return formula_input(parser, 0);
}

static bool parses(const struct table_model *model, const char *text)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_PTR(error_free)
    struct error *error = formula_parse(text, any_word, NULL, &arena, &(struct formula){0});
    if (error)
        fprintf(stderr, "%s: %s: %s\n", table_model_name(model), text, error->message);
    return !error;
}

static double any_fact(void *context, const char *name)
{
    return 1;
}

static size_t one_source(void *context, const char *event)
{
    return 1;
}

static struct error *compile_all(const char *cpu_id, size_t *compiled)
{
    AUTO(metric_library_deinit) struct metric_library library = {0};
    TRY(metric_library_init(
        &library,
        &(struct metric_machine){.cpu_id = cpu_id, .fact = any_fact, .count_sources = one_source}));
    VEC_FOREACH (metric, &library.metrics)
        TRY(metric_compile(&library, metric));
    *compiled += library.metrics.count;
    return NULL;
}

int main(int count, char **cpu_ids)
{
    size_t models = 0, metrics = 0, failures = 0;
    struct table_metric metric;
    for (const struct table_model *model; (model = table_model_at(models)); models++)
        for (size_t i = 0; table_metric_at(model, i, &metric); i++, metrics++)
            failures += !parses(model, metric.formula) ||
                        (*metric.threshold && !parses(model, metric.threshold));
    size_t compiled = 0;
    AUTO(map_deinit) struct map seen = {0};
    for (int i = 1; i < count; i++) {
        if ((*map_at(&seen, (uintptr_t)table_model_find(cpu_ids[i])))++)
            continue;
        AUTO_PTR(error_free) struct error *error = compile_all(cpu_ids[i], &compiled);
        if (error)
            fprintf(stderr, "%s: %s\n", cpu_ids[i], error->message);
        failures += error != NULL;
    }
    printf("%zu %zu %zu\n", models, metrics, compiled);
    return failures > 0;
}
