#include "probe/spec/pattern.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>

bool glob_has_wildcard(const char *pattern)
{
    for (; *pattern; pattern++) {
        if (*pattern == '\\' && pattern[1])
            pattern++;
        else if (strchr("*?[", *pattern))
            return true;
    }
    return false;
}

bool glob_matches(const char *pattern, const char *text)
{
    /* Most names differ early, and fnmatch is slow to start. */
    for (; *pattern && !strchr("*?[\\", *pattern); pattern++, text++)
        if (*pattern != *text)
            return false;
    return fnmatch(pattern, text, 0) == 0;
}

static char *without_space(const char *text, size_t length)
{
    char *result = xmalloc(length + 1), *end = result;
    for (size_t i = 0; i < length; i++)
        if (!isspace((unsigned char)text[i]))
            *end++ = text[i];
    *end = '\0';
    return result;
}

bool lazy_matches(const char *pattern, const char *line, size_t length)
{
    AUTO_FREE char *tight_pattern = without_space(pattern, strlen(pattern));
    AUTO_FREE char *tight_line = without_space(line, length);
    return glob_matches(tight_pattern, tight_line);
}

bool path_matches(const char *wanted, const char *path)
{
    while (text_after(wanted, "./"))
        wanted += 2;
    for (const char *tail = path;; tail++) {
        if (text_equals(wanted, tail) || glob_matches(wanted, tail))
            return true;
        tail = strchr(tail, '/');
        if (!tail)
            return false;
    }
}

struct name_filter {
    enum {
        FILTER_GLOB,
        FILTER_ALL,
        FILTER_ANY
    } kind;
    bool negated;
    const char *glob;
    struct name_filter *first, *next; /* operands */
};

struct name_filter_parser {
    const char *at;
    struct arena *arena;
    const char *problem;
};

static bool accept(struct name_filter_parser *parser, char character)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    if (*parser->at != character)
        return false;
    parser->at += character != '\0';
    return true;
}

static size_t glob_length(const char *text)
{
    const char *at = text;
    for (; *at && !isspace((unsigned char)*at) && !strchr("&|()!", *at); at++) {
        const char *class_end = *at == '[' ? strchr(at, ']') : NULL;
        if (class_end)
            at = class_end;
        else if (*at == '\\' && at[1])
            at++;
    }
    return (size_t)(at - text);
}

static struct name_filter *parse_list(struct name_filter_parser *parser, char joiner, int depth);

static struct name_filter *parse_operand(struct name_filter_parser *parser, int depth)
{
    bool negated = false;
    while (accept(parser, '!'))
        negated = !negated;

    struct name_filter *filter = ARENA_NEW(parser->arena, struct name_filter);
    if (!accept(parser, '(')) {
        size_t length = glob_length(parser->at);
        if (!length)
            parser->problem = "a pattern is missing";
        filter->glob = arena_copy(parser->arena, parser->at, length);
        parser->at += length;
    } else if (depth == FILTER_MAX_DEPTH) {
        parser->problem = "parentheses nest too deeply";
    } else {
        filter = parse_list(parser, '|', depth + 1);
        if (!parser->problem && !accept(parser, ')'))
            parser->problem = "a ')' is missing";
    }
    filter->negated = negated;
    return filter;
}

static struct name_filter *parse_list(struct name_filter_parser *parser, char joiner, int depth)
{
    struct name_filter *list = ARENA_NEW(parser->arena, struct name_filter), **link = &list->first;
    list->kind = joiner == '|' ? FILTER_ANY : FILTER_ALL;
    do {
        *link = joiner == '|' ? parse_list(parser, '&', depth) : parse_operand(parser, depth);
        link = &(*link)->next;
    } while (!parser->problem && accept(parser, joiner));
    return list;
}

struct error *name_filter_parse(const char *text, struct arena *arena,
                                const struct name_filter **filter)
{
    struct name_filter_parser parser = {.at = text, .arena = arena, .problem = NULL};
    *filter = parse_list(&parser, '|', 0);
    if (!parser.problem && !accept(&parser, '\0'))
        parser.problem = "'&' or '|' is expected";
    if (parser.problem)
        return error_usage("bad filter '%s': %s at column %td", text, parser.problem,
                           parser.at - text + 1);
    return NULL;
}

static bool passes(const struct name_filter *filter, const char *name, const char *long_name)
{
    if (filter->kind == FILTER_GLOB)
        return (glob_matches(filter->glob, name) ||
                (long_name && glob_matches(filter->glob, long_name))) != filter->negated;
    bool decisive = filter->kind == FILTER_ANY;
    for (const struct name_filter *operand = filter->first; operand; operand = operand->next)
        if (passes(operand, name, long_name) == decisive)
            return decisive != filter->negated;
    return decisive == filter->negated;
}

bool name_filter_passes(const struct name_filter *filter, const char *name)
{
    return !filter || passes(filter, name, NULL);
}

bool event_filter_passes(const struct name_filter *filter, const char *group, const char *event)
{
    AUTO_FREE char *both = xasprintf("%s:%s", group, event);
    return !filter || passes(filter, event, both);
}
