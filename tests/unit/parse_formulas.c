/* Parses every formula and threshold in the tables, and prints how many models and metrics. */
#include "event/metrics/formula.h"
#include "event/tables/tables.h"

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

int main(void)
{
    size_t models = 0, metrics = 0, failures = 0;
    struct table_metric metric;
    for (const struct table_model *model; (model = table_model_at(models)); models++)
        for (size_t i = 0; table_metric_at(model, i, &metric); i++, metrics++)
            failures += !parses(model, metric.formula) ||
                        (*metric.threshold && !parses(model, metric.threshold));
    printf("%zu %zu\n", models, metrics);
    return failures > 0;
}
