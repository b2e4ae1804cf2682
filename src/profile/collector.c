#include "profile/collector.h"

#include "base/clock.h"
#include "capture/cgroup_paths.h"
#include "perfdata/gap_mark.h"
#include "perfdata/wait_mark.h"
#include "profile/fields.h"
#include "profile/memory/own_details.h"
#include "profile/processes/running_threads.h"
#include "profile/processes/thread_totals.h"
#include "profile/stack_builder.h"
#include "profile/waits/wait_table.h"

/* What a worker knows of a thread's latest name. */
struct known_task {
    struct task task;
    uint64_t cgroup, cgroup_namespace;
    uint32_t id;
    bool passes;
};

struct event_tally {
    uint64_t samples, weight;
    uint64_t time_enabled, time_running;
    uint64_t unfiltered_samples, waits, wait_weight;
    struct period_sums periods;
};

/* What one worker has collected. */
struct shard {
    struct profile_store *store;
    struct profile_store own_store;
    struct stack_builder builder;

    struct map tasks; /* by tid */
    struct known_task *latest_task;
    struct arena arena;
    VEC(const struct code_location *) leaves; /* by function id */
    struct out detail;
    struct interner details;
    u32_vec detail_ids; /* the profile's, by the id in `details` */
    struct own_details own_details;
    struct map word_details; /* by a data source or a context, to the profile's id plus 1 */
    struct wait_reader wait_reader;
    struct event_tally *tallies;
    uint64_t first_time, last_time;
    size_t parallelism_hint;
};

struct profile_collector {
    struct profile *profile;
    struct pipeline pipeline;
    profile_batch_hook *on_batch;
    void *context;
    const struct profile_options *options;
    const struct sample_filter *filter;
    const uint32_t *event_ids;
    struct field_reader *fields;
    bool keeps_details, keeps_only_source, keeps_contexts;
    struct running_threads running;
    struct cgroup_paths live_cgroups;
    struct map namespace_by_tid;
    uint64_t cgroup_namespace; /* of the sample at hand; they come in order if it is kept */
    struct shard *shards[MOST_WORKERS];
};

/* What the workers remember of tasks, locations and frames is of one generation. */
static void drop_shards(struct profile_collector *collector)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct shard *shard = STEAL(collector->shards[i]);
        if (!shard)
            continue;
        if (shard->store == &shard->own_store)
            store_deinit(shard->store);
        stack_builder_deinit(&shard->builder);
        map_deinit(&shard->tasks);
        arena_deinit(&shard->arena);
        VEC_FREE(&shard->leaves);
        out_deinit(&shard->detail);
        interner_deinit(&shard->details);
        VEC_FREE(&shard->detail_ids);
        own_details_deinit(&shard->own_details);
        map_deinit(&shard->word_details);
        wait_reader_deinit(&shard->wait_reader);
        free(shard);
    }
}

static struct shard *create_shard(struct profile *profile, bool first)
{
    struct shard *shard = NEW(struct shard);
    shard->store = first ? &profile->index->store : &shard->own_store;
    if (!first)
        store_init_private(shard->store, profile);
    shard->own_details.profile = profile;
    shard->own_details.store = shard->store;
    stack_builder_init(&shard->builder, profile, shard->store);
    shard->tallies = ARENA_ARRAY(&shard->arena, struct event_tally, profile->events.count);
    shard->first_time = UINT64_MAX;
    return shard;
}

static struct shard *shard_of(struct profile_collector *collector,
                              const struct pipeline_worker *worker)
{
    struct shard **shard = &collector->shards[worker->index];
    return LIKELY(*shard) ? *shard
                          : (*shard = create_shard(collector->profile, worker->index == 0));
}

static const struct known_task *know_task(struct profile_collector *collector, struct shard *shard,
                                          const struct task *task, uint64_t cgroup)
{
    struct known_task *known = shard->latest_task;
    if (!known || known->task.tid != task->tid)
        known = shard->latest_task = map_get_pointer(&shard->tasks, (uint32_t)task->tid);
    if (LIKELY(known && known->task.pid == task->pid && known->task.comm == task->comm &&
               known->cgroup == cgroup && known->cgroup_namespace == collector->cgroup_namespace))
        return known;
    if (!known) {
        known = ARENA_NEW(&shard->arena, struct known_task);
        map_set_pointer(&shard->tasks, (uint32_t)task->tid, known);
    }
    struct profile *profile = collector->profile;
    *known = (struct known_task){
        .task = *task, .cgroup = cgroup, .cgroup_namespace = collector->cgroup_namespace};
    known->passes = !collector->options->filter_early || !collector->filter ||
                    sample_filter_passes_task(collector->filter, task);
    struct task kept = *task;
    if (collector->options->merges_threads && task->comm) /* else its name has its tid */
        kept.tid = kept.pid;
    if (known->passes)
        known->id = profile_intern_task(profile, &kept, (uint32_t)profile->inputs.count - 1, cgroup,
                                        known->cgroup_namespace);
    return known;
}

