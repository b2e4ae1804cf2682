/* The regression gate: whether the total cost, or a row's, grew by more than a limit. Growth is in
 * percent of the baseline's total, so what gets faster never makes the rest look slower. */
#pragma once

#include "profile/comparison/comparison.h"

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
};

struct gate {
    double limit;
    enum gate_outcome outcome;
    /* For each side its total, and then the rows that did not pass, by their growth. */
    VEC(struct gate_finding) findings;
};

void gate_init(struct gate *gate, const struct comparison *comparison, double limit);
void gate_deinit(struct gate *gate);
