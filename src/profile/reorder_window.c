#include "profile/reorder_window.h"

#include "perfdata/gap_mark.h"
#include "perfdata/sample.h"

enum {
    SETTLING_ROUNDS = 2,
    LOOK_AHEAD = 8, /* records */
    MOST_HELD_GB = 2
};

#define APPEND_ALL(to, from)                                                                       \
    do {                                                                                           \
        if ((from)->count)                                                                         \
            memcpy(VEC_EXTEND(to, (from)->count), (from)->items,                                   \
                   (from)->count * sizeof *(from)->items);                                         \
        (from)->count = 0;                                                                         \
    } while (0)

static void release_blocks(struct reorder_window *window, window_block_vec *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        window->intake.held_bytes -= blocks->items[i].held_bytes;
        window->source->release(window->source, &blocks->items[i].block);
    }
    VEC_DROP_FIRST(blocks, count);
}

void window_deinit(struct reorder_window *window)
{
    history_forget_deferred(window->history);
    release_blocks(window, &window->blocks, window->blocks.count);
    release_blocks(window, &window->intake.blocks, window->intake.blocks.count);
    VEC_FREE(&window->blocks);
    VEC_FREE(&window->changes);
    VEC_FREE(&window->turns);
    VEC_FREE(&window->records);
    VEC_FREE(&window->intake.blocks);
    VEC_FREE(&window->intake.changes);
    VEC_FREE(&window->intake.turns);
    VEC_FREE(&window->intake.records);
    error_free(window->intake.error);
}

static void note_cpu_time(struct window_intake *intake, const struct sideband *record)
{
    struct cpu_time_body body;
    if (!cpu_time_decode(record, &body))
        return;
    cpu_time_add(&intake->cpu_time, &body.time);
    intake->awaits_more = !body.is_last;
    intake->loss_counts.counts[LOSS_UNFOLLOWED] += body.unfollowed;
    intake->loss_counts.counts[LOSS_OUTLIVING] += body.outliving;
}

static void note_other(struct window_intake *intake, const struct sideband *record,
                       uint64_t position)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_KSYMBOL:
    case RECORD_NAMES:
        VEC_PUSH(&intake->changes, (struct keyed){record->time, position});
        break;
    case PERF_RECORD_CGROUP: /* an id has one path at all times */
        VEC_PUSH(&intake->changes, (struct keyed){0, position});
        break;
    case PERF_RECORD_LOST:
        if (loss_kind_of(record->misc))
            intake->loss_counts.counts[loss_kind_of(record->misc)] += record->lost;
        else
            intake->lost_records += record->lost;
        break;
    case PERF_RECORD_LOST_SAMPLES:
        intake->lost_samples += record->lost;
        break;
    case PERF_RECORD_THROTTLE:
        intake->throttles++;
        break;
    case PERF_RECORD_ITRACE_START:
        note_cpu_time(intake, record);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        intake->saw_deferred_chain = true;
        break;
    default:
        break;
    }
}

static struct error *index_other(struct reorder_window *window, struct window_block *held,
                                 size_t offset)
{
    struct sideband record;
    TRY(sideband_decode(window->source->recording, held->block.data + offset,
                        record_file_offset(&held->block, offset), &record));
    note_other(&window->intake, &record, held->position + offset);
    /* Exits matter only to a history that will forget. */
    if (record.type == PERF_RECORD_EXIT && window->source->recording->origin.live)
        VEC_PUSH(&window->intake.changes, (struct keyed){record.time, held->position + offset});
    if (window->running && running_threads_heed(record.type))
        VEC_PUSH(&window->intake.turns, (struct keyed){record.time, held->position + offset});
    /* perf's own records have no time, and stay behind the sample before them. */
    uint64_t time = record.type >= RECORD_ATTR ? window->intake.last_time : record.time;
    held->last_time = MAX(held->last_time, time);
    if (window->by_time && window->wants_others)
        VEC_PUSH(&window->intake.records, (struct keyed){time, held->position + offset});
    return NULL;
}

static bool reads_sample_times(const struct reorder_window *window)
{
    return window->by_time || window->running || window->source->live;
}

