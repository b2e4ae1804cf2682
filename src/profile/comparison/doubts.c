#include "profile/comparison/doubts.h"

#include "perfdata/reader.h"

#include <inttypes.h>

static const char *name_of(const struct comparison *comparison, size_t run)
{
    return comparison->table->profile->inputs.items[run].recording->name;
}

static bool is_compared(const struct comparison *comparison, size_t side, size_t run)
{
    struct comparison_side runs = comparison->sides->items[side];
    return run < comparison->sides->items[0].runs ||
           (run >= runs.first && run < runs.first + runs.runs);
}

static const char *levels_of(const struct profile_event *event)
{
    const struct perf_event_attr *attr = &event->recorded->attr.base;
    if (attr->exclude_kernel)
        return "only user code";
    return attr->exclude_user ? "only the kernel" : "user code and the kernel";
}

char *comparison_mismatch(const struct comparison *comparison, size_t side)
{
    const struct profile_event *first = comparison_event(comparison, 0);
    for (size_t run = 1; run < comparison->table->query.event_count; run++) {
        const struct profile_event *event = comparison_event(comparison, run);
        if (!is_compared(comparison, side, run))
            continue;
        if (!text_equals(levels_of(first), levels_of(event)))
            return xasprintf("%s samples %s, and %s %s; record both as one user, with one event",
                             name_of(comparison, 0), levels_of(first), name_of(comparison, run),
                             levels_of(event));
        if (comparison->method.children && first->samples && event->samples &&
            first->has_stacks != event->has_stacks)
            return xasprintf("%s has no stacks; record it with -g, or leave out --children",
                             name_of(comparison, first->has_stacks ? run : 0));
    }
    return NULL;
}

static char *doubt_of_run(const struct comparison *comparison, size_t run, double limit)
{
    const struct profile_input *input = &comparison->table->profile->inputs.items[run];
    const char *name = name_of(comparison, run);
    if (input->reader && (reader_lacks_records(input->reader) ||
                          (reader_layout(input->reader)->pipe && input->totals.awaits_more)))
        return xasprintf("%s was cut short; record it again", name);
    uint64_t lost = pipeline_lost(&input->totals);
    if (percent_of(lost, lost + input->totals.samples) > limit)
        return xasprintf("%s lost %" PRIu64 " samples; sample less often, or enlarge the rings "
                         "with -m",
                         name, lost);
    /* A run that did nothing is no improvement, but a rare second event may well not occur. */
    if (!comparison->is_first_event || comparison->selected[run])
        return NULL;
    if (input->totals.samples && comparison_event(comparison, run)->unfiltered_samples)
        return xasprintf("the filters select no samples of %s; check their names", name);
    return xasprintf("%s has no samples of %s; check that its program ran", name,
                     comparison_event(comparison, run)->name);
}

char *comparison_doubt(const struct comparison *comparison, size_t side, double limit)
{
    char *doubt = comparison_mismatch(comparison, side);
    for (size_t run = 0; !doubt && run < comparison->table->query.event_count; run++)
        if (is_compared(comparison, side, run))
            doubt = doubt_of_run(comparison, run, limit);
    if (!doubt && !comparison_whole(comparison, 0) && comparison_whole(comparison, side))
        doubt = xasprintf("the baseline has no samples of %s, and %s has some; compare them by "
                          "'sonde diff -p'",
                          comparison_event(comparison, 0)->name,
                          name_of(comparison, comparison->sides->items[side].first));
    return doubt;
}
