#include "probe/spec/spec.h"

#include "base/text.h"
#include "probe/spec/pattern.h"

#include <ctype.h>
#include <limits.h>

static const char SPACE[] = " \t\r\n\v\f";

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static const char *after_word(const char *text, const char *word)
{
    const char *rest = text_after(text, word);
    return rest && !is_word_character(*rest) ? rest : NULL;
}

bool is_identifier(const char *text)
{
    if (!*text || isdigit((unsigned char)*text))
        return false;
    while (is_word_character(*text))
        text++;
    return !*text;
}

/* The end of what follows the keyword `operator`. */
static const char *skip_operator(const char *at)
{
    static const char *const symbols[] = {
        " new[]", " delete[]", " new", " delete", "<=>", "<<=", ">>=", "->*", "()", "[]", "->",
        "<<",     ">>",        "++",   "--",      "&&",  "||",  "+=",  "-=",  "*=", "/=", "%=",
        "^=",     "&=",        "|=",   "==",      "!=",  "<=",  ">=",  "<",   ">",  "+",  "=",
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        const char *rest = text_after(at, symbols[i]);
        if (rest)
            return text_after(rest, " <") ? rest + 1 : rest;
    }
    if (*at == '%' && !after_word(at, "%return"))
        return at + 1;
    /* A conversion has spaces, so only its "()" tells it from arguments. */
    const char *parameters = *at == ' ' ? strstr(at, "()") : NULL;
    return parameters ? parameters : at;
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++) {
        const char *rest = after_word(at, qualifiers[i]);
        at = rest ? rest : at;
    }
    return at;
}

/* The end of the function's or file's name that starts at `text`. */
static const char *skip_name(const char *text)
{
    const char *at = text;
    for (int depth = 0; *at;) {
        bool starts_word = at == text || !is_word_character(at[-1]);
        const char *rest = starts_word ? after_word(at, "operator") : NULL;
        if (rest) {
            at = skip_operator(rest);
        } else if ((*at == '\\' && at[1]) || text_after(at, "::") || text_after(at, "->")) {
            at += 2;
        } else if (strchr("(<[{", *at)) {
            depth++;
            at++;
        } else if (depth && strchr(")>]}", *at)) {
            depth--;
            at = *at == ')' ? skip_qualifiers(at + 1) : at + 1;
        } else if (!depth && (strchr("=@+:;%", *at) || strchr(SPACE, *at))) {
            break;
        } else {
            at++;
        }
    }
    return at;
}

static const char *unescape(const char *text, const char *end, struct arena *arena)
{
    char *result = arena_alloc(arena, (size_t)(end - text) + 1), *next = result;
    for (; text < end; text++) {
        text += *text == '\\' && text + 1 < end;
        *next++ = *text;
    }
    return result;
}

static const char *take(const char **at, const char *stops, struct arena *arena)
{
    size_t length = strcspn(*at, stops);
    *at += length;
    return arena_copy(arena, *at - length, length);
}

static struct error *parse_name(const char **at, struct arena *arena, struct probe_point *point)
{
    const char *end = skip_name(*at);
    if (end == *at)
        return error_usage("a function or a file is missing");
    point->name = unescape(*at, end, arena);
    const char *escaped = arena_copy(arena, *at, (size_t)(end - *at));
    point->glob = glob_has_wildcard(escaped) ? escaped : NULL;
    *at = end;
    if (*end != '@')
        return NULL;

    /* A default version, "memcpy@@GLIBC_2.14", is read as one with a single @. */
    const char *source = end + 1 + (end[1] == '@');
    *at = skip_name(source);
    if (*at == source)
        return error_usage("a source file is missing after '@'");
    point->source = unescape(source, *at, arena);
    return NULL;
}

static struct error *parse_number(const char **at, const char *what, struct arena *arena,
                                  uint64_t *number)
{
    const char *digits = take(at, " \t\r\n\v\f@+-:;%", arena);
    if (!parse_u64(digits, number) || *number > INT_MAX)
        return error_usage("'%s' is not %s", digits, what);
    return NULL;
}

