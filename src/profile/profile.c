#include "profile/profile.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "perfdata/core_kinds.h"
#include "perfdata/count_note.h"
#include "perfdata/reader.h"
#include "profile/collector.h"
#include "profile/index.h"
#include "profile/processes/thread_totals.h"
#include "profile/waits/wait_table.h"

#include <ctype.h>
#include <strings.h>

struct profile *profile_create(const struct profile_options *options)
{
    struct profile *profile = NEW(struct profile);
    profile->options = *options;
    system_init(&profile->system, &options->names, options->identity);
    profile->locations = profile->system.locations;
    profile->index = profile_index_create(profile);
    profile->processes = options->processes ? process_tree_create() : NULL;
    profile->waits = options->waits ? wait_table_create(&profile->system) : NULL;
    profile->thread_totals = options->thread_totals ? thread_totals_create() : NULL;
    return profile;
}

void profile_destroy(struct profile *profile)
{
    profile_index_destroy(profile->index);
    system_deinit(&profile->system);
    VEC_FOREACH (input, &profile->inputs)
        if (input->reader)
            reader_close(input->reader);
    VEC_FREE(&profile->inputs);
    VEC_FREE(&profile->events);
    VEC_FREE(&profile->tasks);
    VEC_FREE(&profile->frames);
    VEC_FREE(&profile->branch_ends);
    thread_totals_destroy(profile->thread_totals);
    map_deinit(&profile->renamed_binaries);
    process_tree_destroy(profile->processes);
    wait_table_destroy(profile->waits);
    free(profile);
}

struct profile_totals profile_totals(const struct profile *profile)
{
    struct profile_totals totals = {0};
    VEC_FOREACH (input, &profile->inputs) {
        totals.samples += input->totals.samples;
        totals.lost += pipeline_lost(&input->totals);
        loss_counts_add(&totals.loss_counts, &input->totals.loss_counts);
        totals.throttles += input->totals.throttles;
    }
    return totals;
}

uint64_t profile_start_date(const struct profile *profile)
{
    const struct recording *recording = profile->inputs.items[0].recording;
    bool alone = profile->inputs.count == 1;
    uint64_t first = alone ? profile->first_time : recording->first_time;
    uint64_t last = alone ? profile->last_time : recording->last_time;
    struct cursor clock = recording_feature(recording, FEATURE_CLOCK_DATA);
    cursor_bytes(&clock, 2 * sizeof(uint32_t)); /* a version, and which clock */
    uint64_t date = cursor_u64(&clock), time = cursor_u64(&clock);
    if (!clock.overrun)
        return first ? date + first - time : date;
    uint64_t end = (uint64_t)recording->origin.finished * NS_PER_S;
    return end - MIN(end, last - first);
}

uint32_t profile_find_event(const struct profile *profile, const char *name, size_t size)
{
    for (; size && isspace((unsigned char)*name); size--)
        name++;
    while (size && isspace((unsigned char)name[size - 1]))
        size--;
    uint32_t found = NO_ID;
    for (uint32_t i = 0; size && i < profile->events.count; i++) {
        const char *whole = profile->events.items[i].name;
        if (strncasecmp(whole, name, size) != 0)
            continue;
        if (!whole[size])
            return i;
        if (found == NO_ID && strchr(":/", whole[size]))
            found = i;
    }
    return found;
}

static uint32_t default_event(const struct profile *profile)
{
    const struct profile_event *events = profile->events.items;
    uint32_t chosen = 0;
    while (chosen + 1 < profile->events.count && event_only_tracks(&events[chosen]))
        chosen++;
    return chosen;
}

struct error *profile_choose_event(const struct profile *profile, const char *name,
                                   uint32_t *chosen)
{
    AUTO(out_deinit) struct out names = {0};
    bool has_others = false;
    *chosen = name ? profile_find_event(profile, name, strlen(name)) : default_event(profile);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        out_printf(&names, "%s%s", i ? ", " : "", profile->events.items[i].name);
        has_others |= !name && i != *chosen && profile->events.items[i].samples;
    }
    if (*chosen == NO_ID)
        return error_usage("no event is called '%s'; the recording has %s", name, out_peek(&names));
    if (has_others)
        notice("using the event %s; --event chooses among %s", profile->events.items[*chosen].name,
               out_peek(&names));
    return profile->events.count ? NULL : error_new("the recording has no events");
}

bool event_has_stacks(const struct recording_event *event)
{
    const struct perf_event_attr *attr = &event->attr.base;
    return (attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) ||
           attr_has_branch_calls(attr);
}

