#include "view/text/gate_text.h"

#include "base/text.h"

#include <math.h>

enum {
    MOST_FAILURES_TOLD = 10
};

/* Its keys, though a function needs neither its file nor its level's mark. */
static void put_row(struct out *out, const struct profile_table *table, const struct table_row *row)
{
    bool has_symbol = false;
    for (size_t i = 0; i < table->query.key_count; i++)
        has_symbol |= text_equals(sort_key_name(&table->query.keys[i]), "symbol");
    for (size_t i = 0; i < table->query.key_count; i++) {
        const char *key = sort_key_name(&table->query.keys[i]), *text = table_text(table, row, i);
        if (has_symbol && text_equals(key, "dso"))
            continue;
        text += text_equals(key, "symbol") ? strlen("[.] ") : strspn(text, " ");
        out_textf(out, "%s%s", out->length ? " " : "", text);
    }
}

static void put_subject(struct out *out, const struct comparison *comparison,
                        const struct gate_finding *finding)
{
    const struct profile_table *table = comparison->table;
    if (finding->row)
        put_row(out, table, finding->row);
    else
        out_textf(out, "the total of %s",
                  table->profile->events.items[table->query.events[0]].name);
    if (comparison->sides->count > 2) {
        size_t input = comparison->sides->items[finding->side].first;
        out_textf(out, " in %s", table->profile->inputs.items[input].recording->name);
    }
}

static void tell(const struct gate *gate, const struct comparison *comparison,
                 const struct gate_finding *finding)
{
    AUTO(out_deinit) struct out text = {0};
    if (finding->doubt) {
        out_text(&text, finding->doubt);
        notice("cannot tell: %s", out_peek(&text));
        return;
    }
    put_subject(&text, comparison, finding);
    const char *verb = finding->growth < 0 ? "fell by" : "grew by";
    out_printf(&text, " %s %.1f%% (+/- %.1f)%s", finding->is_new ? "is new, and adds" : verb,
               fabs(finding->growth), finding->margin, finding->row ? " of the old total" : "");
    if (finding->outcome == GATE_UNDECIDED)
        notice("cannot tell against a limit of %g%%: %s; %s", gate->limit, out_peek(&text),
               finding->runs_differ
                   ? "the runs are too few for their spread, so record more of them"
                   : "there are too few samples, so record for longer");
    else
        notice("%s, %s the limit of %g%%", out_peek(&text),
               finding->outcome == GATE_FAILED ? "over" : "within", gate->limit);
}

/* Exact counts have no margin, and do not depend on the machine's load. */
static bool rests_on_one_pair(const struct gate *gate, const struct comparison *comparison)
{
    const struct comparison_side *sides = comparison->sides->items;
    VEC_FOREACH (finding, &gate->findings)
        if (finding->outcome == GATE_FAILED && finding->margin > 0 &&
            sides[0].runs + sides[finding->side].runs == 2)
            return true;
    return false;
}

void gate_tell(const struct gate *gate, const struct comparison *comparison, bool quiet)
{
    size_t told = 0, most = gate->outcome == GATE_UNDECIDED ? 1 : MOST_FAILURES_TOLD;
    if (quiet && gate->outcome == GATE_PASSED)
        return;
    VEC_FOREACH (finding, &gate->findings)
        if (finding->doubt || (finding->outcome == gate->outcome && told++ < most))
            tell(gate, comparison, finding);
    if (gate->outcome == GATE_FAILED && told > most)
        notice("%zu more rows are over the limit; see --json", told - most);
    if (rests_on_one_pair(gate, comparison))
        notice("one run a side does not show how much runs vary; on a shared machine, record "
               "several and give OLD... vs NEW...");
}