static inline const struct code_location *leaf_for_function(struct profile_collector *collector,
                                                            struct shard *shard,
                                                            const struct code_location *leaf)
{
    uint32_t id = location_function(collector->profile->locations, leaf)->id;
    if (UNLIKELY(id >= shard->leaves.count))
        VEC_EXTEND(&shard->leaves, id + 1 - shard->leaves.count);
    if (!shard->leaves.items[id])
        shard->leaves.items[id] = leaf;
    return shard->leaves.items[id];
}

static uint32_t detail_of(struct profile_collector *collector, struct pipeline_worker *worker,
                          const struct sample *sample, struct profile_detail *head)
{
    struct shard *shard = shard_of(collector, worker);
    uint64_t quantum = collector->options->time_quantum;
    head->time = quantum ? sample->time - sample->time % quantum : 0;
    shard->detail.length = 0;
    unsigned parts = collector->options->access.parts;
    if (parts) {
        struct memory_access access = access_of(
            &collector->options->access, &collector->profile->system, worker->resolver, sample);
        out_bytes(&shard->detail, &access, access_size(parts));
    }
    if (!parts || collector->fields || head->time || head->machine_leaf || head->branch.target ||
        head->context.parallelism)
        out_bytes(&shard->detail, head, sizeof *head);
    if (collector->fields)
        field_reader_append(collector->fields, sample, &shard->detail);
    if (accesses_are_distinct(parts))
        return 0; /* add_key() takes it from here */
    uint32_t id = intern(&shard->details, shard->detail.data, shard->detail.length);
    if (id == shard->detail_ids.count)
        VEC_PUSH(&shard->detail_ids, profile_intern_detail(collector->profile, shard->detail.data,
                                                           shard->detail.length));
    return shard->detail_ids.items[id];
}

/* For details that one word tells apart, which is looked up much faster than a whole detail. */
static uint32_t detail_by_word(struct profile_collector *collector, struct pipeline_worker *worker,
                               const struct sample *sample, uint64_t word,
                               struct profile_context context)
{
    uint64_t *id = map_at(&shard_of(collector, worker)->word_details, word);
    if (UNLIKELY(!*id))
        *id = 1 + (uint64_t)detail_of(collector, worker, sample,
                                      &(struct profile_detail){.context = context});
    return (uint32_t)(*id - 1);
}

static __attribute__((noinline)) uint32_t
context_detail_of(struct profile_collector *collector, struct pipeline_worker *worker,
                  const struct sample *sample, const struct code_location *machine_leaf)
{
    struct shard *shard = shard_of(collector, worker);
    const struct code_function *parent = shard->builder.match.parent;
    struct record_moment now = {sample->time, worker->position};
    uint32_t threads = collector->options->parallelism
                           ? running_threads_at(&collector->running, now, &shard->parallelism_hint)
                           : 0;
    struct profile_context context = {parent, threads};
    if (collector->keeps_details || machine_leaf)
        return detail_of(
            collector, worker, sample,
            &(struct profile_detail){.context = context, .machine_leaf = machine_leaf});
    return detail_by_word(collector, worker, sample, key_pair(parent ? parent->id + 1 : 0, threads),
                          context);
}

static bool begin_key(struct profile_collector *collector, struct pipeline_worker *worker,
                      const struct sample *sample, struct profile_key *key)
{
    if (collector->filter &&
        !sample_filter_keeps(collector->filter, worker, sample, collector->profile->locations))
        return false;
    const struct known_task *known = know_task(collector, shard_of(collector, worker),
                                               resolver_task(worker->resolver), sample->cgroup);
    *key = (struct profile_key){.event = collector->event_ids[sample->event->index],
                                .task = known->id,
                                .cpu = collector->options->by_cpu ? sample->cpu : -1};
    return known->passes;
}

static bool passes_early(const struct profile_collector *collector,
                         const struct code_location *leaf)
{
    const struct sample_filter *filter = collector->filter;
    return !collector->options->filter_early || !filter ||
           !sample_filter_looks_at_functions(filter) ||
           sample_filter_passes_function(filter,
                                         location_function(collector->profile->locations, leaf));
}

