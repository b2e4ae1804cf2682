/* Cuts one file's or pipe's bytes into blocks of records. Plain records in a mapped file are used
 * where they lie. All else is copied through buffers of a fixed size. */
#pragma once

#include "perfdata/survey.h"

struct stream_input {
    const char *name;
    int fd;
    const uint8_t *mapping; /* of the whole file, or NULL */
    bool seekable;
    uint64_t start, end; /* the records' place; `end` is UINT64_MAX in a pipe */
    bool open_ended;     /* the last record may be incomplete */
    bool unfinished;     /* anything may follow the last record */
    bool swap;
};

/* What a stream met that is in no block. */
struct stream_totals {
    uint64_t compressed[2]; /* COMPRESSED and COMPRESSED2 records */
    uint64_t aux_bytes;
    uint64_t unknown_records;
    uint32_t unknown_type; /* of the last */
    bool cut;              /* the bytes ended inside a record */
    uint64_t offset;       /* after the last whole record */
};

struct stream_window {
    const uint8_t *at, *end;
    uint8_t *buffer;
};

struct record_stream {
    struct stream_input input;
    const struct recording *recording; /* for swapping samples */
    /* If set, gets the body of each of perf's own records, or for tracing data what follows it. */
    struct error *(*describe)(void *context, struct perf_event_header header, struct cursor body);
    void *context;
    bool skip_compressed;
    bool waited; /* the last block ended because the writer had no more for now */
    struct stream_totals totals;

    struct stream_window stored, expanded;
    uint64_t offset; /* of `stored.at` */
    bool drained, ended;
    VEC(struct record_survey) surveys; /* of the stretches that follow */
    size_t surveys_passed;
    size_t usual_size; /* of the records in the last block */
    struct ZSTD_DCtx_s *zstd;
    const uint8_t *packed, *packed_end; /* what is left of the current compressed record */
    uint64_t packed_offset;             /* and where that is stored */
    bool zstd_has_more;
    struct error *failure; /* for the next call, after the records that came before it */
};

void stream_init(struct record_stream *stream, const struct stream_input *input,
                 const struct recording *recording);
void stream_deinit(struct record_stream *stream);

/* Returns how many of `surveys` are to be run before the next block is taken. */
size_t stream_plan(struct record_stream *stream, size_t bytes);
/* As a record_source's `next`. */
MUST_USE struct error *stream_next(struct record_stream *stream, struct record_block *block,
                                   bool *end);
void stream_free_block(struct record_block *block);
