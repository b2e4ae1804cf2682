/* The formulas of metrics. Whatever is accepted must read only the inputs that it lists. */
#include "event/metrics/formula.h"
#include "fuzz.h"

#include <math.h>
#include <string.h>

static const struct expr *any_word(struct expr_parser *parser, void *context,
                                   enum formula_word kind, const char *word)
{
    return kind == FORMULA_NAME ? formula_input(parser, (uint8_t)*word)
                                : formula_number(parser, (double)(strlen(word) % 2));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO(arena_deinit) struct arena arena = {0};
    struct formula formula;
    AUTO_PTR(error_free)
    struct error *error = formula_parse(text, any_word, NULL, &arena, &formula);
    if (error)
        return 0;
    AUTO_FREE double *counts = NEW_ARRAY(double, formula.input_count);
    for (size_t i = 0; i < formula.input_count; i++)
        counts[i] = formula.inputs[i] % 3;
    BUG_UNLESS(!isinf(formula_evaluate(&formula, counts)));
    return 0;
}