/* NULL for generated code that the leaf has taken the place of. */
static __attribute__((noinline)) const struct code_location *
machine_leaf_of(struct profile_collector *collector, struct pipeline_worker *worker)
{
    const struct code_location *leaf = resolver_machine_leaf(worker->resolver);
    if (binary_traits(leaf->binary)->is_generated)
        return NULL;
    return collector->options->functions_only
               ? leaf_for_function(collector, shard_of(collector, worker), leaf)
               : leaf;
}

static bool make_key(struct profile_collector *collector, struct pipeline_worker *worker,
                     const struct sample *sample, struct profile_key *key)
{
    if (!begin_key(collector, worker, sample, key))
        return false;
    struct shard *shard = shard_of(collector, worker);
    key->leaf = resolver_leaf(worker->resolver);
    if (!passes_early(collector, key->leaf))
        return false;
    const struct code_location *machine_leaf =
        resolver_has_runtimes(worker->resolver) && is_source_address(key->leaf->offset)
            ? machine_leaf_of(collector, worker)
            : NULL;
    if (collector->options->stacks != STACKS_NONE) {
        key->stack = UNLIKELY(collector->options->branch_history)
                         ? stack_builder_add_history(&shard->builder, worker->resolver, sample)
                         : stack_builder_add(&shard->builder, worker->resolver);
        if (UNLIKELY(shard->builder.match.leaf)) {
            key->leaf = shard->builder.match.leaf;
            machine_leaf = NULL;
        }
        if (collector->options->functions_only)
            key->leaf = leaf_for_function(collector, shard, key->leaf);
    }
    if (collector->options->waits)
        key->wait = wait_table_add(collector->profile->waits, &shard->wait_reader, worker->resolver,
                                   sample);
    if (UNLIKELY(collector->keeps_contexts))
        key->detail = context_detail_of(collector, worker, sample, machine_leaf);
    else if (collector->keeps_only_source && !machine_leaf)
        key->detail = detail_by_word(collector, worker, sample,
                                     sample->data_src & collector->options->access.source_mask,
                                     (struct profile_context){0});
    else if (collector->keeps_details || machine_leaf)
        key->detail = detail_of(collector, worker, sample,
                                &(struct profile_detail){.machine_leaf = machine_leaf});
    return true;
}

static void add_key(struct profile_collector *collector, struct pipeline_worker *worker,
                    const struct profile_key *key, uint64_t time, uint64_t weight)
{
    struct shard *shard = shard_of(collector, worker);
    if (UNLIKELY(accesses_are_distinct(collector->options->access.parts)))
        own_details_add(&shard->own_details, &shard->detail, key, time, weight);
    else
        store_add(shard->store, key, time, weight);
    shard->tallies[key->event].samples++;
    shard->tallies[key->event].weight += weight;
    if (time) {
        shard->first_time = MIN(shard->first_time, time);
        shard->last_time = MAX(shard->last_time, time);
    }
}

/* As in perf, each branch counts once, whatever the sample's period. */
static void add_branches(struct profile_collector *collector, struct pipeline_worker *worker,
                         const struct sample *sample)
{
    struct profile_key key;
    if (!begin_key(collector, worker, sample, &key))
        return;
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        const struct sample_branch *branch = &sample->branches[i];
        const struct code_location *source = resolver_address(worker->resolver, branch->from);
        if (!passes_early(collector, source))
            continue;
        struct profile_branch rest = {resolver_address(worker->resolver, branch->to),
                                      branch->flags & BRANCH_KNOWN_FLAGS};
        key.detail = detail_of(collector, worker, sample, &(struct profile_detail){.branch = rest});
        key.leaf = source;
        if (collector->options->stacks != STACKS_NONE)
            key.stack =
                stack_builder_push(&shard_of(collector, worker)->builder, EMPTY_STACK, source);
        add_key(collector, worker, &key, sample->time, 1);
    }
}

static void add_times(struct profile_collector *collector, struct pipeline_worker *worker,
                      const struct recording_event *event, uint64_t enabled, uint64_t running)
{
    /* Only their ratio is used, so totals that repeat from sample to sample do no harm. */
    struct event_tally *tally =
        &shard_of(collector, worker)->tallies[collector->event_ids[event->index]];
    tally->time_enabled += enabled / NS_PER_US;
    tally->time_running += running / NS_PER_US;
}