static struct error *parse_suffix(const char **at, struct arena *arena, struct probe_point *point)
{
    char mark = *(*at)++;
    if (point->kind != POINT_ENTRY)
        return error_usage("only one of :LINE, +OFFSET, %%return and ;PATTERN may be given");
    switch (mark) {
    case ':':
        point->kind = POINT_LINE;
        return parse_number(at, "a line number", arena, &point->number);
    case '+':
        point->kind = POINT_OFFSET;
        return parse_number(at, "an offset", arena, &point->number);
    case ';':
        point->kind = POINT_PATTERN;
        point->pattern = take(at, SPACE, arena);
        return *point->pattern ? NULL : error_usage("a pattern is missing after ';'");
    default:
        point->kind = POINT_RETURN;
        if (!after_word(*at, "return"))
            return error_usage("'%%' must be followed by 'return'");
        *at += strlen("return");
        return NULL;
    }
}

static struct error *parse_named_point(const char **at, struct arena *arena,
                                       struct probe_point *point)
{
    *at += **at == '%';
    point->kind = POINT_NAMED;
    point->name = take(at, " \t\r\n\v\f:@", arena);
    if (**at == ':') {
        ++*at;
        point->group = point->name;
        point->name = take(at, " \t\r\n\v\f@", arena);
    }
    if (**at == '@') {
        ++*at;
        point->source = take(at, SPACE, arena);
    }
    return *point->name ? NULL : error_usage("the name of a marker or cached probe is missing");
}

static bool names_a_marker(const char *text)
{
    const char *end = skip_name(text);
    return *text == '%' ||
           (text_after(text, "sdt_") && *end == ':' && !isdigit((unsigned char)end[1]));
}

static struct error *parse_point(const char **at, struct arena *arena, struct probe_point *point)
{
    if (names_a_marker(*at))
        return parse_named_point(at, arena, point);
    TRY(parse_name(at, arena, point));
    while (**at && strchr(":+;%", **at))
        TRY(parse_suffix(at, arena, point));
    if (**at == '@' && !point->source) { /* as --list prints it: "handle:3@app.c" */
        const char *source = *at + 1;
        *at = skip_name(source);
        point->source = unescape(source, *at, arena);
    }
    if (**at && !strchr(SPACE, **at))
        return error_usage("unexpected '%s'; escape a special character with a backslash", *at);

    if (point->kind == POINT_ENTRY && text_after(point->name, "0x") &&
        parse_u64(point->name, &point->number))
        point->kind = POINT_ADDRESS;
    point->exact = point->kind == POINT_OFFSET || point->kind == POINT_ADDRESS;
    if (point->kind == POINT_OFFSET && !point->number)
        point->kind = POINT_ENTRY;
    return NULL;
}

static struct error *check_identifier(const char *what, const char *name)
{
    if (!name || is_identifier(name))
        return NULL;
    return error_usage("'%s' cannot name %s: use letters, digits and '_', and no digit first", name,
                       what);
}

static struct error *parse_event_name(const char **at, struct arena *arena, struct probe_spec *spec)
{
    const char *first_end = skip_name(*at);
    const char *end = *first_end == ':' ? skip_name(first_end + 1) : first_end;
    if (*end != '=')
        return NULL;
    if (end != first_end) {
        spec->group = unescape(*at, first_end, arena);
        *at = first_end + 1;
    }
    spec->event = unescape(*at, end, arena);
    *at = end + 1;
    TRY(check_identifier("a group", spec->group));
    return check_identifier("an event", spec->event);
}

