#include "binary/elf/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    BEST_RATIO = 1032, /* deflate's; more than debug information reaches with any method */
    MOST_FILE_BYTES = 1 << 30
};

DEFINE_AUTO(struct libdeflate_decompressor, libdeflate_free_decompressor)

void *decompress_exactly(enum compression_format kind, const void *data, size_t data_size,
                         uint64_t size)
{
    if (!size || size > MOST_DECOMPRESSED_BYTES || size / BEST_RATIO > data_size)
        return NULL;
    AUTO_FREE void *result = malloc(size); /* the size comes from the input */
    if (!result)
        return NULL;
    if (kind == COMPRESSION_ZSTD)
        return ZSTD_decompress(result, size, data, data_size) == size ? STEAL(result) : NULL;
    AUTO_PTR(libdeflate_free_decompressor)
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater || libdeflate_zlib_decompress(inflater, data, data_size, result, size, NULL))
        return NULL;
    return STEAL(result);
}

enum inflate_result {
    DONE,
    NEEDS_ROOM,
    BAD
};

static enum inflate_result attempt_file(const uint8_t *data, size_t data_size, uint8_t *result,
                                        size_t room, size_t *size)
{
    *size = 0;
    if (data[0] == 0xfd) {
        uint64_t memory_limit = MOST_FILE_BYTES;
        size_t read = 0;
        lzma_ret outcome = lzma_stream_buffer_decode(&memory_limit, 0, NULL, data, &read, data_size,
                                                     result, size, room);
        if (outcome == LZMA_BUF_ERROR)
            return NEEDS_ROOM;
        return outcome == LZMA_OK ? DONE : BAD;
    }
    if (data[0] == 0x28) {
        *size = ZSTD_decompress(result, room, data, data_size);
        if (ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall)
            return NEEDS_ROOM;
        return ZSTD_isError(*size) ? BAD : DONE;
    }
    AUTO_PTR(libdeflate_free_decompressor)
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return BAD;
    enum libdeflate_result outcome =
        libdeflate_gzip_decompress(inflater, data, data_size, result, room, size);
    if (outcome == LIBDEFLATE_INSUFFICIENT_SPACE)
        return NEEDS_ROOM;
    return outcome == LIBDEFLATE_SUCCESS ? DONE : BAD;
}

void *decompress_file(const void *data, size_t data_size, size_t *size)
{
    if (!data_size)
        return NULL;
    for (size_t room = data_size * 16;; room *= 4) {
        room = MIN(room, (size_t)MOST_FILE_BYTES);
        AUTO_FREE uint8_t *result = malloc(room);
        enum inflate_result outcome =
            result ? attempt_file(data, data_size, result, room, size) : BAD;
        if (outcome == DONE)
            return STEAL(result);
        if (outcome == BAD || room == MOST_FILE_BYTES)
            return NULL;
    }
}
