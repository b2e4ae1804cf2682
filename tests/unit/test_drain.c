/* Rings in plain memory, which the test fills as the kernel would. What leaves them must be what
 * went in, sorted by time. */
#include "capture/ring/drain.h"
#include "capture/ring/ring_record.h"
#include "unit.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RINGS = 3, /* the first is for tracking */
    RING_SIZE = 4096,
    PLAIN_ID = 11,
    DUMP_ID = 12,
    TRACKING_ID = 13,
    DUMP_WORDS = 12,
    MOST_WORDS = 32,
    NO_TASK = INT32_MAX
};

#define TASK ((uint64_t)NO_TASK << 32 | NO_TASK)

struct fake_record {
    uint64_t time;
    size_t ring, count;
    uint64_t words[MOST_WORDS]; /* with the header */
};

struct fake_kernel {
    struct rings rings;
    struct counters counters;
    struct recording recording;
    struct backlog backlog;
    struct drain drain;
    VEC(struct fake_record) expected; /* by time, then by ring, then as written */
    struct out taken;
    uint64_t seed, now;
};

static void kernel_init(struct fake_kernel *kernel, uint64_t seed)
{
    *kernel = (struct fake_kernel){.rings.sample_size = RING_SIZE,
                                   .drain = {.rings = &kernel->rings,
                                             .counters = &kernel->counters,
                                             .recording = &kernel->recording,
                                             .backlog = &kernel->backlog,
                                             .clock = CLOCK_MONOTONIC},
                                   .seed = seed,
                                   .now = 10};
    backlog_init(&kernel->backlog);
    for (int i = 0; i < RINGS; i++) {
        struct ring ring = {.cpu = i, .tracking = i == 0, .size = RING_SIZE};
        ring.data = xcalloc(RING_SIZE, 1);
        ring.control = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(ring.control, MAP_FAILED);
        ring.control->data_head = ring.control->data_tail =
            8 * random_below(&kernel->seed, 1UL << 44);
        VEC_PUSH(&kernel->rings.all, ring);
    }
    for (uint64_t id = PLAIN_ID; id <= TRACKING_ID; id++) {
        struct counter_set set = {.attr.sample_type = RING_SAMPLE_TYPE, .first_id = id};
        set.tracking = id == TRACKING_ID;
        if (id == DUMP_ID) {
            set.attr.sample_type |=
                PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT;
            set.attr.sample_regs_user = 1;
        }
        VEC_PUSH(&kernel->counters.sets, set);
        *map_at(&kernel->drain.set_by_id, id) = kernel->counters.sets.count;
        VEC_PUSH(&kernel->drain.programs.paths, NULL);
    }
}

static void kernel_deinit(struct fake_kernel *kernel)
{
    drain_deinit(&kernel->drain);
    backlog_deinit(&kernel->backlog);
    VEC_FOREACH (ring, &kernel->rings.all) {
        munmap(ring->control, (size_t)getpagesize());
        free((void *)ring->data);
    }
    VEC_FREE(&kernel->rings.all);
    VEC_FREE(&kernel->counters.sets);
    VEC_FREE(&kernel->expected);
    out_deinit(&kernel->taken);
}

