/* Compressed sections and files. Results are the caller's to free, and NULL if the data is bad. */
#pragma once

#include "base/memory.h"

#define MOST_DECOMPRESSED_BYTES (UINT64_C(16) << 30)

enum compression_format {
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD
};

/* Data that must come to exactly `size` bytes. */
MUST_USE void *decompress_exactly(enum compression_format kind, const void *data, size_t data_size,
                                  uint64_t size);
/* An xz, zstd or gzip file, told by its first bytes, of at most 1 GB. */
MUST_USE void *decompress_file(const void *data, size_t data_size, size_t *size);
