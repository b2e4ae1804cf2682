#include "view/text/evlist.h"

#include "event/attr_text.h"

#include <inttypes.h>
#include <unistd.h>

void event_group_write(struct out *out, const struct recording *recording,
                       const struct recording_event *leader)
{
    out_text(out, leader->group_name ? leader->group_name : "");
    for (uint32_t i = 0; i < leader->member_count; i++)
        out_textf(out, "%c%s", i ? ',' : '{', recording->events.items[leader->index + i]->name);
    out_char(out, '}');
}

static void put_trace_fields(struct out *out, const struct recording_event *event)
{
    if (event->attr.base.type != PERF_TYPE_TRACEPOINT) {
        out_string(out, "(not a tracepoint)");
        return;
    }
    if (!event->format || !event->format->fields.count) {
        out_string(out, "(no trace field)");
        return;
    }
    out_string(out, "trace_fields: ");
    VEC_FOREACH (field, &event->format->fields) {
        if (field->is_companion)
            continue;
        out_string(out, field == event->format->fields.items ? "" : ",");
        out_text(out, field->name);
    }
}

static void put_event(struct out *out, const struct recording_event *event,
                      const struct event_list_style *style)
{
    const struct perf_event_attr *attr = &event->attr.base;
    out_text(out, event->name);
    if (style->attributes) {
        out_string(out, ": ");
        attr_put_fields(out, attr, ATTR_EVLIST);
    } else if (style->frequency) {
        out_string(out, attr->freq ? ": sample_freq=" : ": sample_period=");
        out_unsigned(out, attr->sample_period, 0);
    }
    if (style->trace_fields) {
        out_string(out, style->attributes || style->frequency ? ", " : ": ");
        put_trace_fields(out, event);
    }
}

void event_list_write(struct out *out, const struct recording *recording,
                      const struct event_list_style *style)
{
    VEC_FOREACH (slot, &recording->events) {
        const struct recording_event *event = *slot;
        if (style->groups && event->leader != event->index)
            continue;
        if (style->groups && event->member_count > 1)
            event_group_write(out, recording, event);
        else
            put_event(out, event, style);
        out_char(out, '\n');
    }
}

void evlist_describe_live(const struct recording *recording, uint64_t ring_size, bool attrs)
{
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    VEC_FOREACH (event, &recording->events) {
        out_textf(&out, "%s: %zu counters\n", (*event)->name, (*event)->ids.count);
        if (attrs)
            attr_put_fields(&out, &(*event)->attr.base, ATTR_LINES);
    }
    out_printf(&out, "each CPU's ring holds %" PRIu64 " KB\n", ring_size >> 10);
    out_flush(&out);
}

void evlist_describe_counters(const struct counters *counters)
{
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    VEC_FOREACH (set, &counters->sets) {
        out_textf(&out, "%s:\n", set->event->name);
        attr_put_fields(&out, &set->attr, ATTR_LINES);
    }
    out_flush(&out);
}

void evlist_write_counters(const struct counters *counters, bool attrs)
{
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    VEC_FOREACH (set, &counters->sets) {
        out_text(&out, set->name);
        if (attrs) {
            out_string(&out, ": ");
            attr_put_fields(&out, &set->attr, ATTR_EVLIST);
        }
        out_char(&out, '\n');
    }
    out_flush(&out);
}
