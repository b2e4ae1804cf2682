/* The notation of metrics, which is that of the kernel's tables:
 * `100 * cpu@UOPS.ANY\,cmask\=1@ / (CYCLES / 2 if #SMT_on else CYCLES)`. */
#pragma once

#include "base/arena.h"

struct expr_parser;

struct formula {
    const struct expr *expr;
    const uint32_t *inputs; /* the ids that it reads, each once, in the order of the text */
    size_t input_count;
};

enum formula_word {
    FORMULA_NAME,         /* an event or a metric, with a slash for each @ and no backslashes */
    FORMULA_FACT,         /* #SMT_on, with its sign */
    FORMULA_HAS_EVENT,    /* the argument of has_event() */
    FORMULA_SOURCE_COUNT, /* of source_count(): how many PMUs count the event */
    FORMULA_CPU_ID,       /* of strcmp_cpuid_str() */
};

/* Gives what a word stands for: one of the two below, another formula's `expr`, or expr_fail(). */
typedef const struct expr *formula_lookup(struct expr_parser *parser, void *context,
                                          enum formula_word kind, const char *word);
const struct expr *formula_input(struct expr_parser *parser, uint32_t id);
const struct expr *formula_number(struct expr_parser *parser, double number);

/* A branch that a constant condition rules out has no inputs. */
MUST_USE struct error *formula_parse(const char *text, formula_lookup *lookup, void *context,
                                     struct arena *arena, struct formula *formula);

/* From a count for each input, which is NaN if it is missing. The result is NaN if it needed such a
 * count or divides by zero. */
double formula_evaluate(const struct formula *formula, const double *counts);
