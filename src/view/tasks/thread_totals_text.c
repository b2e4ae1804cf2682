#include "view/tasks/thread_totals_text.h"

#include "profile/processes/thread_totals.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_shown(const struct profile *profile, const struct counted_thread *thread)
{
    const struct sample_filter *filter = profile->options.filter;
    return !filter || sample_filter_passes_task(
                          &(struct sample_filter){.pids = filter->pids, .tids = filter->tids},
                          &(struct task){.pid = thread->pid, .tid = thread->tid});
}

static void list_events(const struct profile *profile, u32_vec *events)
{
    for (uint32_t i = 0; i < profile->thread_totals->has_event.count; i++)
        if (profile->thread_totals->has_event.items[i] &&
            !event_only_tracks(&profile->events.items[i]))
            VEC_PUSH(events, i);
}

static int widest_count(const struct thread_totals *counts, uint32_t event, int least)
{
    uint64_t most = 0;
    VEC_FOREACH (thread, &counts->threads)
        most = MAX(most, thread_count_of(thread, event));
    return MAX(snprintf(NULL, 0, "%" PRIu64, most), least);
}

static void put_name(struct out *out, const char *name, int width)
{
    out_repeat(out, ' ', 2 + width - (ptrdiff_t)text_width(name));
    out_text(out, name);
}

struct id_widths {
    int pid, tid;
};

static void put_columns(struct out *out, const struct profile *profile, const u32_vec *events,
                        struct id_widths ids)
{
    AUTO_FREE int *widths = NEW_ARRAY(int, profile->events.count);
    VEC_FOREACH (event, events) {
        const char *name = profile->events.items[*event].name;
        widths[*event] = widest_count(profile->thread_totals, *event, (int)text_width(name));
        put_name(out, name, widths[*event]);
    }
    out_char(out, '\n');
    VEC_FOREACH (thread, &profile->thread_totals->threads) {
        if (!is_shown(profile, thread))
            continue;
        out_printf(out, "  %*d  %*d", ids.pid, thread->pid, ids.tid, thread->tid);
        VEC_FOREACH (event, events)
            out_unsigned(out, thread_count_of(thread, *event), 2 + widths[*event]);
        out_char(out, '\n');
    }
}

static void put_lines(struct out *out, const struct profile *profile, const u32_vec *events,
                      struct id_widths ids)
{
    int names = (int)strlen("Name"), counts = (int)strlen("Count");
    VEC_FOREACH (event, events) {
        names = MAX(names, (int)text_width(profile->events.items[*event].name));
        counts = widest_count(profile->thread_totals, *event, counts);
    }
    out_printf(out, "  %*s  Raw  %*s\n", names, "Name", counts, "Count");
    VEC_FOREACH (thread, &profile->thread_totals->threads) {
        if (!is_shown(profile, thread))
            continue;
        VEC_FOREACH (event, events) {
            out_printf(out, "  %*d  %*d", ids.pid, thread->pid, ids.tid, thread->tid);
            put_name(out, profile->events.items[*event].name, names);
            out_printf(out, "  %3x  %*" PRIu64 "\n", *event, counts,
                       thread_count_of(thread, *event));
        }
    }
}

void thread_totals_write(struct out *out, const struct profile *profile, bool raw)
{
    AUTO_VEC u32_vec events = {0};
    list_events(profile, &events);
    struct id_widths ids = {(int)strlen("PID"), (int)strlen("TID")};
    VEC_FOREACH (thread, &profile->thread_totals->threads) {
        ids.pid = MAX(ids.pid, snprintf(NULL, 0, "%d", thread->pid));
        ids.tid = MAX(ids.tid, snprintf(NULL, 0, "%d", thread->tid));
    }
    out_printf(out, "# %*s  %*s", ids.pid, "PID", ids.tid, "TID");
    (raw ? put_lines : put_columns)(out, profile, &events, ids);
}

void thread_totals_write_json(struct json *json, const struct profile *profile)
{
    AUTO_VEC u32_vec events = {0};
    list_events(profile, &events);
    json_array(json, "threads");
    json_lines(json, "\n");
    VEC_FOREACH (thread, &profile->thread_totals->threads) {
        if (!is_shown(profile, thread))
            continue;
        json_object(json, NULL);
        json_signed(json, "pid", thread->pid);
        json_signed(json, "tid", thread->tid);
        json_array(json, "counts");
        VEC_FOREACH (event, &events) {
            json_object(json, NULL);
            json_string(json, "event", profile->events.items[*event].name);
            json_unsigned(json, "count", thread_count_of(thread, *event));
            json_end(json);
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
}
