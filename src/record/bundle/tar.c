#include "record/bundle/tar.h"

#include <stdio.h>

enum {
    BLOCK = 512,
    CHUNK = 256 * BLOCK
};

struct tar_header {
    char name[TAR_NAME_SIZE], mode[8], uid[8], gid[8];
    uint8_t size[12];
    char time[12], checksum[8], type, link[100], magic[8], rest[247];
};
_Static_assert(sizeof(struct tar_header) == BLOCK, "a header is one block");

static unsigned checksum_of(struct tar_header header)
{
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    return sum;
}

void tar_writer_init(struct tar_writer *writer, struct out *out)
{
    *writer = (struct tar_writer){out, ZSTD_createCCtx()};
    BUG_UNLESS(writer->packer);
    ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_checksumFlag, 1);
}

void tar_writer_deinit(struct tar_writer *writer)
{
    ZSTD_freeCCtx(writer->packer);
}

static void pack(struct tar_writer *writer, const void *bytes, size_t size, ZSTD_EndDirective mode)
{
    ZSTD_inBuffer in = {.src = bytes, .size = size};
    for (size_t unflushed = 1; mode == ZSTD_e_end ? unflushed : in.pos < in.size;) {
        ZSTD_outBuffer packed = {.dst = out_reserve(writer->out, CHUNK), .size = CHUNK};
        unflushed = ZSTD_compressStream2(writer->packer, &packed, &in, mode);
        BUG_UNLESS(!ZSTD_isError(unflushed));
        writer->out->length += packed.pos;
    }
}

static const char zeros[2 * BLOCK];

void tar_add(struct tar_writer *writer, const char *name, const void *bytes, size_t size)
{
    struct tar_header header = {.mode = "0000600",
                                .uid = "0000000",
                                .gid = "0000000",
                                .time = "00000000000",
                                .type = '0',
                                .magic = "ustar  "};
    memcpy(header.name, name, strnlen(name, sizeof header.name - 1));
    bool binary = size >> 33; /* too large for eleven octal digits */
    for (size_t i = sizeof header.size - !binary, rest = size; i--; rest >>= binary ? 8 : 3)
        header.size[i] = binary ? (uint8_t)rest : '0' + rest % 8;
    header.size[0] |= binary ? 0x80 : 0;
    (void)snprintf(header.checksum, sizeof header.checksum, "%06o", checksum_of(header) & 0777777);
    pack(writer, &header, sizeof header, ZSTD_e_continue);
    pack(writer, bytes, size, ZSTD_e_continue);
    pack(writer, zeros, -size % BLOCK, ZSTD_e_continue);
}

void tar_finish(struct tar_writer *writer)
{
    pack(writer, zeros, sizeof zeros, ZSTD_e_end);
}

struct error *tar_reader_init(struct tar_reader *reader, const char *path)
{
    *reader = (struct tar_reader){.path = path, .unpacker = ZSTD_createDCtx()};
    BUG_UNLESS(reader->unpacker);
    TRY(mapped_file_init(&reader->file, path));
    reader->in = (ZSTD_inBuffer){.src = reader->file.data, .size = reader->file.size};
    return NULL;
}

void tar_reader_deinit(struct tar_reader *reader)
{
    ZSTD_freeDCtx(reader->unpacker);
    mapped_file_deinit(&reader->file);
}

static struct error *damaged(const struct tar_reader *reader, const char *cause)
{
    return error_new("%s: offset 0x%zx: not a whole bundle from `sonde archive`: %s", reader->path,
                     reader->in.pos, cause);
}

static struct error *unpack(struct tar_reader *reader, void *bytes, size_t size)
{
    for (ZSTD_outBuffer plain = {.dst = bytes, .size = size}; plain.pos < size;) {
        size_t before = plain.pos + reader->in.pos;
        size_t outcome = ZSTD_decompressStream(reader->unpacker, &plain, &reader->in);
        if (ZSTD_isError(outcome))
            return damaged(reader, ZSTD_getErrorName(outcome));
        if (plain.pos + reader->in.pos == before)
            return damaged(reader, "it ends too soon");
    }
    return NULL;
}

/* The stream's checksum comes after the padding. */
static struct error *drain(struct tar_reader *reader)
{
    char padding[BLOCK];
    for (size_t outcome = 1; outcome;) {
        ZSTD_outBuffer plain = {.dst = padding, .size = sizeof padding};
        outcome = ZSTD_decompressStream(reader->unpacker, &plain, &reader->in);
        if (ZSTD_isError(outcome))
            return damaged(reader, ZSTD_getErrorName(outcome));
        if (outcome && !plain.pos && reader->in.pos == reader->in.size)
            return damaged(reader, "it ends too soon");
    }
    return NULL;
}

struct error *tar_next(struct tar_reader *reader, bool *end)
{
    struct tar_header header = {0};
    TRY(unpack(reader, &header, sizeof header));
    *end = !*header.name;
    if (*end)
        return drain(reader);
    unsigned checksum = checksum_of(header);
    header.checksum[sizeof header.checksum - 1] = 0;
    if (strtoul(header.checksum, NULL, 8) != checksum)
        return damaged(reader, "a header's checksum is wrong");
    bool binary = header.size[0] & 0x80;
    reader->size = 0;
    for (size_t i = binary; i < sizeof header.size - !binary; i++)
        reader->size =
            binary ? reader->size << 8 | header.size[i] : reader->size << 3 | (header.size[i] & 7);
    memcpy(reader->name, header.type == '0' ? header.name : zeros, sizeof header.name);
    return NULL;
}

struct error *tar_copy(struct tar_reader *reader, int fd)
{
    AUTO_FREE void *chunk = xmalloc(CHUNK);
    for (uint64_t left = reader->size, size; left; left -= size) {
        size = MIN(left, (uint64_t)CHUNK);
        TRY(unpack(reader, chunk, ALIGN_UP(size, BLOCK)));
        int code = fd < 0 ? 0 : write_all(fd, chunk, size);
        if (code)
            return error_errno(code, "cannot write %s", reader->name);
    }
    return NULL;
}
