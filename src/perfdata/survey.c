/* Each header's address depends on the one before, so one walk waits for memory at every record.
 * So the stretch is cut again, into lanes that are guessed and checked in the same way and walked
 * in step. Their waits overlap, and only the headers are read. */
#include "perfdata/survey.h"

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    MOST_LANES = 16,
    FEWEST_RECORDS_IN_LANE = 32, /* to be worth a guess, which reads half of a record */
    IS_OTHER = 1 << 30,
};

/* Places are offsets from the start of the stretch. */
struct survey_lane {
    uint32_t first, at, limit, count;
    bool stopped, has_kernel_sample;
};

struct survey_walk {
    const uint8_t *data;
    size_t available, lane_count;
    struct survey_lane lanes[MOST_LANES];
    /* The lanes' records alternate, so that only the start of this is touched. */
    uint32_t found[RECORD_BLOCK_SIZE / HEADER_SIZE];
};

static bool could_be_record(const struct survey_walk *walk, size_t at)
{
    if (walk->available - at < HEADER_SIZE)
        return false;
    struct perf_event_header header = record_header(walk->data + at);
    return header.size % 4 == 0 && record_is_plain(header, walk->available - at);
}

static void begin_lane(struct survey_lane *lane, uint32_t first)
{
    *lane = (struct survey_lane){.first = first, .at = first, .limit = lane->limit};
}

/* False if the lane had ended. */
static inline bool step(struct survey_walk *walk, size_t index)
{
    struct survey_lane *lane = &walk->lanes[index];
    if (lane->at >= lane->limit || lane->stopped)
        return false;
    size_t available = walk->available - lane->at;
    struct perf_event_header header = {0};
    if (LIKELY(available >= HEADER_SIZE))
        header = record_header(walk->data + lane->at);
    if (UNLIKELY(!record_is_plain(header, available))) {
        lane->stopped = true;
        return false;
    }
    walk->found[lane->count++ * walk->lane_count + index] =
        lane->at | (header.type == PERF_RECORD_SAMPLE ? 0 : IS_OTHER);
    lane->has_kernel_sample |= record_is_kernel_sample(header);
    lane->at += header.size;
    prefetch(walk->data + lane->at);
    return true;
}

static void walk_lanes(struct survey_walk *walk, size_t size)
{
    size_t lane_size = RECORD_BLOCK_SIZE / walk->lane_count;
    for (size_t i = 0; i < walk->lane_count; i++)
        prefetch(walk->data + MIN(i * lane_size, size));
    for (size_t i = 0; i < walk->lane_count; i++) {
        size_t first = MIN(i * lane_size, size), limit = MIN(first + lane_size, size);
        while (first < limit && !could_be_record(walk, first))
            first += HEADER_SIZE;
        walk->lanes[i].limit = (uint32_t)limit;
        begin_lane(&walk->lanes[i], (uint32_t)MIN(first, limit));
    }
    for (bool any = true; any;) {
        any = false;
        for (size_t i = 0; i < walk->lane_count; i++)
            any |= step(walk, i);
    }
}

static void append_lane(const struct survey_walk *walk, size_t index, struct record_block *block)
{
    const struct survey_lane *lane = &walk->lanes[index];
    uint32_t first = (uint32_t)(block->data - walk->data);
    VEC_RESERVE(&block->records, block->records.count + lane->count);
    for (size_t i = 0; i < lane->count; i++) {
        uint32_t found = walk->found[i * walk->lane_count + index];
        uint32_t offset = (found & ~(uint32_t)IS_OTHER) - first;
        block->records.items[block->records.count++] = offset;
        if (UNLIKELY(found & IS_OTHER)) {
            VEC_PUSH(&block->others, offset);
            block->rounds += record_header(block->data + offset).type == RECORD_FINISHED_ROUND;
        }
    }
    block->size = lane->at - first;
    block->sample_count = (uint32_t)(block->records.count - block->others.count);
    block->has_kernel_sample |= lane->has_kernel_sample;
}

void survey_run(struct record_survey *survey)
{
    struct survey_walk walk; /* too large to zero */
    walk.data = survey->start;
    walk.available = (size_t)(survey->data_end - survey->start);
    walk.lane_count = MOST_LANES;
    while (walk.lane_count > 1 &&
           RECORD_BLOCK_SIZE / walk.lane_count < FEWEST_RECORDS_IN_LANE * survey->usual_size)
        walk.lane_count /= 2;
    walk_lanes(&walk, (size_t)(survey->end - survey->start));

    size_t index = 0, total = 0;
    for (size_t i = 0; i < walk.lane_count; i++)
        total += walk.lanes[i].count;
    while (index + 1 < walk.lane_count && !walk.lanes[index].count)
        index++;
    uint32_t at = walk.lanes[index].first;
    survey->block = (struct record_block){.data = walk.data + at};
    VEC_RESERVE(&survey->block.records, total);
    for (bool stopped = false; index < walk.lane_count && !stopped; index++) {
        struct survey_lane *lane = &walk.lanes[index];
        if (lane->first != at)
            begin_lane(lane, at);
        while (step(&walk, index))
            continue;
        append_lane(&walk, index, &survey->block);
        at = lane->at;
        stopped = lane->stopped;
    }
}