#define ADD(record, ...)                                                                           \
    add_words(record, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static void add_words(struct fake_record *record, const uint64_t *words, size_t size)
{
    memcpy(record->words + record->count, words, size);
    record->count += size / 8;
    record->words[0] = (uint32_t)record->words[0] | (uint64_t)record->count * 8 << 48;
}

static struct fake_record sample_of(uint64_t id, size_t ring, uint64_t time, uint64_t ip)
{
    struct fake_record record = {.time = time, .ring = ring};
    ADD(&record, PERF_RECORD_SAMPLE, id, ip, TASK, time, ring);
    return record;
}

static struct fake_record other_of(uint32_t type, size_t ring, uint64_t time, uint64_t value)
{
    struct fake_record record = {.time = time, .ring = ring};
    ADD(&record, type, PLAIN_ID, value, TASK, time, ring, PLAIN_ID);
    return record;
}

static struct fake_record with_dump(struct fake_record sample, uint64_t words, uint64_t copied)
{
    ADD(&sample, PERF_SAMPLE_REGS_ABI_64, 0, words * 8);
    for (uint64_t i = 0; i < words; i++)
        ADD(&sample, sample.time * 100 + i);
    ADD(&sample, copied, 0xabcdef);
    return sample;
}

/* False if the ring is full. */
static bool write_record(struct fake_kernel *kernel, struct fake_record record)
{
    struct ring *ring = &kernel->rings.all.items[record.ring];
    uint64_t head = ring->control->data_head;
    if (head + record.count * 8 - ring->control->data_tail > RING_SIZE)
        return false;
    for (size_t i = 0; i < record.count; i++, head += 8)
        memcpy((uint8_t *)ring->data + head % RING_SIZE, &record.words[i], 8);
    ring->control->data_head = head;
    return true;
}

static void expect(struct fake_kernel *kernel, struct fake_record record)
{
    VEC_PUSH(&kernel->expected, record);
    for (struct fake_record *at = &VEC_LAST(&kernel->expected); at > kernel->expected.items; at--) {
        if (at[-1].time < record.time || (at[-1].time == record.time && at[-1].ring <= record.ring))
            break;
        at[0] = at[-1];
        at[-1] = record;
    }
}

/* Returns whether it wrote to the tracking ring. Of a dump, only the copied words are expected. */
static bool write_at_random(struct fake_kernel *kernel, uint64_t time)
{
    size_t ring = random_below(&kernel->seed, RINGS);
    uint64_t kind = random_below(&kernel->seed, 4), value = random_next(&kernel->seed);
    struct fake_record written = sample_of(PLAIN_ID, ring, time, value), kept = written;
    if (ring == 0 || kind == 0) {
        written = kept = other_of(ring ? PERF_RECORD_SWITCH : PERF_RECORD_COMM, ring, time, value);
    } else if (kind == 1) {
        uint64_t copied = random_below(&kernel->seed, DUMP_WORDS * 8 + 1);
        struct fake_record sample = sample_of(DUMP_ID, ring, time, value);
        written = with_dump(sample, DUMP_WORDS, copied);
        kept = with_dump(sample, copied ? (copied + 7) / 8 : 1, copied);
    }
    if (!write_record(kernel, written))
        return false;
    expect(kernel, kept);
    return ring == 0;
}

static void assert_indexed(const struct record_batch *batch)
{
    size_t samples = 0, others = 0;
    for (size_t at = 0; at < batch->bytes.length;
         at += record_header(batch->bytes.data + at).size) {
        if (record_header(batch->bytes.data + at).type == PERF_RECORD_SAMPLE)
            samples++;
        else
            assert_true(others < batch->others.count && batch->others.items[others++] == at);
    }
    assert_int_equal(batch->sample_count, samples);
    assert_int_equal(batch->others.count, others);
    assert_in_range(batch->bytes.length, 0, RECORD_BLOCK_SIZE + MOST_WORDS * 8);
}

/* Reads the backlog to its end. Returns the number of batches. */
static size_t take_batches(struct fake_kernel *kernel)
{
    drain_publish(&kernel->drain, (struct live_mark){.time = kernel->now});
    backlog_close(&kernel->backlog);
    size_t count = 0;
    for (struct record_batch *batch; (batch = backlog_pop(&kernel->backlog)); count++) {
        assert_indexed(batch);
        assert_int_equal(batch->mark.time, kernel->backlog.first ? 0 : kernel->now);
        out_bytes(&kernel->taken, batch->bytes.data, batch->bytes.length);
        backlog_recycle(&kernel->backlog, batch);
    }
    return count;
}

static void assert_took_expected(const struct fake_kernel *kernel)
{
    size_t at = 0;
    VEC_FOREACH (record, &kernel->expected) {
        assert_in_range(at + record->count * 8, 0, kernel->taken.length);
        assert_memory_equal(kernel->taken.data + at, record->words, record->count * 8);
        at += record->count * 8;
    }
    assert_int_equal(at, kernel->taken.length);
    VEC_FOREACH (ring, &kernel->rings.all)
        assert_int_equal(ring->control->data_tail, ring->control->data_head);
}

/* Times are often equal, and step back within a ring. */
static void passes_merge_the_rings_by_time(void **state)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        AUTO(kernel_deinit) struct fake_kernel kernel;
        kernel_init(&kernel, seed);
        for (int pass = 0; pass < 400; pass++, kernel.now += 10) {
            bool news = false;
            uint64_t most = pass % 2 ? 4 : 200;
            for (uint64_t left = random_below(&kernel.seed, most); left; left--) {
                kernel.now += random_below(&kernel.seed, 2);
                news |= write_at_random(&kernel, kernel.now - random_below(&kernel.seed, 3));
            }
            assert_int_equal(drain_pass(&kernel.drain), news);
        }
        assert_true(take_batches(&kernel) > 1);
        assert_took_expected(&kernel);
    }
}