static void note_namespace(struct profile_collector *collector, const struct sideband *record)
{
    struct cursor body = cursor_over(record->record, record_header(record->record).size, NULL, 0);
    /* The header, the thread and the count; then a device and an inode for each kind. */
    cursor_array(&body, 3 + 2 * CGROUP_NS_INDEX, sizeof(uint64_t));
    uint64_t device = cursor_u64(&body),
             pair = key_pair((uint32_t)device, (uint32_t)cursor_u64(&body));
    if (pair)
        *map_at(&collector->namespace_by_tid, (uint32_t)record->tid) = pair;
}

static struct error *check_namespaces(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if ((*event)->attr.base.namespaces)
            return NULL;
    return error_new("cgroup_id needs namespaces, and %s has none; record with --namespaces",
                     recording->name);
}

static void collect_record(void *context, struct pipeline_worker *worker,
                           const struct sideband *record)
{
    struct profile_collector *collector = context;
    struct profile *profile = collector->profile;
    if (profile->thread_totals && record->type == PERF_RECORD_READ)
        thread_totals_add(profile->thread_totals, profile->system.recording, record,
                          (uint32_t)profile->inputs.count - 1, collector->event_ids);
    if (profile->processes)
        process_tree_observe(profile->processes, record);
    if (record->type == PERF_RECORD_NAMESPACES && collector->options->namespaces)
        note_namespace(collector, record);
    if (record->type == PERF_RECORD_CGROUP)
        profile_name_cgroup(profile, record->cgroup.id, record->cgroup.path);
    const uint64_t both = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    /* One thread's counter for one CPU also waits while the thread runs on another. */
    if (record->type != PERF_RECORD_READ || record->tid != -1 || !record->event ||
        (record->event->attr.base.read_format & both) != both)
        return;
    struct cursor body = cursor_over(record->record, record_header(record->record).size, NULL, 0);
    cursor_bytes(&body, 3 * sizeof(uint64_t)); /* the header, the thread, and a count or a size */
    uint64_t enabled = cursor_u64(&body), running = cursor_u64(&body);
    add_times(context, worker, record->event, enabled, running);
}

/* A thread's counter for one CPU also waits while the thread runs on another, which is no fault. */
static bool counts_whole_cpu(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_CPU && !attr->enable_on_exec;
}

static void add_by_latency(struct profile_collector *collector, struct pipeline_worker *worker,
                           const struct profile_key *key, const struct sample *sample)
{
    const struct profile_options *options = collector->options;
    add_key(collector, worker, key,
            options->access.parts & ACCESS_RELATIVE ? sample->addr : sample->time,
            MAX(sample->weight, (uint64_t)(options->weighing == WEIGH_LATENCY_OR_ONE)));
}

static void collect_sample(void *context, struct pipeline_worker *worker,
                           const struct sample *sample)
{
    struct profile_collector *collector = context;
    struct profile_key key;
    if (UNLIKELY(sample->time_enabled) && counts_whole_cpu(&sample->event->attr.base))
        add_times(collector, worker, sample->event, sample->time_enabled, sample->time_running);
    struct event_tally *tally =
        &shard_of(collector, worker)->tallies[collector->event_ids[sample->event->index]];
    if (collector->options->branches) {
        tally->unfiltered_samples += sample->branch_count;
        add_branches(collector, worker, sample);
        return;
    }
    tally->unfiltered_samples++;
    if (!make_key(collector, worker, sample, &key))
        return;
    if (LIKELY(collector->options->weighing == WEIGH_PERIOD))
        add_key(collector, worker, &key, sample->time, sample->period);
    else
        add_by_latency(collector, worker, &key, sample);
    if (UNLIKELY(wait_mark_label(sample->ip))) {
        tally->waits++;
        tally->wait_weight += sample->period;
        /* A wait has the time of its end. */
        struct shard *shard = shard_of(collector, worker);
        if (sample->time > sample->period)
            shard->first_time = MIN(shard->first_time, sample->time - sample->period);
    } else if (LIKELY(!gap_mark_label(sample->ip))) {
        uint64_t period = sample->period;
        period_sums_add(&tally->periods,
                        (struct period_sums){
                            .count = 1, .sum = period, .squares = (double)period * (double)period});
    }
}

static void collect_ordered_sample(void *context, struct pipeline_worker *worker,
                                   const struct sample *sample)
{
    struct profile_collector *collector = context;
    collector->cgroup_namespace = map_get(&collector->namespace_by_tid, (uint32_t)sample->tid);
    collect_sample(context, worker, sample);
}

