/* A pass first finds the latest time in any ring, then looks at every ring again and takes what is
 * no later. Whatever caused a record, such as the mapping that a sample ran in, was written before
 * that time, so it is in the same pass or an earlier one, whichever CPU it happened on. */
#include "capture/ring/drain.h"

#include "arch/registers.h"
#include "base/clock.h"
#include "capture/counter_totals.h"
#include "capture/ring/ring_record.h"

enum {
    WORD = sizeof(uint64_t),
    RING_INDEX_SHIFT = 40, /* an entry of `order` is a ring's index and an offset in it */
    /* Newer kernels also count the ticks that a late timer skipped as lost. Where no ring was ever
     * full, that is all there is, and under one in this many it is jitter. */
    SKIPS_WORTH_TELLING = 100,
    HURRYING_PART = 16,
    LARGEST_PLAIN_RECORD = 16 << 10, /* without a stack dump */
};

void drain_deinit(struct drain *drain)
{
    coverage_destroy(drain->coverage);
    VEC_FOREACH (ring, &drain->rings->all)
        relay_remove(ring);
    map_deinit(&drain->relays.attr_by_id);
    map_deinit(&drain->set_by_id);
    attach_race_deinit(&drain->attach_race);
    program_filter_deinit(&drain->programs);
    exec_arguments_deinit(&drain->arguments);
    thread_counts_deinit(&drain->thread_counts);
    lost_intervals_deinit(&drain->lost_intervals);
    batch_destroy(drain->batch);
    VEC_FREE(&drain->order);
    VEC_FREE(&drain->tails);
    VEC_FREE(&drain->dropped);
    stack_prefault_deinit(&drain->stack_prefault);
}

static struct record_view view_at(const struct ring *ring, uint64_t position)
{
    return (struct record_view){.base = ring->data, .start = position, .mask = ring->size - 1};
}

/* The latest time from `position` on, or 0. It need not be the last record's: an interrupt can
 * write a record between another's stamping and writing, and some clocks step back. */
static uint64_t last_time(const struct ring *ring, uint64_t position)
{
    uint64_t latest = 0;
    for (uint64_t head = ring_head(ring); position < head;) {
        struct record_view view = view_at(ring, position);
        uint64_t time = record_view_time(view);
        latest = MAX(latest, time);
        position += record_view_header(view).size;
    }
    return latest;
}

static void list_records(struct drain *drain, size_t index, uint64_t until)
{
    const struct ring *ring = &drain->rings->all.items[index];
    if (ring->relay)
        relay_fill_for_pass(ring->relay);
    uint64_t position = ring->control->data_tail;
    for (uint64_t head = ring_head(ring); position < head;) {
        struct record_view view = view_at(ring, position);
        uint64_t time = record_view_time(view);
        if (time > until)
            break;
        VEC_PUSH(&drain->order,
                 (struct keyed){time, index << RING_INDEX_SHIFT | (position & view.mask)});
        position += record_view_header(view).size;
    }
    VEC_PUSH(&drain->tails, position);
}

static struct out *open_batch(struct drain *drain)
{
    if (!drain->batch)
        drain->batch = backlog_new_batch(drain->backlog);
    else if (drain->batch->bytes.length + drain->batch->overflow_size >= RECORD_BLOCK_SIZE)
        drain->batch = backlog_push(drain->backlog, drain->batch);
    return &drain->batch->bytes;
}

static void put_own(struct drain *drain, uint32_t type, uint16_t misc,
                    const struct counter_set *set, const uint64_t *body, size_t size)
{
    size_t start = open_batch(drain)->length;
    record_put(&drain->batch->bytes, type, misc, body, size, NULL,
               &(struct record_trailer){
                   .pid = -1, .tid = -1, .time = drain->latest_time, .id = set->first_id});
    batch_index(drain->batch, start);
}

static void put_loss(struct drain *drain, const struct counter_set *set, uint64_t count)
{
    uint64_t body[] = {set->first_id, count};
    put_own(drain, PERF_RECORD_LOST, 0, set, body, sizeof body);
}