/* The control pages of all rings but one are closed. So whenever a pass turns to another ring, this
 * handler gets its turn to write, as other CPUs would, and at the same points on every run. */
static struct fake_kernel *racing;

static void protect_rings(int protection)
{
    VEC_FOREACH (ring, &racing->rings.all)
        mprotect(ring->control, (size_t)getpagesize(), protection);
}

static void write_meanwhile(int signal, siginfo_t *fault, void *context)
{
    protect_rings(PROT_READ | PROT_WRITE);
    for (uint64_t left = random_below(&racing->seed, 4); left; left--)
        write_at_random(racing, ++racing->now);
    protect_rings(PROT_NONE);
    uintptr_t page = (uintptr_t)getpagesize();
    mprotect((void *)((uintptr_t)fault->si_addr / page * page), page, PROT_READ | PROT_WRITE);
}

static void no_record_overtakes_one_that_was_written_before_it(void **state)
{
    AUTO(kernel_deinit) struct fake_kernel kernel;
    kernel_init(&kernel, 1);
    VEC_RESERVE(&kernel.expected, 10000);
    racing = &kernel;
    struct sigaction handler = {.sa_sigaction = write_meanwhile, .sa_flags = SA_SIGINFO}, earlier;
    sigaction(SIGSEGV, &handler, &earlier);
    protect_rings(PROT_NONE);
    for (int pass = 0; pass < 100; pass++)
        drain_pass(&kernel.drain);
    protect_rings(PROT_READ | PROT_WRITE);
    sigaction(SIGSEGV, &earlier, NULL);
    drain_pass(&kernel.drain);
    take_batches(&kernel);
    assert_true(kernel.expected.count > 500);
    assert_took_expected(&kernel);
}

static void made_up_records_go_first_and_strangers_are_left_out(void **state)
{
    AUTO(kernel_deinit) struct fake_kernel kernel;
    kernel_init(&kernel, 1);
    struct fake_record made_up = other_of(PERF_RECORD_COMM, 0, 0, 0);
    write_at_random(&kernel, 5);
    write_record(&kernel, sample_of(99, 1, 6, 0));
    drain_pass(&kernel.drain);
    AUTO(out_deinit) struct out records = {0};
    out_bytes(&records, made_up.words, made_up.count * 8);
    expect(&kernel, made_up);
    drain_prepend(&kernel.drain, &records);
    take_batches(&kernel);
    assert_took_expected(&kernel);
}

/* The sum of the LOST records that were taken with these marks and this id. */
static uint64_t lost(const struct fake_kernel *kernel, uint16_t misc, uint64_t id)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < kernel->taken.length;) {
        struct perf_event_header header = record_header(kernel->taken.data + at);
        uint64_t body[2];
        memcpy(body, kernel->taken.data + at + sizeof header, sizeof body);
        if (header.type == PERF_RECORD_LOST && header.misc == misc && body[0] == id)
            sum += body[1];
        at += header.size;
    }
    return sum;
}

