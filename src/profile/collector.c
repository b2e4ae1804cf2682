#include "profile/collector.h"

#include "base/clock.h"
#include "profile/fields.h"
#include "profile/stack_builder.h"

/* What a worker knows of a thread's latest name. */
struct known_task {
    struct task task;
    uint32_t id;
    bool passes;
};

struct event_tally {
    uint64_t samples, weight;
    uint64_t time_enabled, time_running;
    uint64_t stacks_by_end[UNWIND_END_COUNT];
};

struct lane {
    struct store *store;
    struct store own_store;
    profile_stack_vec stacks;
    profile_entry_vec entries;
    profile_sample_vec timeline;
    struct stack_builder builder;

    struct map tasks; /* by tid */
    struct arena arena;
    VEC(const struct location *) leaves; /* by function id */
    struct out detail;
    struct interner details;
    u32_vec detail_ids; /* the profile's, by the id in `details` */
    struct event_tally *tallies;
    uint64_t first_time, last_time;
};

struct collector {
    struct profile *profile;
    const struct profile_options *options;
    const struct sample_filter *filter;
    const uint32_t *event_ids;
    struct field_reader *fields;
    bool has_details;
    struct lane *lanes[MOST_WORKERS];
};

struct error *collector_create(struct profile *profile, const uint32_t *event_ids,
                               struct collector **collector)
{
    const struct profile_options *options = &profile->options;
    struct field_reader *fields = NULL;
    if (options->fields.count)
        TRY(field_reader_create(VEC_LAST(&profile->inputs).recording, &options->fields, &fields));
    *collector = NEW(struct collector);
    **collector = (struct collector){profile,   options, options->filter,
                                     event_ids, fields,  fields || options->time_quantum};
    return NULL;
}

void collector_destroy(struct collector *collector)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct lane *lane = collector->lanes[i];
        if (!lane)
            continue;
        if (lane->store == &lane->own_store)
            store_deinit(lane->store);
        stack_builder_deinit(&lane->builder);
        map_deinit(&lane->tasks);
        arena_deinit(&lane->arena);
        VEC_FREE(&lane->leaves);
        out_deinit(&lane->detail);
        interner_deinit(&lane->details);
        VEC_FREE(&lane->detail_ids);
        free(lane);
    }
    if (collector->fields)
        field_reader_destroy(collector->fields);
    free(collector);
}

static struct lane *create_lane(struct profile *profile, bool first)
{
    struct lane *lane = NEW(struct lane);
    lane->store = first ? &profile->index->store : &lane->own_store;
    if (!first)
        store_init(lane->store, &lane->stacks, &lane->entries, &lane->timeline,
                   profile->options.timeline);
    lane->builder = (struct stack_builder){profile, lane->store};
    lane->tallies = ARENA_ARRAY(&lane->arena, struct event_tally, profile->events.count);
    lane->first_time = UINT64_MAX;
    return lane;
}

static struct lane *lane_of(struct collector *collector, const struct pipeline_worker *worker)
{
    struct lane **lane = &collector->lanes[worker->index];
    return LIKELY(*lane) ? *lane : (*lane = create_lane(collector->profile, worker->index == 0));
}

static const struct known_task *know_task(struct collector *collector, struct lane *lane,
                                          const struct task *task)
{
    struct known_task *known = map_get_pointer(&lane->tasks, (uint32_t)task->tid);
    if (LIKELY(known && known->task.pid == task->pid && known->task.comm == task->comm))
        return known;
    if (!known) {
        known = ARENA_NEW(&lane->arena, struct known_task);
        map_set_pointer(&lane->tasks, (uint32_t)task->tid, known);
    }
    struct profile *profile = collector->profile;
    *known = (struct known_task){*task};
    known->passes = !collector->options->filter_early || !collector->filter ||
                    sample_filter_passes_task(collector->filter, task);
    if (known->passes)
        known->id = profile_intern_task(profile, task, (uint32_t)profile->inputs.count - 1);
    return known;
}

static const struct location *leaf_for_function(struct collector *collector, struct lane *lane,
                                                const struct location *leaf)
{
    uint32_t id = location_function(collector->profile->locations, leaf)->id;
    if (UNLIKELY(id >= lane->leaves.count))
        VEC_EXTEND(&lane->leaves, id + 1 - lane->leaves.count);
    if (!lane->leaves.items[id])
        lane->leaves.items[id] = leaf;
    return lane->leaves.items[id];
}

static uint32_t detail_of(struct collector *collector, struct lane *lane,
                          const struct sample *sample, struct profile_branch branch)
{
    uint64_t quantum = collector->options->time_quantum;
    struct profile_detail head = {branch, quantum ? sample->time - sample->time % quantum : 0};
    lane->detail.length = 0;
    out_bytes(&lane->detail, &head, sizeof head);
    if (collector->fields)
        field_reader_append(collector->fields, sample, &lane->detail);
    uint32_t id = intern(&lane->details, lane->detail.data, lane->detail.length);
    if (id == lane->detail_ids.count)
        VEC_PUSH(&lane->detail_ids,
                 profile_intern_detail(collector->profile, lane->detail.data, lane->detail.length));
    return lane->detail_ids.items[id];
}

static bool begin_key(struct collector *collector, struct pipeline_worker *worker,
                      const struct sample *sample, struct profile_key *key)
{
    if (collector->filter && !sample_filter_in_scope(collector->filter, sample->time, sample->cpu))
        return false;
    const struct known_task *known =
        know_task(collector, lane_of(collector, worker), resolver_task(worker->resolver));
    *key = (struct profile_key){.event = collector->event_ids[sample->event->index],
                                .task = known->id,
                                .cpu = collector->options->by_cpu ? sample->cpu : -1};
    return known->passes;
}