void window_time_samples(const struct reorder_window *window, struct record_block *block)
{
    if (block->times.are_known || !reads_sample_times(window))
        return;
    struct sample_times times = {.are_known = true, .first = UINT64_MAX};
    if (window->by_time)
        VEC_RESERVE(&times.all, block->sample_count);
    struct sample_glance last = {.time = UINT64_MAX};
    for (size_t offset = 0, index = 0; offset < block->size; index++) {
        const uint8_t *record = block->data + offset;
        struct perf_event_header header = record_header(record);
        record_prefetch(block, index);
        if (header.type == PERF_RECORD_SAMPLE) {
            struct sample_glance head = sample_glance(window->source->recording, record);
            block->has_kernel_sample |= record_is_kernel_sample(header);
            times.first = MIN(times.first, head.time ? head.time : UINT64_MAX);
            times.last = MAX(times.last, head.time);
            if (window->by_time && (!window->unwanted || head.event != window->unwanted))
                VEC_PUSH(&times.all, (struct keyed){head.time, offset});
            if (window->running && head.time && !gap_mark_label(head.ip)) {
                if (head.tid != last.tid || head.time < last.time)
                    VEC_PUSH(&times.turns, (struct keyed){head.time, offset});
                last = head;
            }
        }
        offset = index + 1 < block->records.count ? block->records.items[index + 1]
                                                  : record_after(block, offset);
    }
    block->times = times;
}

/* How far the lists of a block's samples have been taken in. */
struct samples_taken {
    size_t all, turns;
};

static void index_samples(struct window_intake *intake, const struct window_block *held,
                          struct samples_taken *taken, size_t end)
{
    const timed_vec *all = &held->block.times.all, *turns = &held->block.times.turns;
    VEC_RESERVE(&intake->records, intake->records.count + all->count - taken->all);
    uint64_t time = intake->last_time;
    size_t next = taken->all, count = intake->records.count;
    for (; next < all->count && all->items[next].value < end; next++) {
        /* A sample without a time stays behind the one before it. */
        time = all->items[next].key ? all->items[next].key : time;
        intake->records.items[count++] =
            (struct keyed){time, held->position + all->items[next].value};
    }
    taken->all = next;
    intake->records.count = count;
    intake->last_time = time;
    for (; taken->turns < turns->count && turns->items[taken->turns].value < end; taken->turns++) {
        struct keyed turn = turns->items[taken->turns];
        VEC_PUSH(&intake->turns, (struct keyed){turn.key, held->position + turn.value});
    }
}

/* On a damaged record, the block is made to end before it. */
static struct error *index_block(struct reorder_window *window, struct window_block *held)
{
    struct record_block *block = &held->block;
    window_time_samples(window, block);
    window->intake.saw_kernel_sample |= block->has_kernel_sample;
    held->last_time = block->times.last;
    struct samples_taken taken = {0};
    struct error *error = NULL;
    for (size_t other = 0; other < block->others.count; other++) {
        size_t offset = block->others.items[other];
        index_samples(&window->intake, held, &taken, offset);
        if ((error = index_other(window, held, offset))) {
            block->size = offset;
            block->others.count = other;
            block->records.count = 0;
        }
    }
    index_samples(&window->intake, held, &taken, block->size);
    held->last_time = MAX(held->last_time, window->intake.last_time);
    VEC_FREE(&block->times.all);
    VEC_FREE(&block->times.turns);
    return error;
}

static struct error *count_memory(struct reorder_window *window, struct window_block *held)
{
    held->held_bytes = held->block.owned ? held->block.size : 0;
    window->intake.held_bytes += held->held_bytes;
    if (window->intake.held_bytes <= (uint64_t)MOST_HELD_GB << 30)
        return NULL;
    return error_new("%s: its records are not in rounds, and ordering them takes over the limit of "
                     "%d GB of memory\n`sonde repair` makes a plain file of it, which has no limit",
                     window->source->recording->name, MOST_HELD_GB);
}

void window_read(struct reorder_window *window, size_t bytes)
{
    struct window_intake *intake = &window->intake;
    for (uint64_t start = intake->position; !intake->ended;) {
        struct window_block held = {.position = intake->position};
        intake->error = window->source->next(window->source, &held.block, &intake->ended);
        if (!intake->error && !intake->ended) {
            intake->error = index_block(window, &held);
            intake->error = error_first(intake->error, count_memory(window, &held));
            intake->position += held.block.size;
            intake->samples += held.block.sample_count;
            VEC_PUSH(&intake->blocks, held);
        }
        intake->ended |= intake->error != NULL;
        if (window->source->live || intake->position - start >= bytes)
            break;
    }
    /* Here it is done while the workers are busy, and only once for each record. */
    sort_keyed(intake->records.items, intake->records.count);
    sort_keyed(intake->turns.items, intake->turns.count);
}

const struct window_block *window_block_at(const struct reorder_window *window, uint64_t position)
{
    const struct window_block *blocks = window->blocks.items;
    /* Most blocks are near the size that sources aim for. */
    size_t guess = MIN((position - blocks->position) / RECORD_BLOCK_SIZE, window->blocks.count - 1);
    guess += guess + 1 < window->blocks.count && position >= blocks[guess + 1].position;
    guess -= position < blocks[guess].position;
    if (LIKELY(position - blocks[guess].position < blocks[guess].block.size))
        return &blocks[guess];
    return &blocks[count_at_most(&blocks->position, window->blocks.count, sizeof *blocks,
                                 position) -
                   1];
}

