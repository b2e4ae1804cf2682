#include "view/text/list_text.h"

#include "event/access.h"
#include "event/terms.h"

#include <inttypes.h>

enum {
    NAME_WIDTH = 50,
    TOPIC_WIDTH = 16,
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
    if (!text)
        return;
    out_printf(out, "       [%s", label);
    out_text(out, text);
    out_string(out, "]\n");
}

static void put_event(struct out *out, const struct listed_event *event,
                      const struct listing_style *style)
{
    AUTO_FREE char *both = event->alias ? xasprintf("%s OR %s", event->name, event->alias) : NULL;
    out_string(out, "  ");
    out_text_padded(out, both ? both : event->name, -NAME_WIDTH);
    out_printf(out, " [%s]%s%s\n", kind_titles[event->kind], event->failure ? " " : "",
               event->failure ? reason_of(event) : "");
    if (style->descriptions) {
        put_note(out, "", event->description);
        put_note(out, "in ", event->unit);
    }
    for (size_t i = 0; i < event->parameter_count; i++) {
        AUTO_FREE char *range =
            xasprintf("%s=0..%#" PRIx64, event->parameters[i].name, event->parameters[i].limit);
        put_note(out, "", range);
    }
    if (style->details)
        put_note(out, "same as ", event->encoding);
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

static void put_member(struct out *out, const char *key, const char *value)
{
    if (!value)
        return;
    out_printf(out, "\t\"%s\": ", key);
    out_json_string(out, value);
    out_string(out, ",\n");
}

void inventory_put_json(struct out *out, const struct event_inventory *inventory)
{
    out_char(out, '[');
    VEC_FOREACH (event, &inventory->events) {
        out_string(out, event == inventory->events.items ? "\n{\n" : ",\n{\n");
        AUTO_FREE char *scale =
            event->unit ? xasprintf("%.17g%s", event->scale, event->unit) : NULL;
        put_member(out, "Unit", event->pmu);
        put_member(out, "EventName", event->name);
        put_member(out, "EventAlias", event->alias);
        put_member(out, "EventType", kind_titles[event->kind]);
        put_member(out, "BriefDescription", event->description);
        put_member(out, "ScaleUnit", scale);
        put_member(out, "Encoding", event->encoding);
        put_member(out, "Reason", reason_of(event));
        for (size_t i = 0; i < event->parameter_count; i++) {
            out_string(out, i ? ", " : "\t\"Parameters\": {");
            out_json_string(out, event->parameters[i].name);
            out_printf(out, ": \"%#" PRIx64 "\"%s", event->parameters[i].limit,
                       i + 1 < event->parameter_count ? "" : "},\n");
        }
        out_printf(out, "\t\"Available\": %s\n}", event->failure ? "false" : "true");
    }
    out_string(out, "\n]\n");
}

void inventory_put_names(struct out *out, const struct event_inventory *inventory)
{
    VEC_FOREACH (event, &inventory->events) {
        if (event->kind == KIND_FORM)
            continue;
        out_text(out, event->name);
        out_printf(out, " %s%s", event->alias ? event->alias : "", event->alias ? " " : "");
    }
    out_char(out, '\n');
}

void diagnosis_put_text(struct out *out, const struct diagnosis *diagnosis)
{
    VEC_FOREACH (finding, &diagnosis->findings) {
        out_printf(out, "%-4s%-*s", finding->ok ? "ok" : "NO", TOPIC_WIDTH, finding->topic);
        out_text(out, finding->detail);
        if (finding->remedy) {
            out_printf(out, "\n    %*sremedy: ", TOPIC_WIDTH, "");
            out_text(out, finding->remedy);
        }
        out_char(out, '\n');
    }
}

void diagnosis_put_json(struct out *out, const struct diagnosis *diagnosis)
{
    out_char(out, '[');
    VEC_FOREACH (finding, &diagnosis->findings) {
        out_string(out, finding == diagnosis->findings.items ? "\n{\n" : ",\n{\n");
        put_member(out, "topic", finding->topic);
        put_member(out, "detail", finding->detail);
        put_member(out, "remedy", finding->remedy);
        out_printf(out, "\t\"ok\": %s\n}", finding->ok ? "true" : "false");
    }
    out_string(out, "\n]\n");
}