static bool passes_early(const struct collector *collector, const struct location *leaf)
{
    const struct sample_filter *filter = collector->filter;
    return !collector->options->filter_early || !filter ||
           !sample_filter_looks_at_functions(filter) ||
           sample_filter_passes_function(filter,
                                         location_function(collector->profile->locations, leaf));
}

static bool make_key(struct collector *collector, struct pipeline_worker *worker,
                     const struct sample *sample, struct profile_key *key)
{
    if (!begin_key(collector, worker, sample, key))
        return false;
    struct lane *lane = lane_of(collector, worker);
    key->leaf = resolver_leaf(worker->resolver);
    if (!passes_early(collector, key->leaf))
        return false;
    if (collector->options->stacks != STACKS_NONE) {
        key->stack = stack_builder_add(&lane->builder, worker->resolver);
        const struct sample_stack *stack = resolver_stack(worker->resolver);
        lane->tallies[key->event].stacks_by_end[stack->end] += stack->verified;
        if (collector->options->functions_only)
            key->leaf = leaf_for_function(collector, lane, key->leaf);
    }
    if (collector->has_details)
        key->detail = detail_of(collector, lane, sample, (struct profile_branch){0});
    return true;
}

static void add_key(struct collector *collector, struct pipeline_worker *worker,
                    const struct profile_key *key, uint64_t time, uint64_t weight)
{
    struct lane *lane = lane_of(collector, worker);
    store_add(lane->store, key, time, weight);
    lane->tallies[key->event].samples++;
    lane->tallies[key->event].weight += weight;
    if (time) {
        lane->first_time = MIN(lane->first_time, time);
        lane->last_time = MAX(lane->last_time, time);
    }
}

/* As in perf, each branch counts once, whatever the sample's period. */
static void add_branches(struct collector *collector, struct pipeline_worker *worker,
                         const struct sample *sample)
{
    struct profile_key key;
    if (!begin_key(collector, worker, sample, &key))
        return;
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        const struct sample_branch *branch = &sample->branches[i];
        const struct location *source = resolver_address(worker->resolver, branch->from);
        if (!passes_early(collector, source))
            continue;
        struct profile_branch rest = {resolver_address(worker->resolver, branch->to),
                                      branch->flags & BRANCH_KNOWN_FLAGS};
        key.detail = detail_of(collector, lane_of(collector, worker), sample, rest);
        key.leaf = source;
        if (collector->options->stacks != STACKS_NONE)
            key.stack =
                stack_builder_push(&lane_of(collector, worker)->builder, EMPTY_STACK, source);
        add_key(collector, worker, &key, sample->time, 1);
    }
}

static void add_times(struct collector *collector, struct pipeline_worker *worker,
                      const struct recording_event *event, uint64_t enabled, uint64_t running)
{
    /* Only their ratio is used, so totals that repeat from sample to sample do no harm. */
    struct event_tally *tally =
        &lane_of(collector, worker)->tallies[collector->event_ids[event->index]];
    tally->time_enabled += enabled / NS_PER_US;
    tally->time_running += running / NS_PER_US;
}

void collector_record(void *context, struct pipeline_worker *worker, const struct sideband *record)
{
    const uint64_t both = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (record->type != PERF_RECORD_READ || !record->event ||
        (record->event->attr.base.read_format & both) != both)
        return;
    struct cursor body = cursor_over(record->record, record_header(record->record).size, NULL, 0);
    cursor_bytes(&body, 3 * sizeof(uint64_t)); /* the header, the thread, and a count or a size */
    uint64_t enabled = cursor_u64(&body), running = cursor_u64(&body);
    add_times(context, worker, record->event, enabled, running);
}

void collector_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct collector *collector = context;
    struct profile_key key;
    if (UNLIKELY(sample->time_enabled))
        add_times(collector, worker, sample->event, sample->time_enabled, sample->time_running);
    if (collector->options->branches)
        add_branches(collector, worker, sample);
    else if (make_key(collector, worker, sample, &key))
        add_key(collector, worker, &key, sample->time, sample->period);
}

static void flush_tallies(struct profile *profile, struct lane *lane)
{
    for (size_t i = 0; i < profile->events.count; i++) {
        struct profile_event *event = &profile->events.items[i];
        event->samples += lane->tallies[i].samples;
        event->weight += lane->tallies[i].weight;
        event->time_enabled += lane->tallies[i].time_enabled;
        event->time_running += lane->tallies[i].time_running;
        for (size_t end = 0; end < UNWIND_END_COUNT; end++)
            event->stacks_by_end[end] += lane->tallies[i].stacks_by_end[end];
        lane->tallies[i] = (struct event_tally){0};
    }
    if (lane->last_time && (!profile->first_time || lane->first_time < profile->first_time))
        profile->first_time = lane->first_time;
    profile->last_time = MAX(profile->last_time, lane->last_time);
}

void collector_flush(struct collector *collector)
{
    struct profile *profile = collector->profile;
    struct profile_index *index = profile->index;
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct lane *lane = collector->lanes[i];
        if (!lane)
            continue;
        flush_tallies(profile, lane);
        store_flush(lane->store);
        if (lane->store == &index->store || !lane->entries.count)
            continue;
        map_deinit(&lane->store->stack_ids);
        map_deinit(&lane->store->entry_ids);
        store_merge(&index->store, lane->store);
        store_deinit(lane->store);
        store_init(lane->store, &lane->stacks, &lane->entries, &lane->timeline,
                   profile->options.timeline);
        index->generation++;
    }
}
