#include "view/text/health_text.h"

#include "base/clock.h"
#include "base/json.h"
#include "profile/table.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 14,
    REMEDY_INDENT = LABEL_WIDTH + 9,
    MOST_MODULES = 20
};

void labelled_line_write(struct out *out, const char *label, const char *text)
{
    out_textf(out, "%-*s%s\n", LABEL_WIDTH, label, text);
}

/* Only the first line of a list has the label. */
static void put_share(struct out *out, const char **label, uint64_t part, uint64_t whole,
                      const char *text)
{
    out_textf(out, "%-*s%6.2f%%  %s", LABEL_WIDTH, *label, percent_of(part, whole), text);
    *label = "";
}

static void put_remedy(struct out *out, const char *remedy)
{
    out_textf(out, "\n%*s%s\n", REMEDY_INDENT, "", remedy);
}

static void put_stacks(struct out *out, const struct event_health *event)
{
    uint64_t stacks = health_stacks(event).weight;
    const char *label = "stacks";
    if (!stacks)
        labelled_line_write(out, label, "not recorded; record with -g");
    if (stacks > event->unchecked.weight) {
        put_share(out, &label, event->stacks[UNWIND_WHOLE].weight, stacks, "whole");
        out_char(out, '\n');
    }
    for (enum unwind_end end = UNWIND_DUMP_ENDED; end < UNWIND_END_COUNT; end++) {
        if (!event->stacks[end].weight)
            continue;
        put_share(out, &label, event->stacks[end].weight, stacks, unwind_end_name(end));
        if (end == UNWIND_NO_RULES && event->cut_in)
            out_textf(out, ", mostly in %s", binary_name(event->cut_in));
        put_remedy(out, health_cut_remedy(event, end));
    }
    if (event->limited.weight) {
        put_share(out, &label, event->limited.weight, stacks, "end at the max-stack asked for");
        out_char(out, '\n');
    }
    if (event->unchecked.weight) {
        put_share(
            out, &label, event->unchecked.weight, stacks,
            event->by_branch_records
                ? "from the CPU's branch records, which miss calls made before recording began"
                : "from frame pointers, which do not show whether a stack is whole");
        out_char(out, '\n');
    }
}

static void put_unnamed(struct out *out, const struct event_health *event)
{
    uint64_t whole = health_observed(event).weight;
    const char *label = "unnamed code";
    if (!event->unnamed.count)
        labelled_line_write(out, label, "none");
    for (size_t i = 0; i < MIN(event->unnamed.count, MOST_MODULES); i++) {
        const struct unnamed_module *module = &event->unnamed.items[i];
        struct unnamed_cause cause = health_unnamed_cause(module);
        put_share(out, &label, module->self.weight, whole, health_module_name(module));
        out_textf(out, ", and on %.2f%% of the stacks\n%*s%s: %s\n",
                  percent_of(module->in_stack.weight, whole), REMEDY_INDENT, "", cause.reason,
                  cause.remedy);
    }
    if (event->unnamed.count > MOST_MODULES)
        out_printf(out, "%*sand %zu more modules; --json lists them\n", LABEL_WIDTH, "",
                   event->unnamed.count - MOST_MODULES);
}

static void put_event(struct out *out, const struct event_health *event)
{
    out_printf(out, "%-*s%" PRIu64, LABEL_WIDTH, "samples", event->sampled.samples);
    if (event->waits.samples)
        out_printf(out, " and %" PRIu64 " measured waits", event->waits.samples);
    if (event->counts_all && event->sampled.samples)
        out_string(out, ", one for each occurrence\n");
    else
        out_printf(out, ", %s: a share may be %.1f points off\n",
                   health_has_enough_samples(event) ? "enough"
                                                    : "too few; record longer or raise -F",
                   health_margin(event));
    const char *label = "gaps";
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        if (!event->gaps[cause])
            continue;
        put_share(out, &label, event->gaps[cause],
                  health_observed(event).weight + health_gap_weight(event),
                  gap_mark_label(GAP_MARK + cause));
        put_remedy(out, health_gap_remedy(cause));
    }
    put_stacks(out, event);
    put_unnamed(out, event);
}