/* Reports the part of `total` that is news. */
static void put_loss_kind(struct drain *drain, const struct counter_set *set,
                          enum loss_kind loss_kind, uint64_t total)
{
    uint64_t *reported = &drain->loss_counts.counts[loss_kind];
    if (total <= *reported)
        return;
    uint64_t body[] = {set->first_id, total - *reported};
    put_own(drain, PERF_RECORD_LOST, loss_kind_misc(loss_kind), set, body, sizeof body);
    *reported = total;
}

static uint64_t stack_pointer(const struct perf_event_attr *attr, const char *record,
                              struct sample_layout layout)
{
    struct registers registers = {0};
    registers_from_sample(&registers, ARCH_HOST, attr->sample_regs_user,
                          record + layout.registers + WORD);
    return registers.values[register_roles(ARCH_HOST)->sp];
}

static void prefault_stack(struct drain *drain, const struct perf_event_attr *attr,
                           const char *record, struct sample_layout layout, uint64_t copied)
{
    const struct sample_head *head = (const void *)record;
    uint64_t sp = stack_pointer(attr, record, layout);
    stack_prefault_pages(&drain->stack_prefault, head->tid, sp + copied,
                         sp + attr->sample_stack_user, head->time);
}

/* A dump takes its full size in the ring. Only the bytes that were copied leave it. */
static void copy_sample(struct drain *drain, const struct perf_event_attr *attr,
                        struct record_view view, struct out *out)
{
    size_t size = record_view_header(view).size, start = out->length;
    struct sample_layout layout = {0};
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        layout = sample_layout(attr, view);
    if (layout.rest - layout.stack <= WORD) {
        record_view_copy(view, 0, size, out);
        return;
    }
    uint64_t room = record_view_word(view, layout.stack),
             copied = record_view_word(view, layout.rest - WORD);
    uint64_t kept = MAX(ALIGN_UP(copied, WORD), WORD);
    record_view_copy(view, 0, layout.stack, out);
    put_u64(out, kept);
    record_view_copy(view, layout.stack + WORD, layout.stack + WORD + kept, out);
    record_view_copy(view, layout.rest - WORD, size, out);
    record_set_size(out, start);
    if (copied < room)
        prefault_stack(drain, attr, out->data + start, layout, copied);
}

/* The stack copier's copy takes the place of the dump. */
static void join_sample(struct drain *drain, size_t set_index, const struct ring *ring,
                        struct record_view view, struct out *out)
{
    const struct counter_set *set = &drain->counters->sets.items[set_index];
    struct sample_layout layout = sample_layout(&set->attr, view);
    size_t size = record_view_header(view).size, start = out->length;
    record_view_copy(view, 0, layout.stack, out);
    if (layout.rest - layout.stack > WORD) {
        uint64_t tail = ring->control->data_tail;
        struct copied_sample sample = {.cpu = ring->cpu,
                                       .position = tail + ((view.start - tail) & view.mask),
                                       .sp = stack_pointer(&set->attr, out->data + start, layout),
                                       .set_index = set_index,
                                       .limit = set->stack_copy_limit,
                                       .room = UINT16_MAX - size,
                                       .set = set,
                                       .registers = out->data + start + layout.registers + WORD};
        void *overflow;
        drain->batch->overflow_size += stack_copier_write(drain->copier, &sample, out, &overflow);
        if (overflow)
            VEC_PUSH(&drain->batch->overflows, overflow);
    } else {
        put_u64(out, 0);
    }
    record_view_copy(view, layout.rest, size, out);
    record_set_size(out, start);
}

