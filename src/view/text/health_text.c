#include "view/text/health_text.h"

#include "profile/table.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 14,
    MOST_MODULES = 20
};

static void put_label(struct out *out, const char *label)
{
    out_printf(out, "%-*s", LABEL_WIDTH, label);
}

static void put_share(struct out *out, const char *label, uint64_t part, uint64_t whole)
{
    put_label(out, label);
    out_printf(out, "%6.2f%%  ", percent_of(part, whole));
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
        put_label(out, label);
        out_string(out, "not recorded; record with -g\n");
    }
    if (health->stack_method) {
        put_label(out, "copied by");
        out_text(out, health->stack_method);
        out_char(out, '\n');
    }
}

static void put_unnamed(struct out *out, const struct profile_health *health)
{
    if (!health->unnamed.count) {
        put_label(out, "unnamed code");
        out_string(out, "none\n");
    }
    for (size_t i = 0; i < MIN(health->unnamed.count, MOST_MODULES); i++) {
        const struct unnamed_module *module = &health->unnamed.items[i];
        put_share(out, i ? "" : "unnamed code", module->samples, health->samples);
        out_text(out, module->name);
        out_printf(out, ", and on %.2f%% of the stacks\n%*s",
                   percent_of(module->stack_samples, health->samples), LABEL_WIDTH + 9, "");
        out_text(out, module->gap.reason);
        out_string(out, ": ");
        out_text(out, module->gap.remedy);
        out_char(out, '\n');
    }
    if (health->unnamed.count > MOST_MODULES)
        out_printf(out, "%*sand %zu more modules; --json lists them\n", LABEL_WIDTH, "",
                   health->unnamed.count - MOST_MODULES);
}

static void put_counts(struct out *out, const struct profile_health *health)
{
    put_label(out, "samples");
    out_unsigned(out, health->samples, 0);
    if (health->counts_all && health->samples)
        out_string(out, ", one for each occurrence\n");
    else
        out_printf(out, ", %s: a share may be %.1f points off\n",
                   health_has_enough_samples(health) ? "enough"
                                                     : "too few; record longer or raise -F",
                   health_margin(health));
    put_label(out, "lost");
    out_printf(out, "%" PRIu64 "%s\n", health->lost,
               health->lost ? "; enlarge the rings with -m, or sample less often" : "");
    put_label(out, "throttled");
    out_printf(out, "%" PRIu64 " times%s\n", health->throttles,
               health->throttles ? "; lower -F, or raise kernel.perf_event_max_sample_rate" : "");
    put_label(out, "multiplexed");
    VEC_FOREACH (event, &health->multiplexed) {
        out_text(out, event->name);
        out_printf(out, " ran %.0f%% of the time; ", event->running * 100);
    }
    out_string(out, health->multiplexed.count ? "record fewer events at once\n" : "no\n");
}

void health_write_text(struct out *out, struct profile_health *health)
{
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    if (!problems.count)
        VEC_PUSH(&problems, "nothing here should mislead");
    VEC_FOREACH (problem, &problems) {
        put_label(out, problem == problems.items ? "verdict" : "");
        out_text(out, *problem);
        out_char(out, '\n');
    }
    put_counts(out, health);
    put_stacks(out, health);
    put_unnamed(out, health);
}

static void put_stacks_json(struct out *out, const struct profile_health *health)
{
    uint64_t whole = health->stacks_by_end[UNWIND_WHOLE];
    out_printf(out,
               "\"stacks\": {\"whole\": %" PRIu64 ", \"cut\": %" PRIu64 ", \"unchecked\": %" PRIu64
               ", \"reasons\": {",
               whole, health_checked_stacks(health) - whole, health->unchecked_stacks);
    const char *separator = "";
    for (enum unwind_end end = UNWIND_DUMP_ENDED; end < UNWIND_END_COUNT; end++)
        if (health->stacks_by_end[end]) {
            out_string(out, separator);
            out_json_string(out, unwind_end_name(end));
            out_printf(out, ": %" PRIu64, health->stacks_by_end[end]);
            separator = ", ";
        }
    out_string(out, "}, \"copied_by\": ");
    out_json_string(out, health->stack_method);
    out_char(out, '}');
}

void health_write_json(struct out *out, struct profile_health *health)
{
    out_printf(out,
               "{\"samples\": %" PRIu64 ", \"enough_samples\": %s, \"margin\": %.2f, "
               "\"lost\": %" PRIu64 ", \"throttled\": %" PRIu64 ", ",
               health->samples, health_has_enough_samples(health) ? "true" : "false",
               health_margin(health), health->lost, health->throttles);
    put_stacks_json(out, health);
    out_string(out, ", \"unnamed\": [");
    VEC_FOREACH (module, &health->unnamed) {
        out_string(out, module == health->unnamed.items ? "{\"module\": " : ", {\"module\": ");
        out_json_string(out, module->name);
        out_printf(out, ", \"samples\": %" PRIu64 ", \"stack_samples\": %" PRIu64 ", \"reason\": ",
                   module->samples, module->stack_samples);
        out_json_string(out, module->gap.reason);
        out_string(out, ", \"remedy\": ");
        out_json_string(out, module->gap.remedy);
        out_char(out, '}');
    }
    out_string(out, "], \"multiplexed\": [");
    VEC_FOREACH (event, &health->multiplexed) {
        out_string(out, event == health->multiplexed.items ? "{\"event\": " : ", {\"event\": ");
        out_json_string(out, event->name);
        out_printf(out, ", \"running\": %.4f}", event->running);
    }
    out_string(out, "], \"problems\": [");
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    VEC_FOREACH (problem, &problems) {
        out_string(out, problem == problems.items ? "" : ", ");
        out_json_string(out, *problem);
    }
    out_string(out, "]}");
}
