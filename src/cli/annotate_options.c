#include "cli/annotate_options.h"

#include <strings.h>

struct error *asm_syntax_parse(void *field, const char *value)
{
    if (strcasecmp(value, "intel") != 0 && strcasecmp(value, "att") != 0)
        return error_usage("unknown style '%s': use att or intel", value);
    *(enum asm_syntax *)field = strcasecmp(value, "intel") == 0 ? SYNTAX_INTEL : SYNTAX_ATT;
    return NULL;
}

void metrics_take_syntax(string_vec *metrics, enum asm_syntax *syntax)
{
    size_t kept = 0;
    VEC_FOREACH (word, metrics) {
        AUTO_PTR(error_free) struct error *no_style = asm_syntax_parse(syntax, *word);
        if (no_style)
            metrics->items[kept++] = *word;
    }
    metrics->count = kept;
}

static struct error *parse_percent_type(void *field, const char *value)
{
    static const char *const names[] = {"local-period",  "local-hits",   "global-period",
                                        "global-hits",   "period-local", "hits-local",
                                        "period-global", "hits-global"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(value, names[i]) == 0) {
            *(struct percent_type *)field = (struct percent_type){.global = i & 2, .hits = i & 1};
            return NULL;
        }
    }
    return error_usage(
        "unknown type '%s': use local-period, local-hits, global-period or global-hits", value);
}

#define SETTINGS struct annotate_style
const struct option annotate_style_options[] = {
    {OPTION(FLAG, 0, "asm-raw", asm_raw), NULL, "show each instruction's bytes"},
    {OPTION(FLAG, 0, "no-source", no_source), NULL, "show no source among the instructions"},
    {OPTION(CUSTOM, 0, "percent-type", percent_type), "TYPE",
     "take percentages of the function (local-period, local-hits) or of the recording "
     "(global-period, global-hits)",
     .parse = parse_percent_type},
    {OPTION(STRING, 0, "prefix", sources.prefix), "DIR", "look for source files under DIR"},
    {OPTION(INT, 0, "prefix-strip", sources.prefix_strip), "N",
     "drop the first N directories of source paths before adding --prefix"},
    {0}};
