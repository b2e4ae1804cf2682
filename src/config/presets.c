#include "config/presets.h"

#include "base/text.h"

#include <strings.h>

enum key_meaning {
    KEY_IS_VALUE,  /* of the option */
    KEY_IF_TRUE,   /* gives the flag */
    KEY_IF_FALSE,  /* likewise */
    KEY_IF_WORD,   /* likewise, if it is the first of the `words` */
    KEY_IS_LACKED, /* a notice, unless it is the first of the `words` */
};

/* Lists are split by commas. */
struct key_rule {
    const char *key;
    const char *commands;
    enum key_meaning meaning;
    const char *option; /* for one that is lacked, the nearest thing */
    const char *words;  /* the values that it may have; NULL for any */
    const char *needs;  /* one of these options */
    const char *unless; /* options that win over it, other than its own */
};

#define RECORDERS "record,sched record,lock record,mem record,c2c record"
#define REPORTS "report,mem report"
#define ANNOTATORS "annotate," REPORTS ",top"
#define STACK_MODE "call-graph", .needs = "g", .unless = "call-graph"
#define TOP_STYLE(usual) "top", KEY_IS_LACKED, "sonde report --call-graph", usual, "g,call-graph"
#define BUILD_ID_WORDS "cache,no-cache,skip,mmap,no-mmap"

/* Of two rules for one option, the later wins. */
static const struct key_rule rules[] = {
    {"annotate.demangle", "annotate", KEY_IF_FALSE, "no-demangle"},
    {"annotate.disassembler_style", ANNOTATORS, KEY_IS_VALUE, "disassembler-style"},
    {"annotate.hide_src_code", ANNOTATORS, KEY_IF_TRUE, "no-source", .unless = "source-only"},
    {"annotate.show_nr_samples", "annotate", KEY_IF_TRUE, "show-nr-samples",
     .unless = "show-total-period"},
    {"annotate.show_total_period", "annotate", KEY_IF_TRUE, "show-total-period",
     .unless = "show-nr-samples"},
    {"buildid-cache.debuginfod", "buildid-cache", KEY_IS_LACKED, "sonde report --debuginfod"},
    {"call-graph.print-type", REPORTS, KEY_IS_VALUE, "call-graph",
     "graph,fractal,flat,folded,none"},
    {"call-graph.order", REPORTS, KEY_IS_VALUE, "call-graph", "caller,callee",
     .unless = "inverted"},
    {"call-graph.sort-key", REPORTS, KEY_IS_VALUE, "call-graph", "function,address,srcline"},
    {"call-graph.threshold", REPORTS, KEY_IS_VALUE, "call-graph", .unless = "percent-limit"},
    {"call-graph.print-limit", REPORTS, KEY_IS_VALUE, "call-graph"},
    {"call-graph.print-type", TOP_STYLE("graph")},
    {"call-graph.order", TOP_STYLE("caller")},
    {"call-graph.sort-key", TOP_STYLE("function")},
    {"call-graph.threshold", TOP_STYLE("0.5")},
    {"call-graph.print-limit", TOP_STYLE("0")},
    {"call-graph.dump-size", RECORDERS ",top", KEY_IS_VALUE, "call-graph", .needs = "g,call-graph"},
    {"call-graph.record-mode", RECORDERS ",top", KEY_IS_VALUE, STACK_MODE},
    {"record.call-graph", RECORDERS, KEY_IS_VALUE, STACK_MODE},
    {"top.call-graph", "top", KEY_IS_VALUE, STACK_MODE},
    {"diff.compute", "diff", KEY_IS_VALUE, "compute"},
    {"diff.order", "diff", KEY_IS_VALUE, "order"},
    {"hist.percentage", REPORTS ",top,diff", KEY_IS_VALUE, "percentage"},
    {"record.build-id", RECORDERS, KEY_IF_WORD, "no-buildid-cache", "no-cache," BUILD_ID_WORDS},
    {"record.build-id", RECORDERS, KEY_IF_WORD, "no-buildid", "skip," BUILD_ID_WORDS},
    {"record.debuginfod", RECORDERS, KEY_IS_LACKED, "sonde report --debuginfod"},
    {"report.children", REPORTS, KEY_IF_FALSE, "no-children"},
    {"report.group", REPORTS, KEY_IF_FALSE, "no-group", .unless = "group"},
    {"report.percent-limit", REPORTS, KEY_IS_VALUE, "percent-limit"},
    {"report.skip-empty", "report", KEY_IS_LACKED, "sonde evlist", "true", "stats,dump-raw-trace"},
    {"report.sort_order", "report", KEY_IS_VALUE, "default-sort"},
    {"stat.big-num", "stat,stat record,stat report", KEY_IF_FALSE, "no-big-num"},
    {"stat.no-csv-summary", "stat,stat record", KEY_IF_TRUE, "no-csv-summary"},
    {"top.children", "top", KEY_IF_FALSE, "no-children"},
    {"trace.add_events", "trace", KEY_IS_LACKED, "sonde trace --event"},
    {"trace.no_inherit", "trace", KEY_IF_TRUE, "no-inherit", .unless = "input"},
    {"tui.annotate", "annotate", KEY_IF_FALSE, "stdio", .unless = "tui"},
    {"tui.report", REPORTS, KEY_IF_FALSE, "stdio", .unless = "tui"},
    {"tui.top", "top", KEY_IF_FALSE, "stdio", .unless = "tui"},
};

