#include "profile/comparison/gate.h"

#include "base/text.h"
#include "profile/comparison/doubts.h"
#include "profile/wait_sites.h"

struct gate_judge {
    double limit, point; /* a point is the weight of 1% */
    struct confidence failing, passing;
};

static struct gate_finding judge(const struct gate_judge *rules, struct side_cost old,
                                 struct side_cost new)
{
    struct cost_noise noise = cost_noise_between(old, new);
    double growth = (new.mean - old.mean) / rules->point;
    double margin = cost_noise_margin(noise, rules->failing) / rules->point;
    double highest = growth + cost_noise_margin(noise, rules->passing) / rules->point;
    struct gate_finding finding = {
        .outcome = GATE_UNDECIDED,
        .is_new = !old.mean && new.mean,
        .growth = growth,
        .margin = margin,
        .runs_differ = margin > noise.sampling * rules->failing.sampling_errors / rules->point};
    if (growth > MAX(rules->limit, margin))
        finding.outcome = GATE_FAILED;
    else if (highest <= rules->limit || MAX(growth, margin) <= rules->limit)
        finding.outcome = GATE_PASSED;
    return finding;
}

/* Unnamed code is known by its address, which another build changes. The total still counts it. */
static bool is_known_across_builds(const struct profile_table *table, const struct table_row *row)
{
    const struct code_function *function = row->subject.function;
    for (size_t i = 0; function && i < table->query.key_count; i++)
        if (text_equals(sort_key_name(&table->query.keys[i]), "symbol"))
            return !function_lacks_name(function);
    return true;
}

static int compare_findings(const void *left, const void *right)
{
    const struct gate_finding *a = left, *b = right;
    int order = COMPARE(b->growth, a->growth);
    return order ? order : COMPARE(a->row, b->row);
}

static void judge_side(struct gate *gate, const struct comparison *comparison, size_t side)
{
    const struct profile_table *table = comparison->table;
    struct gate_judge rules = {
        .limit = gate->limit,
        .point = MAX(comparison_whole(comparison, 0), 1) / 100,
        .failing = comparison_confidence(comparison, side, GATE_FAILING_ERRORS),
        .passing = comparison_confidence(comparison, side, GATE_PASSING_ERRORS)};
    struct gate_finding total = judge(&rules, comparison_cost(comparison, NULL, 0),
                                      comparison_cost(comparison, NULL, side));
    total.doubt = comparison_doubt(comparison, side, gate->limit);
    if (total.doubt)
        total.outcome = GATE_UNDECIDED;
    total.side = side;
    VEC_PUSH(&gate->findings, total);
    if (total.doubt)
        return;
    size_t first_row = gate->findings.count;
    VEC_FOREACH (row, &table->rows) {
        struct gate_finding finding = judge(&rules, comparison_cost(comparison, row, 0),
                                            comparison_cost(comparison, row, side));
        finding.side = side;
        finding.row = row;
        if (finding.outcome != GATE_PASSED && is_known_across_builds(table, row))
            VEC_PUSH(&gate->findings, finding);
    }
    qsort(gate->findings.items + first_row, gate->findings.count - first_row,
          sizeof *gate->findings.items, compare_findings);
}

void gate_init(struct gate *gate, const struct comparison *comparison, double limit)
{
    *gate = (struct gate){.limit = limit};
    for (size_t side = 1; side < comparison->sides->count; side++)
        judge_side(gate, comparison, side);
    VEC_FOREACH (finding, &gate->findings)
        gate->outcome = MAX(gate->outcome, finding->outcome);
}

void gate_deinit(struct gate *gate)
{
    VEC_FOREACH (finding, &gate->findings)
        free(finding->doubt);
    VEC_FREE(&gate->findings);
}
