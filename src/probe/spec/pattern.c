#include "probe/spec/pattern.h"

#include "base/text.h"
#include "expr/parser.h"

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

/* Its names are globs, and its scope is a name and a longer one or NULL. */
struct name_filter {
    const struct expr *test;
};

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

static struct value match_glob(const struct expr *glob, const void *scope)
{
    const char *const *names = scope;
    return signed_value(glob_matches(glob->data, names[0]) ||
                        (names[1] && glob_matches(glob->data, names[1])));
}

/* Only parentheses count as nesting, so `!` is taken here. */
static const struct expr *parse_glob(struct expr_parser *parser)
{
    bool negated = false;
    while (expr_accept(parser, "!"))
        negated = !negated;
    const struct expr *test = expr_parse_group(parser);
    if (!test) {
        const char *glob = expr_take_bytes(parser, glob_length(parser->at));
        if (!*glob)
            return expr_fail(parser, "a pattern is missing");
        test = expr_add(parser, (struct expr){.op = EXPR_NAME, .read = match_glob, .data = glob});
    }
    return negated ? expr_add(parser, (struct expr){.op = EXPR_NOT, .operands = {test}}) : test;
}

struct error *name_filter_parse(const char *text, struct arena *arena,
                                const struct name_filter **filter)
{
    static const struct expr_operator joiners[] = {{"|", EXPR_OR, 1}, {"&", EXPR_AND, 2}, {""}};
    static const struct expr_syntax syntax = {.operators = joiners,
                                              .parse_operand = parse_glob,
                                              .most_depth = FILTER_MAX_DEPTH,
                                              .too_deep = "parentheses nest too deeply",
                                              .unclosed = "a ')' is missing",
                                              .trailing = "'&' or '|' is expected"};
    struct expr_parser parser = {.syntax = &syntax, .at = text, .arena = arena};
    *filter = arena_copy(arena, &(struct name_filter){expr_parse(&parser)}, sizeof **filter);
    if (parser.problem)
        return error_usage("bad filter '%s': %s at column %td", text, parser.problem,
                           parser.problem_at - text + 1);
    return NULL;
}

bool name_filter_passes(const struct name_filter *filter, const char *name)
{
    return !filter || expr_holds(filter->test, (const char *[]){name, NULL});
}

bool event_filter_passes(const struct name_filter *filter, const char *group, const char *event)
{
    AUTO_FREE char *both = xasprintf("%s:%s", group, event);
    return !filter || expr_holds(filter->test, (const char *[]){event, both});
}
