#include "profile/reorder_window.h"

enum {
    SETTLING_ROUNDS = 2,
    MOST_HELD_GB = 2
};

#define APPEND_ALL(to, from)                                                                       \
    do {                                                                                           \
        if ((from)->count)                                                                         \
            memcpy(VEC_EXTEND(to, (from)->count), (from)->items,                                   \
                   (from)->count * sizeof *(from)->items);                                         \
        (from)->count = 0;                                                                         \
    } while (0)

#define DROP_FIRST(vec, dropped)                                                                   \
    do {                                                                                           \
        (vec)->count -= (dropped);                                                                 \
        if (dropped)                                                                               \
            memmove((vec)->items, (vec)->items + (dropped), (vec)->count * sizeof *(vec)->items);  \
    } while (0)

static void release_blocks(struct reorder_window *window, window_block_vec *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        window->intake.held_bytes -= blocks->items[i].held_bytes;
        window->source->release(window->source, &blocks->items[i].block);
    }
    DROP_FIRST(blocks, count);
}

void window_deinit(struct reorder_window *window)
{
    history_forget_deferred(window->history);
    release_blocks(window, &window->blocks, window->blocks.count);
    release_blocks(window, &window->intake.blocks, window->intake.blocks.count);
    VEC_FREE(&window->blocks);
    VEC_FREE(&window->changes);
    VEC_FREE(&window->records);
    VEC_FREE(&window->intake.blocks);
    VEC_FREE(&window->intake.changes);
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
    /* perf's own records have no time, and stay behind the sample before them. */
    uint64_t time = record.type >= RECORD_ATTR ? window->intake.last_time : record.time;
    held->last_time = MAX(held->last_time, time);
    if (window->by_time && window->wants_others)
        VEC_PUSH(&window->intake.records, (struct keyed){time, held->position + offset});
    return NULL;
}

static bool reads_sample_times(const struct reorder_window *window)
{
    return window->by_time || window->source->live;
}

static void index_sample(struct reorder_window *window, struct window_block *held, size_t offset)
{
    struct window_intake *intake = &window->intake;
    const uint8_t *record = held->block.data + offset;
    intake->saw_kernel_sample |= record_is_kernel_sample(record_header(record));
    if (!reads_sample_times(window))
        return;
    /* A sample without a time stays behind the one before it. */
    uint64_t time = sample_time(window->source->recording, record);
    intake->last_time = time ? time : intake->last_time;
    held->last_time = MAX(held->last_time, intake->last_time);
    if (window->by_time &&
        (!window->unwanted || sample_event(window->source->recording, record) != window->unwanted))
        VEC_PUSH(&intake->records, (struct keyed){intake->last_time, held->position + offset});
}

/* On a damaged record, the block is made to end before it. */
static struct error *index_block(struct reorder_window *window, struct window_block *held)
{
    struct record_block *block = &held->block;
    window->intake.saw_kernel_sample |= block->has_kernel_sample;
    bool visits_samples =
        reads_sample_times(window) ||
        (window->looks_for_kernel && !window->intake.saw_kernel_sample && !block->records.count);
    for (size_t offset = 0, other = 0, visited = 0; offset < block->size;) {
        size_t next_other = other < block->others.count ? block->others.items[other] : block->size;
        if (visits_samples)
            record_prefetch(block, visited++);
        if (offset == next_other) {
            struct error *error = index_other(window, held, offset);
            if (error) {
                block->size = offset;
                block->others.count = other;
                block->records.count = 0;
                return error;
            }
            other++;
        } else if (visits_samples) {
            index_sample(window, held, offset);
        } else {
            offset = next_other;
            continue;
        }
        offset = record_after(block, offset);
    }
    return NULL;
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
        uint64_t position = window->changes.items[i].value;
        const struct window_block *held = window_block_at(window, position);
        struct sideband record;
        BUG_UNLESS(!sideband_decode(window->source->recording,
                                    held->block.data + (position - held->position), 0, &record));
        history_apply(window->history, &record, position);
    }
    DROP_FIRST(&window->changes, count);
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
    DROP_FIRST(&window->records, window->ready_records);
    window->ready_blocks = window->ready_records = 0;
    APPEND_ALL(&window->blocks, &window->intake.blocks);
    APPEND_ALL(&window->changes, &window->intake.changes);
    merge_records(&window->records, &window->intake.records);

    size_t settled = settled_blocks(window, window->blocks.count);
    if (settled == 0)
        return;
    uint64_t until = 0;
    for (size_t i = 0; i < settled; i++)
        until = MAX(until, window->blocks.items[i].last_time);
    apply_changes(window, until);
    if (window->intake.saw_deferred_chain)
        index_deferred_chains(window);
    /* Without the samples' times, all we know is that what they need is within two rounds. */
    window->ready_blocks = reads_sample_times(window) ? settled : settled_blocks(window, settled);
    window->ready_records =
        count_at_most(window->records.items, window->records.count, sizeof(struct keyed), until);
}
