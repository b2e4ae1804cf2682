/* Streams whose records are full of what looks like records, read with guesses and without. */
#include "base/out.h"
#include "perfdata/stream.h"
#include "unit.h"

enum {
    SEEDS = 40,
    DATA_SIZE = 3 * RECORD_BLOCK_SIZE
};

struct stream_reading {
    struct out records;
    uint64_t guessed_blocks;
    struct stream_totals totals;
    struct error *error;
};

static void reading_deinit(struct stream_reading *reading)
{
    out_deinit(&reading->records);
    error_free(reading->error);
}

static uint64_t header_word(uint32_t type, uint16_t misc, uint64_t size)
{
    uint64_t word;
    memcpy(&word, &(struct perf_event_header){.type = type, .misc = misc, .size = (uint16_t)size},
           sizeof word);
    return word;
}

static void put_record(struct out *data, uint64_t *seed, uint32_t type, size_t size, bool decoys)
{
    uint64_t word = header_word(type, random_below(seed, 9000) ? 2 : PERF_RECORD_MISC_KERNEL, size);
    size_t payload = type == RECORD_AUXTRACE ? 8 * random_below(seed, 9000) : 0;
    out_bytes(data, &word, sizeof word);
    for (size_t at = sizeof word; at < size + payload; at += sizeof word) {
        word = decoys ? header_word(PERF_RECORD_SAMPLE, 1, 8 + 8 * random_below(seed, 4)) : at;
        word = type == RECORD_AUXTRACE && at == sizeof word ? payload : word;
        out_bytes(data, &word, MIN(sizeof word, size + payload - at));
    }
}

/* By its number: the sizes of records, decoys, odd records and sizes, and damage. */
static void make_data(struct out *data, uint64_t number)
{
    static const uint32_t others[] = {PERF_RECORD_COMM, RECORD_FINISHED_ROUND, RECORD_AUXTRACE,
                                      RECORD_FINISHED_INIT, 40};
    static const size_t most_words[] = {1, 8, 100, 8190};
    uint64_t seed = number;
    bool decoys = number % 5 > 1, odd = number % 5 > 2;
    size_t damage_at = number % 7 == 6 ? random_below(&seed, DATA_SIZE) : SIZE_MAX;
    while (data->length < DATA_SIZE) {
        uint32_t type = PERF_RECORD_SAMPLE;
        size_t size = 8 + 8 * random_below(&seed, most_words[number % 4]);
        if (random_below(&seed, 3000000) < 10 * size) {
            type = others[random_below(&seed, odd ? COUNT_OF(others) : 2)];
            size = 16 + (odd ? random_below(&seed, 8) : 0);
        }
        if (data->length > damage_at)
            size = random_below(&seed, 8);
        put_record(data, &seed, type, size, decoys);
    }
    data->length -= number % 3 == 2 ? 1 + random_below(&seed, 7) : 0;
}

static void check_block(const struct record_block *block, struct stream_reading *reading)
{
    size_t index = 0, other = 0, rounds = 0;
    bool kernel = false;
    for (size_t at = 0; at < block->size; at = record_after(block, at), index++) {
        struct perf_event_header header = record_header(block->data + at);
        if (block->records.count)
            assert_int_equal(block->records.items[index], at);
        if (header.type != PERF_RECORD_SAMPLE)
            assert_int_equal(block->others.items[other++], at);
        rounds += header.type == RECORD_FINISHED_ROUND;
        kernel |= record_is_kernel_sample(header);
    }
    assert_int_equal(block->others.count, other);
    assert_int_equal(block->sample_count, index - other);
    assert_int_equal(block->rounds, rounds);
    assert_true(!block->records.count ||
                (block->records.count == index && block->has_kernel_sample == kernel));
    reading->guessed_blocks += block->records.count > 0;
    out_bytes(&reading->records, block->data, block->size);
}

static struct stream_reading read_data(const struct out *data, bool guesses, size_t usual_size)
{
    /* A copy of just this size, so that a sanitizer sees a read past its end. */
    AUTO_FREE uint8_t *bytes = xmemdup(data->data, data->length);
    AUTO(stream_deinit) struct record_stream stream;
    stream_init(&stream,
                &(struct stream_input){
                    .name = "data", .mapping = bytes, .seekable = true, .end = data->length},
                NULL);
    struct stream_reading reading = {0};
    for (bool end = false; !end;) {
        stream.usual_size = usual_size;
        if (guesses && stream.surveys_passed + 1 >= stream.surveys.count)
            for (size_t left = stream_plan(&stream, (size_t)2 * RECORD_BLOCK_SIZE); left--;)
                survey_run(&stream.surveys.items[left]);
        AUTO(stream_free_block) struct record_block block = {0};
        reading.error = stream_next(&stream, &block, &end);
        if (!end)
            check_block(&block, &reading);
    }
    reading.totals = stream.totals;
    return reading;
}

static void guesses_change_nothing_that_is_read(void **state)
{
    for (uint64_t number = 0; number < SEEDS; number++) {
        AUTO(out_deinit) struct out data = {0};
        make_data(&data, number);
        AUTO(reading_deinit) struct stream_reading walked = read_data(&data, false, 0);
        AUTO(reading_deinit)
        struct stream_reading guessed = read_data(&data, true, (size_t)8 << number % 13);
        assert_int_equal(guessed.records.length, walked.records.length);
        assert_true(!memcmp(guessed.records.data, walked.records.data, walked.records.length));
        assert_int_equal(guessed.totals.offset, walked.totals.offset);
        assert_int_equal(guessed.totals.unknown_records, walked.totals.unknown_records);
        assert_int_equal(guessed.totals.aux_bytes, walked.totals.aux_bytes);
        assert_string_equal(guessed.error ? guessed.error->message : "",
                            walked.error ? walked.error->message : "");
        if (number % 5 < 2 && !walked.error)
            assert_true(guessed.guessed_blocks >= DATA_SIZE / RECORD_BLOCK_SIZE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(guesses_change_nothing_that_is_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
