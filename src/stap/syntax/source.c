#include "stap/syntax/source.h"

#include "base/text.h"

enum {
    /* Of a long line, only this much is shown on each side of the caret. */
    CONTEXT_BYTES = 100
};

static const char *line_start(struct stap_place place)
{
    const char *newline = memrchr(place.source->text, '\n', place.offset);
    return newline ? newline + 1 : place.source->text;
}

void stap_place_print(struct out *out, struct stap_place place)
{
    size_t line = 1;
    for (uint32_t i = 0; i < place.offset; i++)
        line += place.source->text[i] == '\n';
    out_printf(out, "%s:%zu:%td", place.source->name, line,
               place.source->text + place.offset - line_start(place) + 1);
}

static void print_excerpt(struct out *out, struct stap_place place)
{
    const char *at = place.source->text + place.offset, *start = line_start(place);
    if (at - start > CONTEXT_BYTES)
        start = at - CONTEXT_BYTES;
    size_t before = (size_t)(at - start), after = strcspn(at, "\r\n");
    AUTO_FREE char *line = xstrndup(start, before + MIN(after, CONTEXT_BYTES));
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    AUTO_FREE char *lead = xstrndup(line, before);
    out_textf(out, "\n    %s\n    %*s^", line, (int)text_width(lead), "");
}

struct error *stap_locate(struct stap_place place, struct error *error)
{
    if (!error || !place.source)
        return error;
    struct out out = {0};
    size_t first_line = strcspn(error->message, "\n");
    stap_place_print(&out, place);
    out_string(&out, ": ");
    out_bytes(&out, error->message, first_line);
    print_excerpt(&out, place);
    out_string(&out, error->message + first_line);
    free(error->message);
    error->message = out_take(&out);
    return error;
}

struct error *stap_error_mention(struct error *error, const char *text, struct stap_place place)
{
    if (!place.source)
        return error;
    AUTO(out_deinit) struct out out = {0};
    stap_place_print(&out, place);
    return error_hint(error, "%s at %s", text, out_peek(&out));
}