/* The keys of those sections that change only how perf's output looks, or how perf works. */
static const char harmless[] =
    "annotate.addr2line,annotate.demangle_kernel,annotate.disassemblers,annotate.jump_arrows,"
    "annotate.objdump,annotate.offset_level,annotate.show_linenr,annotate.show_nr_jumps,"
    "annotate.use_offset,record.aio,report.queue-size,stat.bpf-counter-events,"
    "trace.args_alignment,trace.show_arg_names,trace.show_duration,trace.show_prefix,"
    "trace.show_timestamp,trace.show_zeros,trace.tracepoint_beautifiers";

static bool is_listed(const char *list, const char *word)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(list ? list : "", ",", &arena, &words);
    VEC_FOREACH (each, &words)
        if (config_keys_equal(*each, word))
            return true;
    return false;
}

static bool any_is_listed(const char *list, const string_vec *words)
{
    VEC_FOREACH (word, words)
        if (is_listed(list, *word))
            return true;
    return false;
}

static bool fits(const struct key_rule *rule, const string_vec *given)
{
    /* The parts of --call-graph that are not given keep their keys' values. */
    if (!text_equals(rule->option, "call-graph") && any_is_listed(rule->option, given))
        return false;
    return !any_is_listed(rule->unless, given) &&
           (!rule->needs || any_is_listed(rule->needs, given));
}

static bool is_first_word(const struct key_rule *rule, const struct config_entry *entry)
{
    AUTO_FREE char *first = rule->words ? xstrndup(rule->words, strcspn(rule->words, ",")) : NULL;
    bool truth;
    if (!text_equals_nullable(first, "true"))
        return first && config_keys_equal(first, entry->value);
    AUTO_PTR(error_free) struct error *error = config_truth(entry, &truth);
    return !error && truth;
}

/* Whether the entry's value asks for what the rule does. */
static struct error *weigh(const struct key_rule *rule, const struct config_entry *entry,
                           bool *applies)
{
    if (rule->meaning == KEY_IF_TRUE || rule->meaning == KEY_IF_FALSE) {
        TRY(config_truth(entry, applies));
        *applies = *applies == (rule->meaning == KEY_IF_TRUE);
        return NULL;
    }
    if (rule->meaning == KEY_IS_LACKED) {
        *applies = !is_first_word(rule, entry);
        return NULL;
    }
    *applies = rule->meaning == KEY_IS_VALUE || is_first_word(rule, entry);
    if (!rule->words || is_listed(rule->words, entry->value))
        return NULL;
    const char *choices = rule->meaning == KEY_IF_WORD ? strchr(rule->words, ',') + 1 : rule->words;
    return config_blame(entry, error_usage("expected one of %s, not '%s'", choices, entry->value));
}

