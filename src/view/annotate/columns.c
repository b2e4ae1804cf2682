#include "view/annotate/columns.h"

#include "base/terminal.h"
#include "profile/table.h"

void annotate_columns_deinit(struct annotate_columns *columns)
{
    VEC_FREE(&columns->events);
    VEC_FREE(&columns->ratios);
}

const char *percent_type_name(struct percent_type type)
{
    static const char *const names[2][2] = {{"local period", "local hits"},
                                            {"global period", "global hits"}};
    return names[type.global][type.hits];
}

double annotate_percent(const struct annotate_columns *columns, const struct hot_symbol *symbol,
                        const struct annotate_cost *costs, uint32_t event)
{
    if (!costs)
        return 0;
    struct percent_type type = columns->style->percent_type;
    struct annotate_cost total = (type.global ? columns->totals : symbol->costs)[event];
    return type.hits ? percent_of(costs[event].samples, total.samples)
                     : percent_of(costs[event].weight, total.weight);
}

double annotate_highest_percent(const struct annotate_columns *columns,
                                const struct hot_symbol *symbol, const struct annotate_cost *costs)
{
    double highest = 0;
    VEC_FOREACH (event, &columns->events)
        highest = MAX(highest, annotate_percent(columns, symbol, costs, *event));
    return highest;
}

struct ratio_value annotate_ratio(const struct event_ratio *ratio,
                                  const struct annotate_cost *costs)
{
    if (!costs)
        return (struct ratio_value){0};
    struct ratio_input inputs[RATIO_MOST_EVENTS];
    for (size_t i = 0; i < ratio->formula->input_count; i++) {
        struct annotate_cost cost = costs[ratio->events[i]];
        inputs[i] = (struct ratio_input){cost.weight, cost.samples};
    }
    return ratio_of(ratio, inputs);
}

static int cost_width(const struct annotate_columns *columns)
{
    return columns->style->show_period ? 12 : 8;
}

static int ratio_width(const struct event_ratio *ratio)
{
    return (int)MAX(RATIO_WIDTH, text_width(ratio->name) + 2);
}

size_t annotate_columns_width(const struct annotate_columns *columns)
{
    size_t width = columns->events.count * (size_t)cost_width(columns);
    VEC_FOREACH (ratio, &columns->ratios)
        width += (size_t)ratio_width(ratio);
    return width;
}

void annotate_columns_write_titles(struct out *out, const struct annotate_columns *columns)
{
    const struct annotate_style *style = columns->style;
    const char *count = style->show_period ? " Period" : " Samples";
    out_text_fitted(out, style->show_period || style->show_samples ? count : " Percent",
                    columns->events.count * (size_t)cost_width(columns));
    VEC_FOREACH (ratio, &columns->ratios)
        out_textf(out, "%*s ", ratio_width(ratio) - 1, ratio->name);
}

void annotate_columns_write(struct out *out, const struct annotate_columns *columns,
                            const struct hot_symbol *symbol, const struct annotate_cost *costs)
{
    const struct annotate_style *style = columns->style;
    VEC_FOREACH (event, &columns->events) {
        struct annotate_cost cost = costs ? costs[*event] : (struct annotate_cost){0};
        double percent = annotate_percent(columns, symbol, costs, *event);
        out_char(out, ' ');
        out_string(out, heat_start(columns->colour, percent));
        if (style->show_period || style->show_samples)
            out_unsigned(out, style->show_period ? cost.weight : cost.samples,
                         cost_width(columns) - 1);
        else if (percent > 0)
            out_printf(out, "%7.2f", percent);
        else
            out_string(out, "   0.00");
        out_string(out, heat_end(columns->colour, percent));
    }
    VEC_FOREACH (ratio, &columns->ratios)
        ratio_write(out, ratio, annotate_ratio(ratio, costs), ratio_width(ratio));
}