static void take_sample(struct drain *drain, const struct ring *ring, struct record_view view,
                        struct out *out)
{
    uint64_t id = record_view_word(view, offsetof(struct sample_head, id));
    size_t number = map_get(&drain->set_by_id, id), start = out->length;
    bool is_late = !number && drain->coverage;
    if (is_late)
        number = coverage_late_set(drain->coverage, id);
    uint64_t task = record_view_word(view, offsetof(struct sample_head, pid));
    if (!number || !program_filter_passes(&drain->programs, number - 1, (pid_t)task) ||
        (!is_late && !ring->of_copier &&
         !attach_race_keeps_sample(&drain->attach_race, (pid_t)(task >> 32),
                                   key_pair((uint32_t)number, (uint32_t)ring->cpu), id)))
        return;
    if (drain->coverage &&
        !coverage_keeps_sample(drain->coverage, number - 1, ring->cpu, id, record_view_time(view)))
        return;
    if (UNLIKELY(drain->backlog->size > BACKLOG_LIMIT)) {
        drain->dropped.items[number - 1]++;
        return;
    }
    const struct counter_set *set = &drain->counters->sets.items[number - 1];
    if (drain->hit_copier && !ring->of_copier)
        hit_copier_note_sample(drain->hit_copier, number - 1, (pid_t)task);
    if (ring->of_copier && !ring->has_whole_samples)
        hit_copier_write(drain->hit_copier, number - 1, ring, view, out);
    else if (set->stack_copy_limit)
        join_sample(drain, number - 1, ring, view, out);
    else
        copy_sample(drain, &set->attr, view, out);
    struct sample_head *head = (void *)(out->data + start);
    if (is_late)
        head->id = set->first_id;
    if (drain->coverage)
        coverage_count_sample(drain->coverage, set, head);
    drain->batch->sample_count++;
    drain->samples++;
}

/* False if the coverage keeps the record back. */
static bool cover_other(struct drain *drain, char *record)
{
    struct record_trailer *trailer =
        (void *)(record + record_header(record).size - sizeof *trailer);
    size_t number = coverage_late_set(drain->coverage, trailer->id);
    if (number)
        trailer->id = drain->counters->sets.items[number - 1].first_id;
    return coverage_observe(drain->coverage, record);
}

static void announce_mapping(const struct drain *drain, const void *record)
{
    const struct mapping_observer *observer = &drain->mapping_observer;
    if (!observer->observe || record_header(record).type != PERF_RECORD_MMAP2)
        return;
    struct sideband mapping;
    AUTO_PTR(error_free)
    struct error *error = sideband_decode(drain->recording, record, 0, &mapping);
    if (!error)
        observer->observe(observer->context, &mapping);
}

static void take_other(struct drain *drain, struct record_view view, bool tracking, struct out *out)
{
    struct perf_event_header header = record_view_header(view);
    uint64_t second_word = record_view_word(view, sizeof header + WORD);
    if (header.type == PERF_RECORD_LOST && tracking) {
        put_loss_kind(drain, &VEC_LAST(&drain->counters->sets), LOSS_TRACKING,
                      drain->loss_counts.counts[LOSS_TRACKING] + second_word);
        return;
    }
    if (header.type == PERF_RECORD_LOST)
        drain->lost_in_rings += second_word;
    if (header.type == PERF_RECORD_LOST_SAMPLES)
        drain->lost_in_pmu += record_view_word(view, sizeof header);
    if (header.type == PERF_RECORD_FORK)
        attach_race_forked(&drain->attach_race, (pid_t)(second_word >> 32), (pid_t)second_word);
    if (header.type == PERF_RECORD_EXIT)
        attach_race_exited(&drain->attach_race, (pid_t)second_word);
    if (header.type == PERF_RECORD_EXIT && drain->hit_copier)
        hit_copier_note_exit(drain->hit_copier, (pid_t)record_view_word(view, sizeof header));
    size_t start = out->length;
    record_view_copy(view, 0, header.size, out);
    thread_counts_observe(&drain->thread_counts, out->data + start);
    if (drain->coverage && !cover_other(drain, out->data + start)) {
        out->length = start;
        return;
    }
    VEC_PUSH(&drain->batch->others, (uint32_t)start);
    announce_mapping(drain, out->data + start);
    exec_arguments_observe(&drain->arguments, out->data + start);
    if (tracking && drain->programs.active && drain->recording->events.count)
        program_filter_observe(&drain->programs, drain->recording, out->data + start);
}

static void report_dropped(struct drain *drain, uint64_t since)
{
    for (size_t i = 0; i < drain->dropped.count; i++) {
        uint64_t *count = &drain->dropped.items[i];
        if (!*count)
            continue;
        lost_intervals_add(&drain->lost_intervals, since, drain->latest_time + 1);
        put_loss(drain, &drain->counters->sets.items[i], *count);
        drain->lost_in_backlog += *count;
        *count = 0;
    }
}

static uint64_t largest_record(const struct drain *drain)
{
    uint64_t largest = MIN(LARGEST_PLAIN_RECORD, drain->rings->sample_size / 2);
    VEC_FOREACH (set, &drain->counters->sets)
        largest = MAX(largest, MIN(set->attr.sample_stack_user + LARGEST_PLAIN_RECORD, UINT16_MAX) *
                                   (set->attr.sample_stack_user > 0));
    return largest;
}