static void a_full_backlog_drops_samples_and_says_so(void **state)
{
    AUTO(kernel_deinit) struct fake_kernel kernel;
    kernel_init(&kernel, 1);
    kernel.backlog.size += BACKLOG_LIMIT + 1;
    for (uint64_t time = 1; time <= 5; time++)
        write_record(&kernel, sample_of(PLAIN_ID, 1, time, 0));
    write_record(&kernel, other_of(PERF_RECORD_COMM, 0, 3, 0));
    assert_true(drain_pass(&kernel.drain));
    kernel.backlog.size -= BACKLOG_LIMIT + 1;
    write_record(&kernel, sample_of(PLAIN_ID, 1, 9, 0));
    drain_pass(&kernel.drain);
    take_batches(&kernel);
    assert_int_equal(record_header(kernel.taken.data).type, PERF_RECORD_COMM);
    assert_int_equal(lost(&kernel, 0, PLAIN_ID), 5);
    assert_int_equal(kernel.drain.lost_in_backlog, 5);
    assert_int_equal(kernel.drain.samples, 1);
    assert_true(lost_intervals_overlap(&kernel.drain.lost_intervals, 4, 5));
    assert_false(lost_intervals_overlap(&kernel.drain.lost_intervals, 8, 10));
}

static void only_a_ring_that_filled_up_leaves_a_gap(void **state)
{
    AUTO(kernel_deinit) struct fake_kernel kernel;
    kernel_init(&kernel, 1);
    while (kernel.now < 30)
        write_record(&kernel, sample_of(PLAIN_ID, 1, kernel.now++, 0));
    drain_pass(&kernel.drain);
    assert_false(lost_intervals_overlap(&kernel.drain.lost_intervals, 0, UINT64_MAX));
    while (write_record(&kernel, sample_of(PLAIN_ID, 1, kernel.now + 1, 0)))
        kernel.now++;
    write_record(&kernel, sample_of(PLAIN_ID, 2, kernel.now + 50, 0));
    drain_pass(&kernel.drain);
    assert_false(lost_intervals_overlap(&kernel.drain.lost_intervals, 0, kernel.now));
    assert_true(lost_intervals_overlap(&kernel.drain.lost_intervals, kernel.now, kernel.now + 1));
}

/* A pipe stands in for the counter, which says at the end how much it lost. */
static int count_losses(struct counter_set *set, uint64_t count)
{
    const uint64_t words[] = {1000, set->first_id, count};
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], words, sizeof words), sizeof words);
    close(ends[1]);
    set->attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
    VEC_PUSH(&set->counters, (struct counter){.fd = ends[0], .thread = {-1, -1}});
    return ends[0];
}

static void each_loss_is_told_once(void **state)
{
    AUTO(kernel_deinit) struct fake_kernel kernel;
    kernel_init(&kernel, 1);
    write_record(&kernel, other_of(PERF_RECORD_LOST, 1, 1, 30));
    write_record(&kernel, other_of(PERF_RECORD_LOST, 0, 2, 4));
    write_record(&kernel, other_of(PERF_RECORD_LOST, 0, 3, 1));
    drain_pass(&kernel.drain);
    assert_int_equal(kernel.drain.loss_counts.counts[LOSS_TRACKING], 5);
    struct counter_set *sampled = kernel.counters.sets.items;
    struct counter_set *tracking = &VEC_LAST(&kernel.counters.sets);
    int fds[] = {count_losses(sampled, 42), count_losses(tracking, 7)};
    drain_finish(&kernel.drain);
    take_batches(&kernel);
    assert_int_equal(lost(&kernel, 0, PLAIN_ID), 42);
    assert_int_equal(kernel.drain.lost_in_rings, 42);
    assert_int_equal(lost(&kernel, loss_kind_misc(LOSS_TRACKING), TRACKING_ID), 7);
    close(fds[0]);
    close(fds[1]);
    VEC_FREE(&sampled->counters);
    VEC_FREE(&tracking->counters);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_merge_the_rings_by_time),
        cmocka_unit_test(no_record_overtakes_one_that_was_written_before_it),
        cmocka_unit_test(made_up_records_go_first_and_strangers_are_left_out),
        cmocka_unit_test(a_full_backlog_drops_samples_and_says_so),
        cmocka_unit_test(only_a_ring_that_filled_up_leaves_a_gap),
        cmocka_unit_test(each_loss_is_told_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
