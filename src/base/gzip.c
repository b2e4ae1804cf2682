#include "base/gzip.h"

#include <libdeflate.h>

void gzip_move(struct out *out, struct out *from)
{
    enum {
        FASTEST = 1
    };
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST);
    BUG_UNLESS(compressor);
    size_t room = libdeflate_gzip_compress_bound(compressor, from->length);
    char *to = out_reserve(out, room);
    out->length += libdeflate_gzip_compress(compressor, out_peek(from), from->length, to, room);
    libdeflate_free_compressor(compressor);
    from->length = 0;
}
