#include "stap/syntax/format.h"

#include <ctype.h>
#include <string.h>

static int parse_amount(const char **at)
{
    if (**at == '*') {
        ++*at;
        return STAP_FORMAT_STAR;
    }
    if (!isdigit((unsigned char)**at))
        return STAP_FORMAT_UNSET;
    char *end;
    unsigned long amount = strtoul(*at, &end, 10);
    *at = end;
    return (int)MIN(amount, STAP_FORMAT_WIDEST);
}

/* What follows a %. */
static struct error *parse_directive(const char **cursor, struct stap_directive *directive)
{
    const char *start = *cursor, *at = start;
    /* To SystemTap, a zero after another flag is only the first digit of the width. */
    directive->zeros = *at == '0';
    for (at += directive->zeros; *at && strchr("-+ #", *at); at++) {
        directive->left |= *at == '-';
        directive->plus |= *at == '+';
        directive->space |= *at == ' ';
        directive->alternate |= *at == '#';
    }
    directive->width = parse_amount(&at);
    directive->precision = STAP_FORMAT_UNSET;
    if (*at == '.') {
        at++;
        directive->precision = parse_amount(&at);
    }
    at += strspn(at, "l");
    if (!*at || !strchr("bcdimMopsuxX", *at))
        return error_new(
            "'%%%.*s' is not a directive of printf\n"
            "the conversions are %%b %%c %%d %%i %%m %%M %%o %%p %%s %%u %%x %%X and %%%%",
            (int)(at - start) + 1, start);
    directive->conversion = (char)(*at == 'i' ? 'd' : *at);
    *cursor = at + 1;
    return NULL;
}

struct error *stap_format_parse(const char *text, struct arena *arena, struct stap_format *format)
{
    size_t most = 1;
    for (const char *at = text; (at = strchr(at, '%')); at++)
        most += 2;
    *format = (struct stap_format){.directives = ARENA_ARRAY(arena, struct stap_directive, most)};
    while (*text) {
        struct stap_directive *directive = &format->directives[format->count++];
        if (*text != '%') {
            *directive = (struct stap_directive){.text = text, .size = strcspn(text, "%")};
            text += directive->size;
        } else if (*++text == '%') {
            *directive = (struct stap_directive){.text = text++, .size = 1};
        } else {
            TRY(parse_directive(&text, directive));
        }
    }
    return NULL;
}

size_t stap_directive_arguments(const struct stap_directive *directive)
{
    if (!directive->conversion)
        return 0;
    return 1 + (directive->width == STAP_FORMAT_STAR) + (directive->precision == STAP_FORMAT_STAR);
}
