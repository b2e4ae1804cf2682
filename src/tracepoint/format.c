/* libtraceevent crashes and leaks on damaged formats. So it is given only the fields, rewritten
 * from what could be understood of them, and trace_parse.c reads the print format. */
#include "tracepoint/format.h"

#include "base/out.h"
#include "base/text.h"

#include <ctype.h>
#include <event-parse.h>

enum {
    NUMBER_MAX = UINT16_MAX /* of an offset, a size or a length: no record is longer */
};

static size_t word_length(const char *text)
{
    size_t size = 0;
    while (isalpha((uint8_t)text[size]) || text[size] == '_' ||
           (size && isdigit((uint8_t)text[size])))
        size++;
    return size;
}

static unsigned long number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found ? MIN(strtoul(found + strlen(label), NULL, 10), NUMBER_MAX) : 0;
}

/* "TYPE NAME", "TYPE NAME[LENGTH]" or "__data_loc TYPE[] NAME". A length that is an expression
 * belongs to an array of bytes. */
static bool put_declaration(struct out *out, const char *text, unsigned long size)
{
    size_t words = 0;
    for (size_t length; (length = word_length(text += strspn(text, " "))); words++) {
        out_printf(out, "%s%.*s", words ? " " : "", (int)length, text);
        text += length;
        size_t stars = strspn(text, " *");
        const char *after_brackets = text_after(text, "[] ");
        if (after_brackets && word_length(after_brackets) && words) {
            out_string(out, "[]");
            text = after_brackets;
        } else if (memchr(text, '*', stars) && word_length(text + stars)) {
            out_string(out, " *");
            text += stars;
        }
    }
    if (*text == '[') {
        char *end;
        unsigned long length = strtoul(text + 1, &end, 10);
        length = *end == ']' && length <= NUMBER_MAX ? length : size;
        out_printf(out, length ? "[%lu]" : "[]", length);
    }
    return words >= 2 && (*text == '[' || *text == ';');
}

static void put_field(struct out *out, const char *declaration)
{
    size_t start = out->length;
    unsigned long size = number_after(declaration, "\tsize:");
    out_string(out, "\tfield:");
    if (put_declaration(out, declaration, size))
        out_printf(out, ";\toffset:%lu;\tsize:%lu;\tsigned:%d;\n",
                   number_after(declaration, "\toffset:"), size,
                   number_after(declaration, "\tsigned:") != 0);
    else
        out->length = start;
}

static void replace(char **owned, const char *text, size_t size)
{
    free(*owned);
    *owned = xstrndup(text, size);
}

void trace_format_add(struct tep_handle *tep, const char *system, const char *text,
                      struct arena *arena)
{
    const char *name = text_after(text, "name: "), *id = strstr(text, "\nID: ");
    if (!name || !id)
        return;
    const char *print = strstr(text, "\nprint fmt: ");
    AUTO_FREE char *lines = xstrndup(text, print ? (size_t)(print - text) : strlen(text));
    AUTO(out_deinit) struct out plain = {0};
    out_printf(&plain, "name: unnamed\nID: %lu\nformat:\n",
               strtoul(id + strlen("\nID: "), NULL, 10) & INT32_MAX);
    bool common = true;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *declaration = text_after(line, "\tfield:");
        if (declaration)
            put_field(&plain, declaration);
        if (!*line && common)
            out_char(&plain, '\n');
        common &= *line != 0;
    }
    out_printf(&plain, "%s\nprint fmt: \"\"\n", common ? "\n" : "");

    struct tep_event *format = NULL;
    tep_parse_format(tep, &format, plain.data, plain.length, system);
    if (!format)
        return;
    print = print ? print + strlen("\nprint fmt: ") : "";
    replace(&format->name, name, strcspn(name, "\n"));
    replace(&format->print_fmt.format, print + (*print == '"'), strlen(print));
    format->context = arena_strdup(arena, print);
}

const char *trace_format_print_text(const struct tep_event *format)
{
    return format->context;
}