bool drain_insert_relays(struct drain *drain)
{
    /* The copier finds its samples by their place in the kernel's ring. */
    if (drain->rings->sample_size > LARGEST_RELAYED_RING || drain->copier)
        return false;
    drain->relays = (struct relay_context){.largest_record = largest_record(drain),
                                           .clock = drain->clock,
                                           .lost_intervals = &drain->lost_intervals};
    MAP_FOREACH (slot, &drain->set_by_id) {
        struct perf_event_attr *attr = &drain->counters->sets.items[slot->value - 1].attr;
        if (attr->sample_type & PERF_SAMPLE_STACK_USER)
            map_set_pointer(&drain->relays.attr_by_id, slot->key, attr);
    }
    VEC_FOREACH (ring, &drain->rings->all)
        if (!ring->tracking)
            relay_insert(ring, &drain->relays);
    return true;
}

/* Frees what was taken, and notes a gap if the ring had been too full for another record. */
static void release_ring(struct drain *drain, const struct ring *ring, uint64_t tail,
                         uint64_t largest)
{
    uint64_t old_tail = ring->control->data_tail;
    if (tail == old_tail)
        return;
    if (ring->has_whole_samples && tail - old_tail > ring->size / HURRYING_PART)
        drain->hurried = true;
    uint64_t full_since = ring_head(ring) - old_tail > ring->size / 4 ? last_time(ring, old_tail)
                                                                      : drain->latest_time;
    ring_set_tail(ring, tail);
    if (ring->relay)
        relay_rewind(ring->relay);
    else if (!ring->tracking && !ring->of_copier &&
             ring_head(ring) - old_tail + largest > ring->size)
        lost_intervals_add(&drain->lost_intervals, full_since, clock_ns(drain->clock));
}

bool drain_pass(struct drain *drain)
{
    if (drain->mapping_observer.observe)
        drain->mapping_observer.observe(drain->mapping_observer.context, NULL);
    if (drain->hit_copier)
        hit_copier_adapt(drain->hit_copier, drain->rings);
    const struct ring *rings = drain->rings->all.items;
    size_t ring_count = drain->rings->all.count;
    uint64_t until = 0, since = drain->latest_time;
    if (drain->copier)
        stack_copier_release(drain->copier, drain->rings);
    for (size_t i = 0; i < ring_count; i++) {
        if (rings[i].relay)
            relay_fill_for_pass(rings[i].relay);
        uint64_t time = last_time(&rings[i], rings[i].control->data_tail);
        until = MAX(until, time);
    }
    if (!until)
        return false;
    drain->latest_time = MAX(since, until);
    drain->order.count = drain->tails.count = 0;
    for (size_t i = 0; i < ring_count; i++)
        list_records(drain, i, until);
    sort_keyed(drain->order.items, drain->order.count);

    VEC_EXTEND(&drain->dropped, drain->counters->sets.count - drain->dropped.count);
    bool news = false;
    VEC_FOREACH (entry, &drain->order) {
        const struct ring *ring = &rings[entry->value >> RING_INDEX_SHIFT];
        struct record_view view = view_at(ring, entry->value);
        if (record_view_header(view).type == PERF_RECORD_SAMPLE)
            take_sample(drain, ring, view, open_batch(drain));
        else
            take_other(drain, view, ring->tracking, open_batch(drain));
        news |= ring->tracking;
    }
    uint64_t largest = largest_record(drain);
    for (size_t i = 0; i < ring_count; i++)
        release_ring(drain, &rings[i], drain->tails.items[i], largest);
    report_dropped(drain, since);
    return news;
}