static const uint8_t *record_at(const struct reorder_window *window, uint64_t position)
{
    const struct window_block *held = window_block_at(window, position);
    return held->block.data + (position - held->position);
}

/* For a walk over records that lie far apart. */
static uint64_t position_of(const struct reorder_window *window, const timed_vec *list,
                            size_t index)
{
    const uint8_t *later =
        record_at(window, list->items[MIN(index + LOOK_AHEAD, list->count - 1)].value);
    prefetch(later);
    prefetch(later + CACHE_LINE - 1);
    return list->items[index].value;
}

/* How many leading blocks have enough ends of rounds after them, among the first `count`. */
static size_t settled_blocks(const struct reorder_window *window, size_t count)
{
    if (window->intake.ended)
        return count;
    for (uint64_t rounds = 0; count && rounds < SETTLING_ROUNDS;)
        rounds += window->blocks.items[--count].block.rounds;
    return count;
}

static void apply_changes(struct reorder_window *window, uint64_t until)
{
    if (!history_is_timed(window->history))
        VEC_FOREACH (change, &window->changes)
            change->key = 0;
    sort_keyed(window->changes.items, window->changes.count);
    size_t count =
        count_at_most(window->changes.items, window->changes.count, sizeof(struct keyed), until);
    for (size_t i = 0; i < count; i++) {
        uint64_t position = position_of(window, &window->changes, i);
        struct sideband record;
        BUG_UNLESS(
            !sideband_decode(window->source->recording, record_at(window, position), 0, &record));
        history_apply(window->history, &record, position);
    }
    VEC_DROP_FIRST(&window->changes, count);
}

static void apply_turns(struct reorder_window *window, uint64_t until)
{
    uint64_t first = until;
    VEC_FOREACH (held, &window->blocks)
        first = MIN(first, held->block.times.first);
    running_threads_forget(window->running, first);
    size_t count =
        count_at_most(window->turns.items, window->turns.count, sizeof(struct keyed), until);
    for (size_t i = 0; i < count; i++) {
        uint64_t position = position_of(window, &window->turns, i);
        running_threads_observe(window->running, window->source->recording,
                                record_at(window, position),
                                (struct record_moment){window->turns.items[i].key, position});
    }
    VEC_DROP_FIRST(&window->turns, count);
}

static void index_deferred_chains(struct reorder_window *window)
{
    history_forget_deferred(window->history);
    VEC_FOREACH (held, &window->blocks)
        VEC_FOREACH (offset, &held->block.others)
            if (record_header(held->block.data + *offset).type == RECORD_CALLCHAIN_DEFERRED)
                history_add_deferred(window->history, held->block.data + *offset);
}

/* Both are sorted, and of two records with one time the earlier comes first. */
static void merge_records(timed_vec *records, timed_vec *later)
{
    size_t kept = records->count, added = later->count;
    VEC_RESERVE(records, kept + added);
    records->count += added;
    later->count = 0;
    struct keyed *items = records->items;
    if (kept && added) {
        size_t mixed = count_at_most(later->items, added, sizeof *items, items[kept - 1].key);
        memcpy(items + kept + mixed, later->items + mixed, (added - mixed) * sizeof *items);
        added = mixed;
    }
    while (kept && added) {
        bool is_kept = items[kept - 1].key > later->items[added - 1].key;
        items[kept + added - 1] = *(is_kept ? &items[kept - 1] : &later->items[added - 1]);
        kept -= is_kept;
        added -= !is_kept;
    }
    if (added)
        memcpy(items, later->items, added * sizeof *items);
}

void window_advance(struct reorder_window *window)
{
    history_poll_runtimes(window->history);
    release_blocks(window, &window->blocks, window->ready_blocks);
    VEC_DROP_FIRST(&window->records, window->ready_records);
    window->ready_blocks = window->ready_records = 0;
    APPEND_ALL(&window->blocks, &window->intake.blocks);
    APPEND_ALL(&window->changes, &window->intake.changes);
    merge_records(&window->turns, &window->intake.turns);
    merge_records(&window->records, &window->intake.records);

    size_t settled = settled_blocks(window, window->blocks.count);
    if (settled == 0)
        return;
    uint64_t until = 0;
    for (size_t i = 0; i < settled; i++)
        until = MAX(until, window->blocks.items[i].last_time);
    apply_changes(window, until);
    if (window->running)
        apply_turns(window, until);
    if (window->intake.saw_deferred_chain)
        index_deferred_chains(window);
    /* Without the samples' times, all we know is that what they need is within two rounds. */
    window->ready_blocks = reads_sample_times(window) ? settled : settled_blocks(window, settled);
    window->ready_records =
        count_at_most(window->records.items, window->records.count, sizeof(struct keyed), until);
}
