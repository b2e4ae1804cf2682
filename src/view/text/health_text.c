#include "view/text/health_text.h"

#include "base/json.h"
#include "profile/table.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 14,
    MOST_MODULES = 20
};

void labelled_line_write(struct out *out, const char *label, const char *text)
{
    out_textf(out, "%-*s%s\n", LABEL_WIDTH, label, text);
}

static void put_share(struct out *out, const char *label, uint64_t part, uint64_t whole)
{
    out_printf(out, "%-*s%6.2f%%  ", LABEL_WIDTH, label, percent_of(part, whole));
}

static void put_stacks(struct out *out, const struct profile_health *health)
{
    uint64_t checked = health_checked_stacks(health), stacks = checked + health->unchecked_stacks;
    const char *label = "stacks";
    for (enum unwind_end end = UNWIND_WHOLE; checked && end < UNWIND_END_COUNT; end++) {
        if (end != UNWIND_WHOLE && !health->stacks_by_end[end])
            continue;
        put_share(out, label, health->stacks_by_end[end], stacks);
        out_printf(out, "%s\n", end == UNWIND_WHOLE ? "whole" : unwind_end_name(end));
        label = "";
    }
    if (health->unchecked_stacks) {
        put_share(out, label, health->unchecked_stacks, stacks);
        out_string(out, "from frame pointers, which do not show whether a stack is whole\n");
    } else if (!checked) {
        labelled_line_write(out, label, "not recorded; record with -g");
    }
    if (health->stack_method)
        labelled_line_write(out, "copied by", health->stack_method);
}

static void put_unnamed(struct out *out, const struct profile_health *health)
{
    if (!health->unnamed.count)
        labelled_line_write(out, "unnamed code", "none");
    for (size_t i = 0; i < MIN(health->unnamed.count, MOST_MODULES); i++) {
        const struct unnamed_module *module = &health->unnamed.items[i];
        put_share(out, i ? "" : "unnamed code", module->samples, health->samples);
        out_textf(out, "%s, and on %.2f%% of the stacks\n%*s%s: %s\n", module->name,
                  percent_of(module->stack_samples, health->samples), LABEL_WIDTH + 9, "",
                  module->gap.reason, module->gap.remedy);
    }
    if (health->unnamed.count > MOST_MODULES)
        out_printf(out, "%*sand %zu more modules; --json lists them\n", LABEL_WIDTH, "",
                   health->unnamed.count - MOST_MODULES);
}

static void put_counts(struct out *out, const struct profile_health *health)
{
    out_printf(out, "%-*s%" PRIu64, LABEL_WIDTH, "samples", health->samples);
    if (health->counts_all && health->samples)
        out_string(out, ", one for each occurrence\n");
    else
        out_printf(out, ", %s: a share may be %.1f points off\n",
                   health_has_enough_samples(health) ? "enough"
                                                     : "too few; record longer or raise -F",
                   health_margin(health));
    out_printf(out, "%-*s%" PRIu64 "%s\n", LABEL_WIDTH, "lost", health->lost,
               health->lost ? "; enlarge the rings with -m, or sample less often" : "");
    out_printf(out, "%-*s%" PRIu64 " times%s\n", LABEL_WIDTH, "throttled", health->throttles,
               health->throttles ? "; lower -F, or raise kernel.perf_event_max_sample_rate" : "");
    out_text_padded(out, "multiplexed", -LABEL_WIDTH);
    VEC_FOREACH (event, &health->multiplexed)
        out_textf(out, "%s ran %.0f%% of the time; ", event->name, event->running * 100);
    out_string(out, health->multiplexed.count ? "record fewer events at once\n" : "no\n");
}

void health_write_text(struct out *out, struct profile_health *health)
{
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    if (!problems.count)
        VEC_PUSH(&problems, "nothing here should mislead");
    VEC_FOREACH (problem, &problems)
        labelled_line_write(out, problem == problems.items ? "verdict" : "", *problem);
    put_counts(out, health);
    put_stacks(out, health);
    put_unnamed(out, health);
}

static void put_stacks_json(struct json *json, const struct profile_health *health)
{
    uint64_t whole = health->stacks_by_end[UNWIND_WHOLE];
    json_object(json, "stacks");
    json_unsigned(json, "whole", whole);
    json_unsigned(json, "cut", health_checked_stacks(health) - whole);
    json_unsigned(json, "unchecked", health->unchecked_stacks);
    json_object(json, "reasons");
    for (enum unwind_end end = UNWIND_DUMP_ENDED; end < UNWIND_END_COUNT; end++)
        if (health->stacks_by_end[end])
            json_unsigned(json, unwind_end_name(end), health->stacks_by_end[end]);
    json_end(json);
    json_string(json, "copied_by", health->stack_method);
    json_end(json);
}

void health_write_json(struct out *out, struct profile_health *health)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_object(&json, NULL);
    json_unsigned(&json, "samples", health->samples);
    json_bool(&json, "enough_samples", health_has_enough_samples(health));
    json_printf(&json, "margin", "%.2f", health_margin(health));
    json_unsigned(&json, "lost", health->lost);
    json_unsigned(&json, "throttled", health->throttles);
    put_stacks_json(&json, health);
    json_array(&json, "unnamed");
    VEC_FOREACH (module, &health->unnamed) {
        json_object(&json, NULL);
        json_string(&json, "module", module->name);
        json_unsigned(&json, "samples", module->samples);
        json_unsigned(&json, "stack_samples", module->stack_samples);
        json_string(&json, "reason", module->gap.reason);
        json_string(&json, "remedy", module->gap.remedy);
        json_end(&json);
    }
    json_end(&json);
    json_array(&json, "multiplexed");
    VEC_FOREACH (event, &health->multiplexed) {
        json_object(&json, NULL);
        json_string(&json, "event", event->name);
        json_printf(&json, "running", "%.4f", event->running);
        json_end(&json);
    }
    json_end(&json);
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    json_strings(&json, "problems", &problems);
    json_end(&json);
}
