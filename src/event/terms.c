#include "event/terms.h"

#include "base/input/lacked_name.h"
#include "base/text.h"
#include "event/generic.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

static struct error *number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    if (parse_u64(text, value) && *value >= least && *value <= most)
        return NULL;
    return error_usage("bad value '%s': expected a number from %" PRIu64 " to %#" PRIx64, text,
                       least, most);
}

static struct error *set_choice(enum tristate *choice, const char *text, bool inverted)
{
    uint64_t value;
    TRY(number(text, 0, UINT64_MAX, &value));
    *choice = (value != 0) != inverted ? CHOICE_YES : CHOICE_NO;
    return NULL;
}

static struct error *set_config(__u64 *config, const char *text)
{
    uint64_t value;
    TRY(number(text, 0, UINT64_MAX, &value));
    *config = value;
    return NULL;
}

static struct error *set_name(struct event *event, const char *value)
{
    event->name = value;
    return *value ? NULL : error_usage("the name is empty");
}

static struct error *set_period(struct event *event, const char *value)
{
    event->params.freq = 0;
    return number(value, 1, INT64_MAX, &event->params.period);
}

static struct error *set_freq(struct event *event, const char *value)
{
    event->params.period = 0;
    return number(value, 1, UINT32_MAX, &event->params.freq);
}

static struct error *set_branches(struct event *event, const char *value)
{
    bool off = strcasecmp(value, "no") == 0;
    event->params.branches = off ? CHOICE_NO : CHOICE_YES;
    return off ? NULL : branch_filter_parse(value, &event->params.branch_sample_type);
}

static struct error *set_per_core(struct event *event, const char *value)
{
    uint64_t on;
    TRY(number(value, 0, 1, &on));
    event->per_core = on;
    return NULL;
}

#define SETTER(name, call)                                                                         \
    static struct error *name(struct event *event, const char *value)                              \
    {                                                                                              \
        return call;                                                                               \
    }
SETTER(set_time, set_choice(&event->params.time, value, false))
SETTER(set_call_graph, call_graph_parse(value, &event->params.call_graph))
SETTER(set_stack_size, stack_size_parse(value, &event->params.call_graph.stack_size))
SETTER(set_max_stack, max_stack_parse(value, &event->params.call_graph.max_stack))
SETTER(set_inherit, set_choice(&event->params.inherit, value, false))
SETTER(set_no_inherit, set_choice(&event->params.inherit, value, true))
SETTER(set_overwrite, set_choice(&event->params.overwrite, value, false))
SETTER(set_no_overwrite, set_choice(&event->params.overwrite, value, true))
SETTER(set_config0, set_config(&event->attr.config, value))
SETTER(set_config1, set_config(&event->attr.config1, value))
SETTER(set_config2, set_config(&event->attr.config2, value))
SETTER(set_config3, set_config(&event->config3, value))
SETTER(set_config4, set_config(&event->config4, value))

const struct common_term common_terms[] = {
    {"name", "NAME", "show the event as NAME; in quotes it may hold any character", set_name},
    {"period", "N", "take a sample every N events", set_period},
    {"freq", "N", "take N samples a second", set_freq},
    {"branch_type", "TYPE", "record branch stacks as -j TYPE does, or 'no'", set_branches},
    {"time", NULL, "give samples a time; time=0 leaves it out", set_time},
    {"call-graph", "MODE", "record stacks by fp, dwarf or lbr, or 'no'", set_call_graph},
    {"stack-size", "BYTES", "how much stack to copy for dwarf", set_stack_size},
    {"max-stack", "N", "keep at most N frames", set_max_stack},
    {"inherit", NULL, "follow child processes", set_inherit},
    {"no-inherit", NULL, "do not follow child processes", set_no_inherit},
    {"overwrite", NULL, "keep only the latest samples", set_overwrite},
    {"no-overwrite", NULL, "keep every sample", set_no_overwrite},
    {"percore", NULL, "in stat, sum the hardware threads of each core", set_per_core},
    {"config", "N", "set the attr's config", set_config0},
    {"config1", "N", "set the attr's config1", set_config1},
    {"config2", "N", "set the attr's config2", set_config2},
    {"config3", "N", "set the attr's config3", set_config3},
    {"config4", "N", "set the attr's config4", set_config4},
    {0},
};

