#include "view/text/list_text.h"

#include "base/json.h"
#include "base/text.h"
#include "event/access.h"
#include "event/terms.h"

#include <inttypes.h>

enum {
    NAME_WIDTH = 50,
};

static const char *const kind_titles[] = {
    [KIND_HARDWARE] = "Hardware event",
    [KIND_SOFTWARE] = "Software event",
    [KIND_TOOL] = "Tool event",
    [KIND_CACHE] = "Hardware cache event",
    [KIND_PMU_EVENT] = "Kernel PMU event",
    [KIND_FORM] = "Raw event descriptor",
    [KIND_POINT] = "SystemTap probe point",
    [KIND_VENDOR] = "Vendor event",
    [KIND_TRACEPOINT] = "Tracepoint event",
    [KIND_METRIC] = "Metric",
    [KIND_METRIC_GROUP] = "Metric group",
    [KIND_MARKER] = "SDT event",
};

static const char *reason_of(const struct listed_event *event)
{
    if (!event->failure)
        return NULL;
    return open_failure_is_unsupported(event->failure) ? "not supported" : "not permitted";
}

static void put_note(struct out *out, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    out_string(out, "       [");
    out_string(out, label);
    out_text(out, text);
    out_string(out, "]\n");
}

static void put_event(struct out *out, const struct listed_event *event,
                      const struct listing_style *style)
{
    AUTO_FREE char *both = event->alias ? xasprintf("%s OR %s", event->name, event->alias) : NULL;
    const char *name = event->metric ? event->metric->title : event->name;
    out_string(out, "  ");
    out_text_padded(out, both ? both : name, -NAME_WIDTH);
    out_string(out, " [");
    out_string(out, kind_titles[event->kind]);
    /* Both kinds of core of a hybrid CPU have events of one name. */
    if (event->topic && !text_equals(event->pmu, "cpu"))
        out_textf(out, " of %s", event->pmu);
    out_string(out, event->failure ? "] " : "]");
    out_string(out, event->failure ? reason_of(event) : "");
    out_char(out, '\n');
    if (style->descriptions || style->long_descriptions) {
        bool at_length = style->long_descriptions && event->long_description;
        put_note(out, "", at_length ? event->long_description : event->description);
        put_note(out, "in ", event->unit);
    }
    for (size_t i = 0; i < event->parameter_count; i++)
        out_textf(out, "       [%s=0..%#" PRIx64 "]\n", event->parameters[i].name,
                  event->parameters[i].limit);
    if (style->details)
        put_note(out, "same as ", event->encoding);
    if (style->details && event->metric) {
        put_note(out, "is ", event->metric->table.formula);
        put_note(out, "worth a look if ", event->metric->table.threshold);
        put_note(out, "in the groups ", event->metric->table.groups);
    }
}

static void put_common_terms(struct out *out)
{
    for (const struct common_term *term = common_terms; term->name; term++)
        out_printf(out, "       [on any event, %s%s%s: %s]\n", term->name, term->value ? "=" : "",
                   term->value ? term->value : "", term->description);
}

void inventory_put_text(struct out *out, const struct event_inventory *inventory,
                        const struct listing_style *style)
{
    VEC_FOREACH (event, &inventory->events) {
        put_event(out, event, style);
        bool is_last = event == &VEC_LAST(&inventory->events);
        if (!is_last && event[1].kind == event->kind)
            continue;
        if (event->kind == KIND_FORM && style->descriptions)
            put_common_terms(out);
        out_repeat(out, '\n', !is_last);
    }
}

static void put_json_names(struct json *json, const struct listed_event *event)
{
    const struct table_metric *metric = event->metric ? &event->metric->table : NULL;
    if (event->kind == KIND_METRIC_GROUP) {
        json_string(json, "MetricGroup", event->name);
    } else if (metric) {
        json_string(json, "MetricGroup", metric->groups);
        json_string(json, "MetricName", event->name);
        json_string(json, "MetricExpr", metric->formula);
        json_optional(json, "MetricThreshold", *metric->threshold ? metric->threshold : NULL);
    } else {
        json_optional(json, "Topic", event->topic);
        json_optional(json, "EventName", event->name);
        json_optional(json, "EventAlias", event->alias);
        json_optional(json, "EventType", kind_titles[event->kind]);
    }
}

void inventory_put_json(struct out *out, const struct event_inventory *inventory)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_array(&json, NULL);
    json_lines(&json, "\n");
    VEC_FOREACH (event, &inventory->events) {
        AUTO_FREE char *scale =
            event->unit ? xasprintf("%.17g%s", event->scale, event->unit) : NULL;
        json_object(&json, NULL);
        json_lines(&json, "\n\t");
        json_optional(&json, "Unit", event->pmu);
        put_json_names(&json, event);
        json_optional(&json, "BriefDescription", event->description);
        if (event->long_description != event->description)
            json_optional(&json, "PublicDescription", event->long_description);
        json_optional(&json, "ScaleUnit", scale);
        json_optional(&json, "Encoding", event->encoding);
        json_optional(&json, "Reason", reason_of(event));
        if (event->parameter_count) {
            json_object(&json, "Parameters");
            for (size_t i = 0; i < event->parameter_count; i++)
                json_printf(&json, event->parameters[i].name, "\"%#" PRIx64 "\"",
                            event->parameters[i].limit);
            json_end(&json);
        }
        json_bool(&json, "Available", !event->failure);
        out_char(out, '\n');
        json_end(&json);
    }
    json_finish(&json, "\n");
}

void inventory_put_names(struct out *out, const struct event_inventory *inventory)
{
    VEC_FOREACH (event, &inventory->events) {
        if (event->kind == KIND_FORM)
            continue;
        out_textf(out, "%s %s%s", event->name, event->alias ? event->alias : "",
                  event->alias ? " " : "");
    }
    out_char(out, '\n');
}
