#include "base/cursor.h"

#include <inttypes.h>

static uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
    return read_leb128(cursor, false);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)read_leb128(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    const char *text =
        cursor_bytes(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)) + 1);
    return text ? text : "";
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    uint64_t origin = cursor_offset(cursor);
    const void *bytes = cursor_bytes(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0, cursor->file, origin);
    part.swap = cursor->swap;
    part.overrun = cursor->overrun;
    return part;
}

struct cursor cursor_slice(const struct cursor *cursor, uint64_t offset, uint64_t size)
{
    struct cursor whole = *cursor;
    whole.at = whole.start;
    cursor_bytes(&whole, offset);
    struct cursor part = cursor_take(&whole, size);
    part.origin = cursor->origin + offset;
    return part;
}

struct error *cursor_error(const struct cursor *cursor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    return error_new("%s: offset %#" PRIx64 ": %s", cursor->file, cursor_offset(cursor), message);
}

struct error *cursor_check(const struct cursor *cursor, const char *what)
{
    return cursor->overrun ? cursor_error(cursor, "%s is cut short or damaged", what) : NULL;
}
