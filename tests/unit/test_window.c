/* Streams that are as far out of order as their rounds allow, against one sort of the whole. */
#include "base/out.h"
#include "profile/reorder_window.h"
#include "unit.h"

#include <stdio.h>

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})

enum {
    SEEDS = 150,
    BLOCKS = 30,
    PID = 7,
    ADDRESS = 0x100000
};

#define TASK ((uint64_t)PID << 32 | PID)

struct fake_record {
    uint32_t type;
    uint64_t time, position;
    unsigned deliveries;
};

struct fake_source {
    struct record_source base;
    struct recording recording;
    struct catalog *catalog;
    struct reorder_window window;
    struct out stream;
    VEC(struct fake_record) records;
    VEC(struct record_block) blocks; /* their `file_offset` is their place in the stream */
    size_t given, released;
};

/* Each block gets memory of its own, so that a sanitizer sees its use after release. */
static struct error *next_block(struct record_source *source, struct record_block *block, bool *end)
{
    struct fake_source *fake = (void *)source;
    *end = fake->given == fake->blocks.count;
    if (*end)
        return NULL;
    *block = fake->blocks.items[fake->given++];
    block->data = block->owned = xmemdup(fake->stream.data + block->file_offset, block->size);
    for (uint32_t at = 0; at < block->size; at += record_header(block->data + at).size) {
        if (record_header(block->data + at).type == PERF_RECORD_SAMPLE)
            block->sample_count++;
        else
            VEC_PUSH(&block->others, at);
    }
    return NULL;
}

static void release_block(struct record_source *source, struct record_block *block)
{
    struct fake_source *fake = (void *)source;
    assert_int_equal(block->file_offset, fake->blocks.items[fake->released++].file_offset);
    free(block->owned);
    VEC_FREE(&block->others);
}

static void fake_init(struct fake_source *fake)
{
    *fake = (struct fake_source){
        .base = {.recording = &fake->recording, .next = next_block, .release = release_block},
        .recording.name = "fake",
        .catalog = catalog_create(&(struct catalog_options){0})};
    struct event_attr attr = {.base = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                       .sample_id_all = 1,
                                       .mmap = 1,
                                       .comm = 1}};
    recording_add_event(&fake->recording, &attr, "event");
    fake->window = (struct reorder_window){
        .source = &fake->base, .history = history_create(&fake->recording, fake->catalog)};
    out_reserve(&fake->stream, 1);
}

static void fake_deinit(struct fake_source *fake)
{
    window_deinit(&fake->window);
    assert_int_equal(fake->released, fake->given);
    history_destroy(fake->window.history);
    catalog_destroy(fake->catalog);
    recording_deinit(&fake->recording);
    out_deinit(&fake->stream);
    VEC_FREE(&fake->records);
    VEC_FREE(&fake->blocks);
}

static void begin_block(struct fake_source *fake, uint32_t rounds)
{
    VEC_PUSH(&fake->blocks,
             (struct record_block){.file_offset = fake->stream.length, .rounds = rounds});
}

/* The task and the time end every record: they are a sample's body and any other's trailer. */
static void put(struct fake_source *fake, uint32_t type, uint16_t misc, uint64_t time,
                const uint64_t *body, size_t size)
{
    struct perf_event_header header = {.type = type, .misc = misc, .size = (uint16_t)(size + 24)};
    VEC_PUSH(&fake->records,
             (struct fake_record){.type = type, .time = time, .position = fake->stream.length});
    out_bytes(&fake->stream, &header, sizeof header);
    out_bytes(&fake->stream, body, size);
    out_bytes(&fake->stream, WORDS(TASK, time));
    VEC_LAST(&fake->blocks).size += header.size;
}

/* A name and a mapping each tell which record made them. */
static void put_at_random(struct fake_source *fake, uint64_t time, uint64_t *seed)
{
    uint64_t number = fake->records.count, name = 0, path = 0;
    memcpy(&path, "/none", 5);
    (void)snprintf((char *)&name, sizeof name, "%hu", (unsigned short)number);
    uint64_t kind = random_below(seed, 12);
    if (kind == 0)
        put(fake, PERF_RECORD_COMM, 0, time, WORDS(TASK, name));
    else if (kind == 1)
        put(fake, PERF_RECORD_MMAP, 0, time, WORDS(TASK, ADDRESS, 1, number, path));
    else if (kind == 2)
        put(fake, PERF_RECORD_MMAP2, 0, time, WORDS(TASK, ADDRESS, 1, number, 0, 0, 0, 5, path));
    else if (kind == 3)
        put(fake, PERF_RECORD_SWITCH, 0, time, NULL, 0);
    else
        put(fake, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, time, NULL, 0);
}

