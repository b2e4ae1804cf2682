/* The regression gate: whether the total cost, or a row's, grew by more than a limit. Growth is in
 * percent of the baseline's total, so what gets faster never makes the rest look slower. */
#pragma once

#include "profile/comparison/comparison.h"

/* One-sided: failing a build takes 99% confidence, and passing it 95%. */
#define GATE_FAILING_ERRORS 2.326
#define GATE_PASSING_ERRORS 1.645

/* The worse of two is the higher. */
enum gate_outcome {
    GATE_PASSED,
    GATE_UNDECIDED, /* the noise could hide a growth over the limit, or have made it */
    GATE_FAILED,
};

struct gate_finding {
    enum gate_outcome outcome;
    size_t side;
    const struct table_row *row; /* NULL for the total */
    bool is_new;
    double growth, margin; /* in percent */
    bool runs_differ;      /* the margin is that of the spread between runs, not of sampling */
    char *doubt;           /* of a total: why the sides cannot be compared at all; or NULL */
};

struct gate {
    double limit;
    enum gate_outcome outcome;
    /* For each side its total, and then the rows that did not pass, by their growth. */
    VEC(struct gate_finding) findings;
};

void gate_init(struct gate *gate, const struct comparison *comparison, double limit);
void gate_deinit(struct gate *gate);