/* A pattern may have spaces. It takes the words up to the last that cannot be an argument. */
static void extend_pattern(struct probe_point *point, string_vec *words, struct arena *arena)
{
    size_t taken = 0;
    for (size_t i = 0; i < words->count; i++) {
        struct probe_argument argument;
        AUTO_PTR(error_free)
        struct error *error = probe_argument_parse(words->items[i], arena, &argument);
        taken = error ? i + 1 : taken;
    }
    for (size_t i = 0; i < words->count; i++) {
        if (i < taken)
            point->pattern = arena_printf(arena, "%s %s", point->pattern, words->items[i]);
        else
            words->items[i - taken] = words->items[i];
    }
    words->count -= taken;
}

static struct error *parse_spec(const char *at, bool whole_call, struct arena *arena,
                                struct probe_spec *spec)
{
    TRY(parse_event_name(&at, arena, spec));
    TRY(parse_point(&at, arena, &spec->point));

    AUTO_VEC string_vec words = {0};
    text_split(at, SPACE, arena, &words);
    if (words.count > SPEC_MAX_ARGUMENTS)
        return error_usage("the kernel allows at most %d arguments", SPEC_MAX_ARGUMENTS);
    if (spec->point.kind == POINT_PATTERN)
        extend_pattern(&spec->point, &words, arena);
    spec->arguments = ARENA_ARRAY(arena, struct probe_argument, words.count);
    VEC_FOREACH (word, &words) {
        struct probe_argument *argument = &spec->arguments[spec->argument_count++];
        TRY(probe_argument_parse(*word, arena, argument));
        if (argument->kind == ARGUMENT_RETVAL && spec->point.kind != POINT_RETURN && !whole_call)
            return error_usage("$retval needs a return probe, such as '%s%%return'",
                               spec->point.name);
    }
    return NULL;
}

static struct error *parse_text(const char *text, bool whole_call, struct arena *arena,
                                struct probe_spec *spec)
{
    if (strlen(text) > SPEC_MAX_LENGTH)
        return error_usage("a probe may have at most %d characters", SPEC_MAX_LENGTH);
    *spec = (struct probe_spec){.text = text_trim(arena_strdup(arena, text))};
    return error_context(parse_spec(spec->text, whole_call, arena, spec), "bad probe '%s'",
                         spec->text);
}

struct error *probe_spec_parse(const char *text, struct arena *arena, struct probe_spec *spec)
{
    return parse_text(text, false, arena, spec);
}

struct error *probe_spec_parse_call(const char *text, struct arena *arena, struct probe_spec *spec)
{
    return parse_text(text, true, arena, spec);
}

static struct error *parse_line_range(const char *at, struct arena *arena, struct line_spec *spec)
{
    TRY(parse_name(&at, arena, &spec->point));
    if (*at == ':') {
        at++;
        TRY(parse_number(&at, "a line number", arena, &spec->first));
        if (*at == '+' || *at == '-') {
            bool counted = *at++ == '+';
            TRY(parse_number(&at, counted ? "a count" : "a line number", arena, &spec->last));
            if (counted ? !spec->last : spec->last < spec->first)
                return error_usage("it ends before it starts");
            spec->last += counted ? spec->first - 1 : 0;
        }
    }
    return *at ? error_usage("unexpected '%s'", at) : NULL;
}

struct error *line_spec_parse(const char *text, struct arena *arena, struct line_spec *spec)
{
    *spec = (struct line_spec){.last = UINT64_MAX};
    return error_context(parse_line_range(text_trim(arena_strdup(arena, text)), arena, spec),
                         "bad line range '%s'", text);
}

bool spec_takes_name(const char *name)
{
    /* An unclosed bracket would swallow the arguments. */
    AUTO_FREE char *spec = xasprintf("%s x", name);
    return !strchr(name, '\\') && skip_name(spec) == spec + strlen(name);
}

const char *spec_escape_name(const char *name, struct arena *arena)
{
    if (spec_takes_name(name))
        return name;
    char *result = arena_alloc(arena, 2 * strlen(name) + 1), *next = result;
    for (; *name; name++) {
        if (strchr("=@+:;%\\(<[{ ", *name))
            *next++ = '\\';
        *next++ = *name;
    }
    return result;
}
