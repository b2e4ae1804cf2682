#include "binary/elf/build_id.h"

#include <elf.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, (size_t)BUILD_ID_MAX)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_equals(const struct build_id *a, const struct build_id *b)
{
    return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    static const char digits[] = "0123456789abcdef";
    struct build_id_text result = {0};
    for (size_t i = 0; i < id->size; i++) {
        result.text[2 * i] = digits[id->bytes[i] >> 4];
        result.text[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    return result;
}

bool build_id_parse(const char *text, struct build_id *id)
{
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (!length || text[length] || length % 2 || length / 2 > BUILD_ID_MAX)
        return false;
    *id = (struct build_id){.size = (uint8_t)(length / 2)};
    for (size_t i = 0; i < id->size; i++)
        id->bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return true;
}

struct build_id build_id_in_notes(struct cursor notes)
{
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const void *name = cursor_bytes(&notes, ALIGN_UP(name_size, 4));
        const void *bytes = cursor_bytes(&notes, size);
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            return build_id_from(bytes, size);
        cursor_bytes(&notes, ALIGN_UP(size, 4) - size);
    }
    return (struct build_id){0};
}

struct build_id build_id_of_contents(const void *bytes, size_t size)
{
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, size));
    return build_id_from(hash.digest, CONTENT_ID_SIZE);
}