bool drain_pass_covering(struct drain *drain, bool flush)
{
    uint64_t time = clock_ns(drain->clock);
    bool news = drain_pass(drain);
    uint64_t loss = drain->lost_intervals.latest;
    if (loss != drain->loss_told)
        coverage_note_loss(drain->coverage);
    drain->loss_told = loss;
    drain->latest_time = MAX(drain->latest_time, time);
    struct out *out = open_batch(drain);
    size_t start = out->length, others = drain->batch->others.count;
    if (drain->arguments.unread.count)
        exec_arguments_read(
            &drain->arguments, drain->clock,
            (struct record_trailer){.time = drain->latest_time,
                                    .id = VEC_LAST(&drain->counters->sets).first_id},
            out);
    coverage_after_pass(drain->coverage, drain->latest_time, flush, out);
    batch_index(drain->batch, start);
    for (; drain->programs.active && others < drain->batch->others.count; others++)
        program_filter_observe(&drain->programs, drain->recording,
                               out->data + drain->batch->others.items[others]);
    drain->loss_counts.counts[LOSS_UNFOLLOWED] = coverage_unfollowed(drain->coverage);
    drain->loss_counts.counts[LOSS_OUTLIVING] = coverage_outliving(drain->coverage);
    return news;
}

void drain_prepend(struct drain *drain, struct out *records)
{
    struct record_batch *batch = NEW(struct record_batch);
    out_move(&batch->bytes, records);
    batch_index(batch, 0);
    VEC_FOREACH (offset, &batch->others) {
        program_filter_observe(&drain->programs, drain->recording, batch->bytes.data + *offset);
        announce_mapping(drain, batch->bytes.data + *offset);
    }
    backlog_prepend(drain->backlog, batch);
}

void drain_publish(struct drain *drain, struct live_mark mark)
{
    open_batch(drain);
    drain->batch->mark = mark;
    drain->batch = backlog_push(drain->backlog, drain->batch);
}

static void put_times(struct drain *drain, const struct counter_set *set,
                      struct counter_totals totals)
{
    uint64_t alone[] = {UINT64_MAX,     totals.count,  totals.enabled,
                        totals.running, set->first_id, totals.lost};
    uint64_t grouped[] = {UINT64_MAX,    1,          totals.enabled, totals.running, totals.count,
                          set->first_id, totals.lost};
    bool group = set->attr.read_format & PERF_FORMAT_GROUP;
    size_t absent = set->attr.read_format & PERF_FORMAT_LOST ? 0 : WORD;
    put_own(drain, PERF_RECORD_READ, 0, set, group ? grouped : alone,
            (group ? sizeof grouped : sizeof alone) - absent);
}

/* Once its thread has exited, a pinned event that found no counter reads like any other. */
static bool never_ran(const struct counters *counters, const struct counter_set *set,
                      struct counter_totals totals)
{
    if (!set->attr.pinned || totals.enabled || !set->counters.count || set->cgroup ||
        set->dormant || counters->start_off)
        return false;
    size_t cpus = set->event->cpu_count;
    return (!cpus || cpus >= counters->target->cpus.count) &&
           counter_totals_read(&VEC_LAST(&counters->sets), counters->target).running;
}

void drain_finish(struct drain *drain)
{
    uint64_t total = 0;
    const struct counter_set *loser = NULL;
    VEC_FOREACH (set, &drain->counters->sets) {
        struct counter_totals totals = counter_totals_read(set, drain->counters->target);
        uint64_t lost = totals.lost;
        size_t start = open_batch(drain)->length;
        thread_counts_put_rest(&drain->thread_counts, set, drain->latest_time,
                               &drain->batch->bytes);
        batch_index(drain->batch, start);
        if (totals.multiplexed)
            put_times(drain, set, totals);
        if (totals.evicted || never_ran(drain->counters, set, totals))
            put_loss_kind(drain, set, LOSS_EVICTED, drain->loss_counts.counts[LOSS_EVICTED] + 1);
        if (set->tracking) {
            put_loss_kind(drain, set, LOSS_TRACKING, lost);
        } else if (lost &&
                   (drain->lost_intervals.latest || lost * SKIPS_WORTH_TELLING >= drain->samples)) {
            put_own(drain, PERF_RECORD_LOST_SAMPLES, 0, set, &lost, sizeof lost);
            total += lost;
            loser = set;
        }
    }
    if (drain->copier)
        put_loss_kind(drain, &VEC_LAST(&drain->counters->sets), LOSS_SKIPPED,
                      stack_copier_skipped(drain->copier));
    if (loser && total > drain->lost_in_rings) {
        put_loss(drain, loser, total - drain->lost_in_rings);
        drain->lost_in_rings = total;
    }
}