/* The events of earlier inputs that have been matched are marked in `taken`. */
static uint32_t find_or_add_event(struct profile *profile, const struct recording_event *recorded,
                                  struct logical_event logical, bool *taken, size_t earlier)
{
    for (uint32_t i = 0; i < earlier && profile->options.identity != SAME_NAME; i++) {
        struct profile_event *event = &profile->events.items[i];
        if (!taken[i] && text_equals(event->name, logical.name)) {
            taken[i] = true;
            return i;
        }
    }
    uint32_t id = (uint32_t)profile->events.count;
    VEC_PUSH(&profile->events, (struct profile_event){
                                   .name = logical.name,
                                   .is_partial = logical.is_partial,
                                   .recorded = recorded,
                                   .leader = id,
                                   .member_count = 1,
                                   .input = (uint32_t)profile->inputs.count - 1,
                                   .in_nanoseconds = attr_is_clock(&recorded->attr.base),
                               });
    return id;
}

static uint32_t *add_events(struct profile *profile, struct recording *recording)
{
    size_t earlier = profile->events.count;
    AUTO_FREE bool *taken = NEW_ARRAY(bool, earlier);
    uint32_t *ids = NEW_ARRAY(uint32_t, recording->events.count);
    const struct logical_event *logical =
        recording_logical_events(recording, profile->options.split_cores, &recording->arena);
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct recording_event *recorded = recording->events.items[i];
        ids[i] = logical[i].first < i
                     ? ids[logical[i].first]
                     : find_or_add_event(profile, recorded, logical[i], taken, earlier);
        struct profile_event *event = &profile->events.items[ids[i]];
        event->has_stacks |= event_has_stacks(recorded);
        if (recorded->leader >= i || ids[recorded->leader] < earlier)
            continue;
        struct profile_event *leader = &profile->events.items[ids[recorded->leader]];
        if (ids[i] == leader->leader + leader->member_count && leader->member_count) {
            leader->member_count++;
            event->leader = leader->leader;
            event->member_count = 0;
        }
    }
    return ids;
}

static void sort_timeline(struct profile *profile)
{
    size_t count = profile->timeline.count;
    AUTO_FREE struct keyed *order = xreallocarray(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){profile->timeline.items[i].time, i};
    sort_keyed(order, count);
    struct profile_sample *sorted = xreallocarray(NULL, count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->timeline.items[order[i].value];
    free(profile->timeline.items);
    profile->timeline = (profile_sample_vec){.items = sorted, .count = count, .capacity = count};
}

static struct error *add_input(struct profile *profile, struct record_source *source,
                               struct perfdata_reader *reader, profile_batch_hook *on_batch,
                               void *context)
{
    struct recording *recording = source->recording;
    VEC_PUSH(&profile->inputs, (struct profile_input){.recording = recording, .reader = reader});
    TRY(recording_refuse_counts(recording));
    if (profile->options.filter)
        TRY(sample_filter_prepare(profile->options.filter, recording));
    AUTO_FREE uint32_t *event_ids = add_events(profile, recording);
    struct error *error = collector_run(profile, source, event_ids, on_batch, context);
    if (profile->timeline.count && !(profile->options.access.parts & ACCESS_RELATIVE))
        sort_timeline(profile);
    return error;
}

struct error *profile_add(struct profile *profile, struct record_source *source,
                          profile_batch_hook *on_batch, void *context)
{
    return add_input(profile, source, NULL, on_batch, context);
}

struct error *profile_add_reader(struct profile *profile, struct perfdata_reader *reader)
{
    return add_input(profile, reader_source(reader), reader, NULL, NULL);
}

struct error *profile_read(struct profile *profile, const char *path)
{
    struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    return profile_add_reader(profile, reader);
}

/* Rounding down alone would drop every entry of one sample at once, so the fractions are carried.
 */
static uint64_t scale_fairly(uint64_t count, double factor, double *carry)
{
    double exact = (double)count * factor + *carry;
    *carry = exact - (double)(uint64_t)exact;
    return (uint64_t)exact;
}

void profile_decay(struct profile *profile, double factor)
{
    double carry = 0;
    VEC_FOREACH (event, &profile->events) {
        event->samples = event->weight = 0;
        event->unfiltered_samples = (uint64_t)((double)event->unfiltered_samples * factor);
    }
    VEC_FOREACH (entry, &profile->entries) {
        struct profile_event *event = &profile->events.items[entry->key.event];
        double period = (double)entry->weight / (double)MAX(entry->samples, 1);
        entry->samples = scale_fairly(entry->samples, factor, &carry);
        entry->weight = (uint64_t)(period * (double)entry->samples);
        event->samples += entry->samples;
        event->weight += entry->weight;
    }
    store_rebuild(&profile->index->store);
    profile->index->generation++;
}