/* No record is older than one that came two ends of rounds before it. Many have equal times. */
static void make_stream(struct fake_source *fake, uint64_t *seed, bool has_rounds)
{
    uint64_t latest = 1, round_ago = 1, two_rounds_ago = 1;
    begin_block(fake, 0);
    put(fake, PERF_RECORD_COMM, 0, 1, WORDS(TASK, '0'));
    for (int i = 0; i < BLOCKS; i++) {
        uint32_t rounds = has_rounds ? (uint32_t)random_below(seed, 5) / 2 : 0;
        begin_block(fake, rounds);
        for (uint64_t left = random_below(seed, 8); left; left--) {
            uint64_t time = two_rounds_ago + random_below(seed, latest - two_rounds_ago + 6);
            latest = MAX(latest, time);
            put_at_random(fake, time, seed);
        }
        for (; rounds; rounds--) {
            two_rounds_ago = round_ago;
            round_ago = latest;
        }
    }
}

static bool is_before(const struct fake_record *first, const struct fake_record *second)
{
    return first->time < second->time ||
           (first->time == second->time && first->position < second->position);
}

static void assert_resolves(const struct fake_source *fake, const struct fake_record *sample)
{
    const struct fake_record *comm = fake->records.items, *map = NULL;
    VEC_FOREACH (record, &fake->records) {
        bool maps = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
        if (!is_before(record, sample))
            continue;
        if (record->type == PERF_RECORD_COMM && is_before(comm, record))
            comm = record;
        if (maps && (!map || is_before(map, record)))
            map = record;
    }
    struct record_moment moment = {.time = sample->time, .position = sample->position};
    struct task_view view = history_task(fake->window.history, PID, PID, moment);
    assert_int_equal(strtol(view.task.comm ? view.task.comm : "-1", NULL, 10),
                     comm - fake->records.items);
    struct space_hint hint = {0};
    const struct mapping *found =
        view.space ? space_find(view.space, ADDRESS, view.moment, &hint) : NULL;
    assert_int_equal(found ? ADDRESS - found->bias : 0, map ? map - fake->records.items : 0);
}

static const struct fake_record *deliver(struct fake_source *fake, uint64_t position)
{
    struct fake_record *record = fake->records.items;
    while (record < &VEC_LAST(&fake->records) && record->position < position)
        record++;
    assert_int_equal(record->position, position);
    const struct window_block *held = window_block_at(&fake->window, position);
    const char *written = fake->stream.data + position;
    assert_memory_equal(held->block.data + (position - held->position), written,
                        record_header(written).size);
    if (record->type == PERF_RECORD_SAMPLE)
        assert_resolves(fake, record);
    record->deliveries++;
    return record;
}

static void deliver_ready(struct fake_source *fake, const struct fake_record **last)
{
    const struct reorder_window *window = &fake->window;
    for (size_t i = 0; window->by_time && i < window->ready_records; i++) {
        const struct fake_record *record = deliver(fake, window->records.items[i].value);
        assert_true(!*last || is_before(*last, record));
        *last = record;
    }
    for (size_t i = 0; !window->by_time && i < window->ready_blocks; i++) {
        const struct window_block *held = &window->blocks.items[i];
        for (size_t at = 0; at < held->block.size; at += record_header(held->block.data + at).size)
            deliver(fake, held->position + at);
    }
}

/* Memory is bounded by a few rounds, and a live view lags by two. */
static void assert_holds_no_more_than_needed(const struct fake_source *fake)
{
    uint64_t rounds = 0;
    for (size_t i = fake->released + fake->window.ready_blocks + 1; i < fake->given; i++)
        rounds += fake->blocks.items[i].rounds;
    assert_in_range(rounds, 0, fake->window.by_time || fake->base.live ? 1 : 4);
}

/* As the pipeline does, it reads on while the ready part is still to be delivered. */
static void read_all(struct fake_source *fake, uint64_t *seed)
{
    const struct fake_record *last = NULL;
    for (bool ended = false; !ended;) {
        ended = fake->window.intake.ended;
        window_advance(&fake->window);
        assert_holds_no_more_than_needed(fake);
        window_read(&fake->window, random_below(seed, 400));
        deliver_ready(fake, &last);
    }
}