/* Two keys are the second part of their option's value. */
static const char *value_of(const struct key_rule *rule, const struct config_entry *entry,
                            const char *threshold, struct arena *arena)
{
    if (rule->meaning != KEY_IS_VALUE)
        return NULL;
    if (text_equals(rule->key, "call-graph.dump-size"))
        return arena_printf(arena, "dwarf,%s", entry->value);
    if (text_equals(rule->key, "call-graph.print-limit"))
        return arena_printf(arena, "%s,%s", threshold, entry->value);
    return entry->value;
}

static const struct key_rule *first_rule(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (config_keys_equal(rules[i].key, key))
            return &rules[i];
    return NULL;
}

static void tell(const struct config_entry *entry, struct error *remark)
{
    AUTO_PTR(error_free) struct error *placed = config_blame(entry, remark);
    notice("%s", placed->message);
}

/* For a key without a rule. With a `command`, only one in a section that it reads is told of. */
static void tell_if_unknown(const struct config_entry *entry, const char *command)
{
    struct nearest_name nearest = {.wanted = entry->key};
    bool matters = !command;
    for (const struct key_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        nearest_offer(&nearest, rule->key);
        matters = matters || (strncmp(rule->key, entry->key, strcspn(rule->key, ".") + 1) == 0 &&
                              is_listed(rule->commands, command));
    }
    if (matters && !is_listed(harmless, entry->key))
        tell(entry, nearest_hint(&nearest, error_new("sonde has no use for this key")));
}

static void tell_lacked(const struct key_rule *rule, const struct config_entry *entry)
{
    tell(entry, error_new("sonde does not support this key; the nearest is: %s", rule->option));
}

struct error *presets_find(struct config *config, const char *command, const string_vec *given,
                           preset_vec *presets)
{
    if (!config->entries.count)
        return NULL;
    bool quiet = !given || any_is_listed("quiet", given);
    const char *threshold = "0.5";
    for (const struct key_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        const struct config_entry *entry = config_find(config, rule->key);
        if (!entry || !is_listed(rule->commands, command) || (given && !fits(rule, given)))
            continue;
        bool applies;
        TRY(weigh(rule, entry, &applies));
        if (applies && rule->meaning == KEY_IS_LACKED && !quiet)
            tell_lacked(rule, entry);
        if (!applies || rule->meaning == KEY_IS_LACKED)
            continue;
        if (text_equals(rule->key, "call-graph.threshold"))
            threshold = entry->value;
        VEC_PUSH(presets, (struct preset){.option = rule->option,
                                          .value = value_of(rule, entry, threshold, &config->arena),
                                          .entry = entry});
    }
    VEC_FOREACH (entry, &config->entries)
        if (!quiet && !first_rule(entry->key))
            tell_if_unknown(entry, command);
    return NULL;
}

struct error *presets_check(struct config_entry *entry, struct arena *arena, const char **command)
{
    const struct key_rule *rule = first_rule(entry->key);
    bool applies;
    *command = NULL;
    if (strncasecmp(entry->key, "pager.", strlen("pager.")) == 0)
        return config_truth(entry, &applies);
    if (!rule) {
        if (!config_keys_equal(entry->key, "buildid.dir"))
            tell_if_unknown(entry, NULL);
        return NULL;
    }
    entry->key = rule->key;
    TRY(weigh(rule, entry, &applies));
    if (applies && rule->meaning == KEY_IS_LACKED)
        tell_lacked(rule, entry);
    if (rule->meaning == KEY_IS_VALUE)
        *command = arena_copy(arena, rule->commands, strcspn(rule->commands, ","));
    return NULL;
}
