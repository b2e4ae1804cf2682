/* How annotations are shown, and the columns of costs beside their rows. */
#pragma once

#include "annotate/annotation.h"
#include "view/cells.h"

struct percent_type {
    bool global; /* of the whole recording, not of the function */
    bool hits;   /* of samples, not of periods */
};

/* Zeroed, it is the default. */
struct annotate_style {
    struct source_options sources;
    enum asm_syntax syntax;
    struct percent_type percent_type;
    bool show_samples, show_period; /* in place of percentages */
    bool no_source, asm_raw, print_line, full_paths;
};

struct annotate_columns {
    const struct annotate_style *style;
    const struct profile *profile;
    const struct annotate_cost *totals; /* as in hot_symbols */
    u32_vec events;
    ratio_vec ratios;
    bool colour;
};

void annotate_columns_deinit(struct annotate_columns *columns);

/* `costs` is a part of `symbol`, or NULL for none. */
double annotate_percent(const struct annotate_columns *columns, const struct hot_symbol *symbol,
                        const struct annotate_cost *costs, uint32_t event);
/* The highest among the columns. */
double annotate_highest_percent(const struct annotate_columns *columns,
                                const struct hot_symbol *symbol, const struct annotate_cost *costs);
struct ratio_value annotate_ratio(const struct event_ratio *ratio,
                                  const struct annotate_cost *costs);

size_t annotate_columns_width(const struct annotate_columns *columns);
/* "Percent" or its like, and the ratios' names, in that width. */
void annotate_columns_write_titles(struct out *out, const struct annotate_columns *columns);
/* Zeros if `costs` is NULL. */
void annotate_columns_write(struct out *out, const struct annotate_columns *columns,
                            const struct hot_symbol *symbol, const struct annotate_cost *costs);
/* "local period" */
const char *percent_type_name(struct percent_type type);
