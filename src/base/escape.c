/* Keeps untrusted text text, in each kind of output. The contracts are in out.h. */
#include "base/out.h"

#include <wchar.h>

enum {
    ESCAPE_WIDTH = 4 /* \xNN */
};

/* One character, or one byte that has to be escaped. */
struct glyph {
    size_t size;
    size_t width;
    bool printable;
};

static bool is_plain(char byte)
{
    return byte >= ' ' && byte < 0x7f;
}

static size_t plain_prefix(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && is_plain(text[length]))
        length++;
    return length;
}

/* main() sets LC_CTYPE to C.UTF-8, whatever the user's locale is. */
static struct glyph next_glyph(const char *text, size_t size)
{
    if (is_plain(*text))
        return (struct glyph){.size = 1, .width = 1, .printable = true};
    mbstate_t state = {0};
    wchar_t character = 0;
    size_t length = mbrtowc(&character, text, size, &state);
    int width = length >= 1 && length <= 4 ? wcwidth(character) : -1;
    return width < 0 ? (struct glyph){.size = 1, .width = ESCAPE_WIDTH, .printable = false}
                     : (struct glyph){.size = length, .width = (size_t)width, .printable = true};
}

static void put_glyph(struct out *out, const char *text, struct glyph glyph)
{
    if (glyph.printable)
        out_bytes(out, text, glyph.size);
    else
        out_printf(out, "\\x%02x", (unsigned char)*text);
}

void out_text_bytes(struct out *out, const char *text, size_t size)
{
    size_t at = plain_prefix(text, size);
    out_bytes(out, text, at);
    for (struct glyph glyph; at < size; at += glyph.size) {
        glyph = next_glyph(text + at, size - at);
        put_glyph(out, text + at, glyph);
    }
}

void out_text(struct out *out, const char *text)
{
    out_text_bytes(out, text, strlen(text));
}

/* The length of the longest prefix that fits in `limit` columns, and its width. */
static size_t fit(const char *text, size_t limit, size_t *width)
{
    size_t size = strlen(text), at = plain_prefix(text, MIN(size, limit));
    for (*width = at; at < size;) {
        struct glyph glyph = next_glyph(text + at, size - at);
        if (*width + glyph.width > limit)
            break;
        *width += glyph.width;
        at += glyph.size;
    }
    return at;
}

size_t text_width(const char *text)
{
    size_t width;
    fit(text, SIZE_MAX, &width);
    return width;
}

void out_text_padded(struct out *out, const char *text, int width)
{
    ptrdiff_t used = (ptrdiff_t)text_width(text);
    out_repeat(out, ' ', width - used);
    out_text(out, text);
    out_repeat(out, ' ', -width - used);
}

void out_text_fitted(struct out *out, const char *text, size_t width)
{
    size_t used;
    out_text_bytes(out, text, fit(text, width, &used));
    out_repeat(out, ' ', (ptrdiff_t)(width - used));
}

void out_json_string(struct out *out, const char *text)
{
    if (!text) {
        out_string(out, "null");
        return;
    }
    out_char(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        struct glyph glyph = next_glyph(text, (size_t)(end - text));
        unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\')
            out_printf(out, "\\%c", byte);
        else if (byte < 0x80 && (!glyph.printable || (byte == '<' && strchr("/!", text[1]))))
            out_printf(out, "\\u%04x", byte);
        else if (!glyph.printable)
            out_printf(out, "\\\\x%02x", byte);
        else
            out_bytes(out, text, glyph.size);
        text += glyph.size;
    }
    out_char(out, '"');
}

void out_markup(struct out *out, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "<>&\"'");
        out_text_bytes(out, text, size);
        text += size;
        if (*text)
            out_printf(out, "&#%d;", *text++);
    }
}

void out_shell_word(struct out *out, const char *text)
{
    static const char bare[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    size_t size = strlen(text);
    if (size && strspn(text, bare) == size) {
        out_string(out, text);
        return;
    }
    /* Only $'...' can spell a control character without sending it to the terminal. */
    bool dollar = false;
    for (size_t at = 0; at < size && !dollar;) {
        struct glyph glyph = next_glyph(text + at, size - at);
        dollar = !glyph.printable;
        at += glyph.size;
    }
    out_string(out, dollar ? "$'" : "'");
    for (size_t at = 0; at < size;) {
        struct glyph glyph = next_glyph(text + at, size - at);
        if (!glyph.printable)
            out_printf(out, "\\%03o", (unsigned char)text[at]);
        else if (dollar && (text[at] == '\'' || text[at] == '\\'))
            out_printf(out, "\\%c", text[at]);
        else if (text[at] == '\'')
            out_string(out, "'\\''");
        else
            out_bytes(out, text + at, glyph.size);
        at += glyph.size;
    }
    out_char(out, '\'');
}

void out_csv_field(struct out *out, const char *text, const char *separator)
{
    if (!strchr(text, '"') && !(*separator && strstr(text, separator))) {
        out_text(out, text);
        return;
    }
    out_char(out, '"');
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        out_text_bytes(out, text, (size_t)(quote - text));
        out_string(out, "\"\"");
    }
    out_text(out, text);
    out_char(out, '"');
}

void out_separated_field(struct out *out, const char *text, const char *separator)
{
    text += strspn(text, " ");
    for (const char *found; (found = strstr(text, separator)); text = found + strlen(separator)) {
        out_text_bytes(out, text, (size_t)(found - text));
        out_char(out, '.');
    }
    out_text(out, text);
}