static const struct lacked_name lacking_terms[] = {
    {"aux-action aux-output aux-sample-size", "sonde record --branch-any"},
    {"cpu", "-C, for all the events"},
    {"metric-id", "the parameter 'name'"},
    {"nr", "the parameter 'max-stack'"},
    {"ratio-to-prev", "sonde report --ratio, of two events that were recorded"},
    {0},
};

bool raw_event_parse(const char *name, uint64_t *config)
{
    if (tolower((unsigned char)*name++) != 'r')
        return false;
    name += strncasecmp(name, "0x", 2) == 0 ? 2 : 0;
    AUTO_FREE char *prefixed = xasprintf("0x%s", name);
    return isxdigit((unsigned char)*name) && parse_u64(prefixed, config);
}

struct encoder {
    const struct event_scanner *scanner;
    const struct pmu *pmu;
    struct event *event;
    const struct event_term *terms;
    size_t count;
    const char *named_event; /* at most one term may stand for a whole event */
};

static const struct common_term *common_term_named(const char *name)
{
    for (const struct common_term *term = common_terms; term->name; term++)
        if (strcasecmp(term->name, name) == 0)
            return term;
    return NULL;
}

static char *lower_case(struct arena *arena, const char *text)
{
    char *copy = arena_strdup(arena, text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static struct error *find_field(const struct encoder *encoder, const char *name,
                                struct pmu_field *field)
{
    *field = (struct pmu_field){0};
    if (encoder->pmu)
        TRY(pmu_read_field(encoder->pmu, name, field));
    if (encoder->pmu && !field->mask)
        TRY(pmu_read_field(encoder->pmu, lower_case(encoder->scanner->arena, name), field));
    return NULL;
}

static struct error *unknown_term(const struct encoder *encoder, const char *name)
{
    TRY(refuse_lacked_name(lacking_terms, "event parameter", name));
    struct nearest_name nearest = {.wanted = name};
    AUTO_VEC string_vec names = {0};
    AUTO_FREE char *expected = xstrdup("");
    if (encoder->pmu)
        pmu_list_fields(encoder->pmu, encoder->scanner->arena, &names);
    for (const struct common_term *term = common_terms; term->name; term++)
        VEC_PUSH(&names, term->name);
    VEC_FOREACH (known, &names) {
        AUTO_FREE char *before = expected;
        expected = xasprintf("%s%s%s", before, *before ? ", " : "", *known);
    }
    if (encoder->pmu)
        pmu_list_aliases(encoder->pmu, encoder->scanner->arena, &names);
    VEC_FOREACH (known, &names)
        nearest_offer(&nearest, *known);
    struct error *error = encoder->pmu ? error_usage("the PMU '%s' has no parameter or event '%s'",
                                                     encoder->pmu->name, name)
                                       : error_usage("unknown parameter '%s'", name);
    return nearest_hint(&nearest, error_hint(error, "expected one of: %s", expected));
}

/* A common term or a field of the PMU. */
static struct error *set_parameter(const struct encoder *encoder, const char *key, const char *text)
{
    const struct common_term *common = common_term_named(key);
    if (common && common->value && !text)
        return error_usage("'%s' needs a value: expected %s=%s", key, common->name, common->value);
    if (common)
        return common->apply(encoder->event, text ? text : "1");
    struct pmu_field field;
    TRY(find_field(encoder, key, &field));
    if (!field.mask)
        return unknown_term(encoder, key);
    uint64_t value = 1;
    if (text && !parse_u64(text, &value))
        return error_usage("bad value '%s' for '%s': expected a number, in decimal or after 0x",
                           text, key);
    if (value > pmu_field_limit(&field))
        return error_usage("the value %s is too wide for '%s': expected at most %#" PRIx64, text,
                           key, pmu_field_limit(&field));
    struct event *event = encoder->event;
    __u64 *words[] = {&event->attr.config, &event->attr.config1, &event->attr.config2,
                      &event->config3, &event->config4};
    pmu_field_store(&field, value, words[field.word]);
    return NULL;
}

static bool has_term(const struct encoder *encoder, const char *key)
{
    for (size_t i = 0; i < encoder->count; i++)
        if (strcasecmp(encoder->terms[i].key.text, key) == 0)
            return true;
    return false;
}

static struct error *expand_alias(const struct encoder *encoder, const char *name,
                                  const struct pmu_alias *alias)
{
    AUTO_FREE char *copy = xstrdup(alias->terms);
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        const char *key = text_trim(strsep(&value, "="));
        value = value ? arena_strdup(encoder->scanner->arena, text_trim(value)) : NULL;
        bool is_open = value && text_equals(value, "?");
        if (is_open && !has_term(encoder, key))
            return error_usage("'%s' needs a value for '%s': expected %s/%s,%s=N/", name, key,
                               encoder->pmu->name, name, key);
        if (*key && !is_open)
            TRY(error_context(set_parameter(encoder, key, value),
                              "in the kernel's definition of %s", name));
    }
    encoder->event->scale = alias->scale;
    encoder->event->unit = alias->unit;
    encoder->event->snapshot = alias->snapshot;
    return NULL;
}

/* Sets `*found` if the term names a whole event of the PMU. */
static struct error *take_named_event(struct encoder *encoder, const struct event_term *term,
                                      bool *found)
{
    const char *name = term->key.text;
    uint64_t config;
    if (term->value.text) {
        if (strcasecmp(name, "event") != 0 || isdigit((unsigned char)*term->value.text))
            return NULL;
        name = term->value.text;
    }
    struct pmu_field field;
    TRY(find_field(encoder, name, &field));
    if (field.mask || common_term_named(name))
        return NULL;

    struct perf_event_attr *attr = &encoder->event->attr;
    const struct generic_event *generic = generic_event_named(name);
    struct pmu_alias alias;
    if (pmu_read_alias(encoder->pmu, name, encoder->scanner->arena, &alias)) {
        TRY(expand_alias(encoder, name, &alias));
    } else if (generic && !generic->tool &&
               (generic->type == PERF_TYPE_HARDWARE ? encoder->pmu->core
                                                    : generic->type == encoder->pmu->type)) {
        attr->type = generic->type;
        attr->config = generic->config;
    } else if (encoder->pmu->core && cache_event_parse(name, &config)) {
        attr->type = PERF_TYPE_HW_CACHE;
        attr->config = config;
    } else if (raw_event_parse(name, &config)) {
        attr->config = config;
    } else {
        return NULL;
    }
    if (encoder->named_event)
        return error_usage("two events in one, '%s' and '%s': expected each in its own %s/.../",
                           encoder->named_event, name, encoder->pmu->name);
    encoder->named_event = name;
    *found = true;
    return NULL;
}

static struct event_token whole_term(const struct event_term *term)
{
    const struct event_token *last = term->value.text ? &term->value : &term->key;
    return (struct event_token){.at = term->key.at, .size = last->at + last->size - term->key.at};
}

/* From the widest to the narrowest, so that each can refine the one before, whatever their order
 * in the text: a named event, then whole config words and other common terms, then fields. */
struct error *terms_apply(const struct event_scanner *scanner, const struct event_term *terms,
                          size_t count, const struct pmu *pmu, struct event *event)
{
    struct encoder encoder = {
        .scanner = scanner, .pmu = pmu, .event = event, .terms = terms, .count = count};
    bool *done = ARENA_ARRAY(scanner->arena, bool, count + 1);
    for (size_t i = 0; pmu && i < count; i++)
        TRY(syntax_point(scanner, whole_term(&terms[i]),
                         take_named_event(&encoder, &terms[i], &done[i])));
    for (int fields = 0; fields < 2; fields++)
        for (size_t i = 0; i < count; i++)
            if (!done[i] && fields == !common_term_named(terms[i].key.text))
                TRY(syntax_point(scanner, whole_term(&terms[i]),
                                 set_parameter(&encoder, terms[i].key.text, terms[i].value.text)));
    return NULL;
}
