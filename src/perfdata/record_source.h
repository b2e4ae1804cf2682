/* A stream of records, in blocks: from a file, a pipe or live rings. */
#pragma once

#include "base/sort.h"
#include "perfdata/recording.h"

enum {
    RECORD_BLOCK_SIZE = 512 << 10 /* what a source aims for: one worker's unit of work */
};

/* How much to read between two meetings of the workers. */
static inline size_t record_batch_bytes(unsigned workers)
{
    enum {
        FEWEST_BLOCKS = 12,
        BLOCKS_PER_WORKER = 4
    };
    return MAX(FEWEST_BLOCKS, (size_t)workers * BLOCKS_PER_WORKER) * RECORD_BLOCK_SIZE;
}

/* Where the records from `at` on are stored, if that does not follow from those before. */
struct record_place {
    uint64_t at;
    bool compressed; /* then they all have the offset of the record that holds them */
    uint64_t file_offset;
};

typedef VEC(struct keyed) timed_vec;

/* What whoever orders a block's samples has noted of them. The lists have times and offsets. */
struct sample_times {
    bool are_known;
    uint64_t first, last;
    timed_vec all;
    timed_vec turns; /* of each run of one thread's samples, the first */
};

/* Whole records, back to back, in our byte order, each with a size that was checked against the
 * block's. Compressed records are expanded, and payloads that follow a record (AUX data, tracing
 * data) are left out. Records may be misaligned in old and foreign files. */
struct record_block {
    const uint8_t *data;
    size_t size;
    const char *file;     /* NULL if it is live */
    uint64_t file_offset; /* of the first record */
    VEC(struct record_place) places;
    u32_vec others;         /* the offsets of the records that are not samples, in order */
    u32_vec records;        /* the offsets of all, if the source has them at hand */
    bool has_kernel_sample; /* a live source need not say */
    uint32_t sample_count;
    struct sample_times times;
    /* How many rounds end in or with it. A record is never older than one that came two ends of
     * rounds before it. A source without that promise gives 0 and is ordered as a whole. */
    uint32_t rounds;
    void *owned; /* the source's to release */
};

/* Where the record at `offset` is stored. */
uint64_t record_file_offset(const struct record_block *block, size_t offset);

static inline bool record_is_kernel_sample(struct perf_event_header header)
{
    return (header.type == PERF_RECORD_SAMPLE) &
           ((header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
}

/* The offset of the next record. A walk comes to an end even if the file is being overwritten. */
static inline size_t record_after(const struct record_block *block, size_t offset)
{
    return offset + MAX(record_header(block->data + offset).size, sizeof(struct perf_event_header));
}

/* For a walk that has come to record number `index`, and reads only the first fields of each. */
static inline void record_prefetch(const struct record_block *block, size_t index)
{
    enum {
        RECORDS_AHEAD = 16
    };
    if (index + RECORDS_AHEAD < block->records.count) {
        const uint8_t *record = block->data + block->records.items[index + RECORDS_AHEAD];
        prefetch(record);
        prefetch(record + CACHE_LINE - 1);
    }
}

/* For a walk over `size` bytes of records that has come to `offset`; `swept` starts at 0. Each
 * header's address depends on the one before, so the walk would wait for memory at every record.
 * Reading the lines ahead in one sweep is five times faster. */
static inline void records_look_ahead(const uint8_t *data, size_t offset, size_t size,
                                      size_t *swept)
{
    enum {
        LARGE_RECORD = 4096, /* a stack dump; those are mostly of one size */
        SWEEP_SIZE = 16 << 10
    };
    size_t record_size = record_header(data + offset).size;
    if (record_size >= LARGE_RECORD)
        prefetch(data + MIN(offset + 4 * record_size, size));
    else if (offset >= *swept)
        for (*swept = offset; *swept < MIN(offset + SWEEP_SIZE, size); *swept += CACHE_LINE)
            (void)((const volatile uint8_t *)data)[*swept];
}

struct record_source {
    /* Complete before the first call to `next`, and unchanged after it. */
    struct recording *recording;
    /* Fills a zeroed block, or sets `end`. A live source waits for a short while at most, and may
     * give an empty block that only ends a round. One thread calls at a time, not always the same
     * one, and perhaps while others read earlier blocks. */
    struct error *(*next)(struct record_source *source, struct record_block *block, bool *end);
    /* These may be NULL. `plan` says into how many tasks the work of reading about `bytes` more can
     * be split. `prepare` must then be called for each, side by side if wanted, before `next`.
     * It returns NULL, or a block that `next` will probably give, whose `times` may be filled. */
    size_t (*plan)(struct record_source *source, size_t bytes);
    struct record_block *(*prepare)(struct record_source *source, size_t task);
    /* Frees a block, its lists included. Never called during `next`. */
    void (*release)(struct record_source *source, struct record_block *block);
    /* Someone is waiting: handle blocks as they settle, not in large batches. */
    bool live;
    uint64_t size; /* about how many bytes of records there are, for progress; 0 if unknown */
};
