#include "view/span_profiles.h"

enum {
    FEW_EVENTS = 16 /* are not worth a copy */
};

void span_profiles_deinit(struct span_profiles *profiles)
{
    VEC_FREE(&profiles->by_span);
    VEC_FREE(&profiles->part.entries);
}

static void sort_entries(struct span_profiles *profiles, const struct report *report)
{
    const struct profile *whole = profiles->whole;
    AUTO_FREE uint32_t *firsts = NEW_ARRAY(uint32_t, whole->events.count);
    memset(firsts, 0xff, whole->events.count * sizeof *firsts);
    for (struct event_span span = {0}; report_next_span(report, whole, &span);)
        for (uint32_t i = 0; i < span.count; i++)
            firsts[span.first + i] = span.first;
    for (size_t i = 0; i < whole->entries.count; i++)
        VEC_PUSH(&profiles->by_span, (struct keyed){firsts[whole->entries.items[i].key.event], i});
    sort_keyed(profiles->by_span.items, profiles->by_span.count);
    profiles->part = *whole;
    profiles->part.entries = (profile_entry_vec){0};
}

const struct profile *span_profile(struct span_profiles *profiles, const struct report *report,
                                   struct event_span span)
{
    const struct profile *whole = profiles->whole;
    if (whole->events.count <= FEW_EVENTS || !whole->entries.count)
        return whole;
    if (!profiles->by_span.count)
        sort_entries(profiles, report);
    const struct keyed *order = profiles->by_span.items;
    size_t count = profiles->by_span.count;
    size_t at = span.first ? count_at_most(order, count, sizeof *order, span.first - 1) : 0;
    profiles->part.entries.count = 0;
    for (; at < count && order[at].key == span.first; at++)
        VEC_PUSH(&profiles->part.entries, whole->entries.items[order[at].value]);
    return &profiles->part;
}