static void every_record_comes_once_and_after_all_that_it_needs(void **state)
{
    for (uint64_t number = 0; number < SEEDS; number++) {
        AUTO(fake_deinit) struct fake_source fake;
        fake_init(&fake);
        fake.window.by_time = number & 1;
        fake.window.wants_others = number & 2;
        fake.base.live = number & 4;
        uint64_t seed = number, samples = 0;
        make_stream(&fake, &seed, number % 7);
        read_all(&fake, &seed);
        bool all = !fake.window.by_time || fake.window.wants_others;
        VEC_FOREACH (record, &fake.records) {
            assert_int_equal(record->deliveries, all || record->type == PERF_RECORD_SAMPLE);
            samples += record->type == PERF_RECORD_SAMPLE;
        }
        assert_null(fake.window.intake.error);
        assert_int_equal(fake.window.intake.samples, samples);
        window_advance(&fake.window);
        assert_int_equal(fake.released, fake.blocks.count);
        assert_int_equal(fake.window.intake.held_bytes, 0);
    }
}

static void a_window_that_is_left_early_releases_its_blocks(void **state)
{
    AUTO(fake_deinit) struct fake_source fake;
    fake_init(&fake);
    uint64_t seed = 1;
    make_stream(&fake, &seed, true);
    window_read(&fake.window, 1000);
    window_advance(&fake.window);
    window_read(&fake.window, 1000);
    assert_in_range(fake.given, 2, BLOCKS);
}

static void a_damaged_record_ends_the_stream_after_those_before_it(void **state)
{
    for (int by_time = 0; by_time < 2; by_time++) {
        AUTO(fake_deinit) struct fake_source fake;
        fake_init(&fake);
        fake.window.by_time = fake.window.wants_others = by_time;
        uint64_t seed = 1;
        make_stream(&fake, &seed, true);
        put(&fake, PERF_RECORD_SAMPLE, 0, 1000, NULL, 0);
        size_t whole = fake.records.count;
        put(&fake, PERF_RECORD_MMAP2, 0, 1001, NULL, 0);
        put(&fake, PERF_RECORD_SAMPLE, 0, 1002, NULL, 0);
        begin_block(&fake, 1);
        put(&fake, PERF_RECORD_SAMPLE, 0, 1003, NULL, 0);
        read_all(&fake, &seed);
        assert_non_null(fake.window.intake.error);
        for (size_t i = 0; i < fake.records.count; i++)
            assert_int_equal(fake.records.items[i].deliveries, i < whole);
    }
}

static void losses_are_counted_by_kind(void **state)
{
    AUTO(fake_deinit) struct fake_source fake;
    fake_init(&fake);
    begin_block(&fake, 0);
    for (uint64_t time = 1; time <= 2; time++) {
        put(&fake, PERF_RECORD_LOST, 0, time, WORDS(0, 3));
        put(&fake, PERF_RECORD_LOST, loss_kind_misc(LOSS_TRACKING), time, WORDS(0, 20));
        put(&fake, PERF_RECORD_LOST_SAMPLES, 0, time, WORDS(100));
        put(&fake, PERF_RECORD_THROTTLE, 0, time, WORDS(time, 0, 0));
    }
    window_read(&fake.window, SIZE_MAX);
    assert_int_equal(fake.window.intake.lost_records, 6);
    assert_int_equal(fake.window.intake.loss_counts.counts[LOSS_TRACKING], 40);
    assert_int_equal(fake.window.intake.lost_samples, 200);
    assert_int_equal(fake.window.intake.throttles, 2);
}

static void a_deferred_call_chain_is_there_when_its_sample_is_ready(void **state)
{
    AUTO(fake_deinit) struct fake_source fake;
    fake_init(&fake);
    fake.base.live = true;
    begin_block(&fake, 1);
    put(&fake, PERF_RECORD_SAMPLE, 0, 1, NULL, 0);
    begin_block(&fake, 1);
    begin_block(&fake, 1);
    put(&fake, RECORD_CALLCHAIN_DEFERRED, 0, 2, WORDS(42, 2, 0x10, 0x20));
    while (!fake.window.ready_blocks) {
        window_read(&fake.window, 1);
        window_advance(&fake.window);
    }
    size_t count = 0;
    const record_word *chain = history_deferred(fake.window.history, 42, &count);
    assert_int_equal(count, 2);
    assert_int_equal(chain ? chain[1] : 0, 0x20);
    for (int i = 0; i < 2; i++) {
        window_read(&fake.window, 1);
        window_advance(&fake.window);
    }
    assert_int_equal(fake.released, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_record_comes_once_and_after_all_that_it_needs),
        cmocka_unit_test(a_window_that_is_left_early_releases_its_blocks),
        cmocka_unit_test(a_damaged_record_ends_the_stream_after_those_before_it),
        cmocka_unit_test(losses_are_counted_by_kind),
        cmocka_unit_test(a_deferred_call_chain_is_there_when_its_sample_is_ready),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