static void put_recording(struct out *out, const struct profile_health *health)
{
    const struct cpu_time *time = &health->cpu_time;
    if (time->charged) {
        out_printf(out, "%-*s%.3f s by the kernel's account, %.3f s sampled", LABEL_WIDTH,
                   "CPU time", (double)time->charged / NS_PER_S, (double)time->sampled / NS_PER_S);
        if (time->excluded)
            out_printf(out, ", %.3f s in the kernel left out as asked",
                       (double)time->excluded / NS_PER_S);
        out_char(out, '\n');
    } else {
        labelled_line_write(out, "CPU time", "not recorded, so gaps would go unseen");
    }
    out_printf(out, "%-*s%" PRIu64 "%s%s\n", LABEL_WIDTH, "lost", health->lost,
               health->lost ? "; " : "", health->lost ? health_loss_remedy(health) : "");
    out_printf(out, "%-*s%" PRIu64 " times%s%s\n", LABEL_WIDTH, "throttled", health->throttles,
               health->throttles ? "; " : "",
               health->throttles ? health_gap_remedy(GAP_THROTTLED) : "");
    out_text_padded(out, "multiplexed", -LABEL_WIDTH);
    VEC_FOREACH (event, &health->multiplexed)
        out_textf(out, "%s ran %.0f%% of the time; ", event->name, event->running * 100);
    out_string(out, health->multiplexed.count ? "record fewer events at once\n" : "no\n");
    if (health->stack_method)
        labelled_line_write(out, "copied by", health->stack_method);
}

void health_write_text(struct out *out, struct profile_health *health)
{
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    if (!problems.count)
        VEC_PUSH(&problems, "nothing here should mislead");
    VEC_FOREACH (problem, &problems)
        labelled_line_write(out, problem == problems.items ? "verdict" : "", *problem);
    if (health->selection)
        labelled_line_write(out, "selection", health->selection);
    put_recording(out, health);
    VEC_FOREACH (event, &health->events) {
        if (health->events.count > 1 && !event->is_expected && !health_observed(event).samples)
            continue;
        labelled_line_write(out, "event", event->name);
        put_event(out, event);
    }
}

static void put_stacks_json(struct json *json, const struct event_health *event, const char *method)
{
    json_object(json, "stacks");
    json_unsigned(json, "whole", event->stacks[UNWIND_WHOLE].samples);
    json_unsigned(json, "cut", health_cut_stacks(event).samples);
    json_unsigned(json, "unchecked", event->unchecked.samples);
    json_unsigned(json, "limited", event->limited.samples);
    json_object(json, "reasons");
    for (enum unwind_end end = UNWIND_DUMP_ENDED; end < UNWIND_END_COUNT; end++)
        if (event->stacks[end].samples)
            json_unsigned(json, unwind_end_name(end), event->stacks[end].samples);
    json_end(json);
    json_string(json, "copied_by", method);
    json_end(json);
}

/* `judged` gives the margin, which all events together do not have. */
static void put_figures_json(struct json *json, const struct profile_health *health,
                             const struct event_health *event, const struct event_health *judged)
{
    json_unsigned(json, "samples", health_observed(event).samples);
    json_bool(json, "enough_samples", health_has_enough_samples(judged));
    json_printf(json, "margin", "%.2f", health_margin(judged));
    put_stacks_json(json, event, health->stack_method);
    json_array(json, "unnamed");
    VEC_FOREACH (module, &event->unnamed) {
        struct unnamed_cause cause = health_unnamed_cause(module);
        json_object(json, NULL);
        json_string(json, "module", health_module_name(module));
        json_unsigned(json, "samples", module->self.samples);
        json_unsigned(json, "stack_samples", module->in_stack.samples);
        json_string(json, "reason", cause.reason);
        json_string(json, "remedy", cause.remedy);
        json_end(json);
    }
    json_end(json);
}

static void put_event_json(struct json *json, const struct profile_health *health,
                           const struct event_health *event)
{
    json_object(json, NULL);
    json_string(json, "name", event->name);
    put_figures_json(json, health, event, event);
    json_unsigned(json, "waits", event->waits.samples);
    json_object(json, "gaps");
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        if (event->gaps[cause])
            json_unsigned(json, gap_mark_label(GAP_MARK + cause), event->gaps[cause]);
    json_end(json);
    json_end(json);
}

void health_write_json(struct out *out, struct profile_health *health)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_object(&json, NULL);
    put_figures_json(&json, health, &health->all, health_weakest_event(health));
    json_string(&json, "selection", health->selection);
    json_unsigned(&json, "lost", health->lost);
    json_unsigned(&json, "throttled", health->throttles);
    json_object(&json, "cpu_time");
    json_unsigned(&json, "kernel", health->cpu_time.charged);
    json_unsigned(&json, "sampled", health->cpu_time.sampled);
    json_unsigned(&json, "excluded", health->cpu_time.excluded);
    json_end(&json);
    json_array(&json, "multiplexed");
    VEC_FOREACH (event, &health->multiplexed) {
        json_object(&json, NULL);
        json_string(&json, "event", event->name);
        json_printf(&json, "running", "%.4f", event->running);
        json_end(&json);
    }
    json_end(&json);
    json_array(&json, "events");
    VEC_FOREACH (event, &health->events)
        put_event_json(&json, health, event);
    json_end(&json);
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    json_strings(&json, "problems", &problems);
    json_end(&json);
}
