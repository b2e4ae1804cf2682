/* Keeps untrusted text text, in each kind of output. The contracts are in out.h. */
#include "base/out.h"

#include <wchar.h>

enum {
    ESCAPE_WIDTH = 4,      /* \xNN */
    LONGEST_CHARACTER = 4, /* in UTF-8 */
    NUMBER_FORMAT_SIZE = 16,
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

typedef signed char byte_vector __attribute__((vector_size(16)));

static inline bool any_lane(byte_vector lanes)
{
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    return halves[0] | halves[1];
}

/* The length of the whole vectors at the start that are plain, and need no escape in JSON. */
static inline size_t skip_plain(const char *text, size_t size, bool in_json)
{
    size_t length = 0;
    for (byte_vector bytes; size - length >= sizeof bytes; length += sizeof bytes) {
        memcpy(&bytes, text + length, sizeof bytes);
        byte_vector special = (bytes < ' ') | (bytes == 0x7f);
        if (in_json)
            special |= (bytes == '"') | (bytes == '\\') | (bytes == '<');
        if (any_lane(special))
            break;
    }
    return length;
}

static size_t plain_prefix(const char *text, size_t size)
{
    size_t length = skip_plain(text, size, false);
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
    int width = length >= 1 && length <= LONGEST_CHARACTER ? wcwidth(character) : -1;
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

bool text_is_plain(const char *text, size_t size)
{
    return plain_prefix(text, size) == size;
}

size_t text_width(const char *text)
{
    size_t width;
    fit(text, SIZE_MAX, &width);
    return width;
}

void out_text_padded(struct out *out, const char *text, int width)
{
    ptrdiff_t used = width ? (ptrdiff_t)text_width(text) : 0;
    out_repeat(out, ' ', width - used);
    out_text(out, text);
    out_repeat(out, ' ', -width - used);
}

void out_text_fitted(struct out *out, const char *text, size_t width)
{
    size_t used = plain_prefix(text, strnlen(text, width));
    out_bytes(out, text, used);
    if (text[used]) {
        const char *rest = text + used;
        size_t rest_width;
        out_text_bytes(out, rest, fit(rest, width - used, &rest_width));
        used += rest_width;
    }
    out_repeat(out, ' ', (ptrdiff_t)(width - used));
}

/* `spec` is one conversion, up to its letter. Returns what follows it. */
static const char *put_conversion(struct out *out, const char *spec, va_list *arguments)
{
    size_t size = 1 + strcspn(spec + 1, "%scdiuxXefg");
    BUG_UNLESS(spec[size]);
    if (spec[size] == 's') {
        BUG_UNLESS(!memchr(spec, '.', size));
        const char *digits = spec + 1 + (spec[1] == '-');
        int width = *digits == '*' ? va_arg(*arguments, int) : (int)strtol(digits, NULL, 10);
        out_text_padded(out, va_arg(*arguments, const char *),
                        spec[1] == '-' ? -abs(width) : width);
        return spec + size + 1;
    }
    char format[NUMBER_FORMAT_SIZE] = {0};
    BUG_UNLESS(size + 1 < sizeof format);
    memcpy(format, spec, size + 1);
    va_list copy;
    va_copy(copy, *arguments);
    out_vprintf(out, format, copy);
    va_end(copy);
    for (size_t i = 1; i < size; i++)
        if (spec[i] == '*')
            (void)va_arg(*arguments, int);
    if (strchr("efg", spec[size]))
        (void)va_arg(*arguments, double); /* NOLINT(bugprone-branch-clone): the types differ */
    else if (strchr("ljzt", spec[size - 1]))
        (void)va_arg(*arguments, long);
    else if (spec[size] != '%')
        (void)va_arg(*arguments, int);
    return spec + size + 1;
}

void out_textf(struct out *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *spec; (spec = strchr(format, '%'));) {
        out_bytes(out, format, (size_t)(spec - format));
        format = put_conversion(out, spec, &arguments);
    }
    out_string(out, format);
    va_end(arguments);
}

void out_json_string(struct out *out, const char *text)
{
    if (!text) {
        out_string(out, "null");
        return;
    }
    out_char(out, '"');
    for (const char *end = text + strlen(text);;) {
        const char *run = text;
        text += skip_plain(text, (size_t)(end - text), true);
        while (is_plain(*text) && *text != '"' && *text != '\\' &&
               (*text != '<' || (text[1] && text[1] != '/' && text[1] != '!')))
            text++;
        out_bytes(out, run, (size_t)(text - run));
        if (!*text)
            break;
        struct glyph glyph = next_glyph(text, strnlen(text, LONGEST_CHARACTER));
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

void out_text_shortened(struct out *out, const char *text, size_t width)
{
    out_text_fitted(out, text, width - 2);
    out_string(out, "..");
}