static void flush_tallies(struct profile *profile, struct shard *shard)
{
    for (size_t i = 0; i < profile->events.count; i++) {
        struct profile_event *event = &profile->events.items[i];
        event->samples += shard->tallies[i].samples;
        event->weight += shard->tallies[i].weight;
        event->time_enabled += shard->tallies[i].time_enabled;
        event->time_running += shard->tallies[i].time_running;
        event->unfiltered_samples += shard->tallies[i].unfiltered_samples;
        event->waits += shard->tallies[i].waits;
        event->wait_weight += shard->tallies[i].wait_weight;
        period_sums_add(&event->periods, shard->tallies[i].periods);
        shard->tallies[i] = (struct event_tally){0};
    }
    if (shard->last_time && (!profile->first_time || shard->first_time < profile->first_time))
        profile->first_time = shard->first_time;
    profile->last_time = MAX(profile->last_time, shard->last_time);
}

/* Moves what the workers hold into the profile. */
static void flush_shards(struct profile_collector *collector)
{
    struct profile *profile = collector->profile;
    struct profile_index *index = profile->index;
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct shard *shard = collector->shards[i];
        if (!shard)
            continue;
        flush_tallies(profile, shard);
        own_details_flush(&shard->own_details);
        store_flush(shard->store);
        if (shard->store == &index->store || !shard->store->entries->count)
            continue;
        store_merge(&index->store, shard->store,
                    accesses_are_distinct(profile->options.access.parts));
        index->generation++;
    }
}

/* A live source has no records that name them. */
static void name_live_cgroups(struct profile_collector *collector)
{
    struct profile *profile = collector->profile;
    VEC_FOREACH (task, &profile->tasks) {
        if (!task->cgroup || profile_cgroup(profile, task))
            continue;
        const char *path = cgroup_paths_find(&collector->live_cgroups, task->cgroup);
        profile_name_cgroup(profile, task->cgroup, path ? path : "[removed]");
    }
}

static struct error *between_batches(void *context, bool *stop)
{
    struct profile_collector *collector = context;
    struct profile *profile = collector->profile;
    VEC_LAST(&profile->inputs).totals = collector->pipeline.totals;
    if (collector->pipeline.source->live)
        flush_shards(collector);
    if (collector->pipeline.source->recording->origin.live)
        name_live_cgroups(collector);
    uint64_t generation = profile->system.generation;
    struct error *error =
        collector->on_batch ? collector->on_batch(collector->context, stop) : NULL;
    if (profile->system.generation != generation)
        drop_shards(collector);
    return error;
}

struct error *collector_run(struct profile *profile, struct record_source *source,
                            const uint32_t *event_ids, profile_batch_hook *on_batch, void *context)
{
    const struct profile_options *options = &profile->options;
    struct profile_collector collector = {
        .profile = profile,
        .pipeline = {.source = source, .system = &profile->system},
        .on_batch = on_batch,
        .context = context,
        .options = options,
        .filter = options->filter,
        .event_ids = event_ids,
        .keeps_only_source = !options->fields.count && !options->time_quantum &&
                             options->access.parts == ACCESS_SOURCE,
        .keeps_contexts = options->patterns.parent || options->parallelism,
        .keeps_details = options->fields.count || options->time_quantum || options->access.parts};
    bool in_order = options->namespaces;
    if (options->namespaces)
        TRY(check_namespaces(source->recording));
    if (options->parallelism)
        TRY(running_threads_init(&collector.running, source->recording));
    if (options->fields.count)
        TRY(field_reader_create(source->recording, &options->fields, &collector.fields));
    struct error *error = pipeline_run(
        &collector.pipeline,
        &(struct pipeline_sink){.order = in_order ? ORDER_TIME : ORDER_STREAM,
                                .serial = in_order,
                                .ignores_switches = true,
                                .wants_kernel_symbols = !options->no_symbols,
                                .ignores_stacks = options->stacks == STACKS_NONE,
                                .running = options->parallelism ? &collector.running : NULL,
                                .context = &collector,
                                .sample = in_order ? collect_ordered_sample : collect_sample,
                                .record = collect_record,
                                .pause = between_batches});
    flush_shards(&collector);
    drop_shards(&collector);
    if (profile->processes)
        process_tree_finish(profile->processes);
    running_threads_deinit(&collector.running);
    map_deinit(&collector.namespace_by_tid);
    cgroup_paths_deinit(&collector.live_cgroups);
    if (profile->thread_totals)
        thread_totals_finish(profile->thread_totals);
    if (profile->waits)
        wait_table_finish(profile->waits);
    if (collector.fields)
        field_reader_destroy(collector.fields);
    return error;
}
