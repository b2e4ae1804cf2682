#include "probe/spec/spec.h"

#include "base/text.h"

#include <ctype.h>
#include <regex.h>

static struct error *check_type(const char *type)
{
    static const char known[] = "^([usx]|([usx](8|16|32|64)|u?string|char|symbol|symstr|%p[dD]|"
                                "b[0-9]{1,2}@[0-9]{1,2}/(8|16|32|64))(\\[[0-9]{1,2}\\])?)$";
    regex_t expression;
    BUG_UNLESS(regcomp(&expression, known, REG_EXTENDED | REG_NOSUB) == 0);
    bool matches = regexec(&expression, type, 0, NULL, 0) == 0;
    regfree(&expression);
    if (matches)
        return NULL;
    return error_usage("unknown type '%s': use u, s or x with an optional 8, 16, 32 or 64, "
                       "string, ustring, symbol or bWIDTH@OFFSET/SIZE",
                       type);
}

/* Variables and members may also hold '$', UTF-8 and, for a C++ global, "::". */
static const char *take_name(const char **at, struct arena *arena)
{
    const char *start = *at;
    for (unsigned char next; (next = (unsigned char)**at); ++*at) {
        if (text_after(*at, "::"))
            ++*at;
        else if (!isalnum(next) && next != '_' && next != '$' && next < 0x80)
            break;
    }
    return arena_copy(arena, start, (size_t)(*at - start));
}

static struct error *parse_step(const char **at, struct arena *arena, struct access_step *step)
{
    if (**at == '[') {
        const char *end = strchr(*at, ']');
        step->kind = STEP_INDEX;
        if (!end || !parse_i64(arena_copy(arena, *at + 1, (size_t)(end - *at - 1)), &step->index) ||
            step->index != (int32_t)step->index)
            return error_usage("an index must be a number in brackets");
        *at = end + 1;
        return NULL;
    }
    if (**at != '.' && !text_after(*at, "->"))
        return error_usage("unexpected '%s'", *at);
    step->kind = **at == '.' ? STEP_DOT : STEP_ARROW;
    *at += step->kind == STEP_DOT ? 1 : 2;
    step->member = take_name(at, arena);
    return *step->member ? NULL : error_usage("a member's name is missing");
}

static struct error *parse_access(const char *at, struct arena *arena,
                                  struct probe_argument *argument)
{
    argument->base = take_name(&at, arena);
    if (!*argument->base)
        return error_usage(*at == '*' ? "write p[0] for *p" : "a variable's name is missing");
    argument->steps = ARENA_ARRAY(arena, struct access_step, strlen(at) / 2 + 1);
    while (*at)
        TRY(parse_step(&at, arena, &argument->steps[argument->step_count++]));
    return NULL;
}

static char *find_type(char *text)
{
    for (char *at = text; (at = strchr(at, ':')); at += 2)
        if (at[1] != ':')
            return at;
    return NULL;
}

static struct error *take_text_limit(char *type, struct probe_argument *argument)
{
    uint64_t limit;
    if (!text_after(type, "string") || !isdigit((unsigned char)type[strlen("string")]))
        return NULL;
    char *digits = type + strlen("string");
    if (!parse_u64(digits, &limit) || !limit || limit > SPEC_MAX_TEXT)
        return error_usage("the N of stringN is a number of bytes from 1 to %d", SPEC_MAX_TEXT);
    argument->text_limit = limit;
    *digits = '\0';
    return NULL;
}

static struct error *parse_argument(char *text, struct arena *arena,
                                    struct probe_argument *argument)
{
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == '#')
            return error_usage("it holds a character that tracefs cannot take");
    char *mark = strchr(text, '=');
    if (mark) {
        *mark = '\0';
        argument->label = text;
        text = mark + 1;
        if (!is_identifier(argument->label))
            return error_usage("'%s' cannot name a field", argument->label);
    }
    mark = strstr(text, "@user");
    if (mark && mark != text && (!mark[5] || mark[5] == ':')) {
        argument->user_memory = true;
        memmove(mark, mark + 5, strlen(mark + 5) + 1);
    }
    mark = find_type(text);
    if (mark) {
        *mark = '\0';
        argument->type = mark + 1;
        TRY(take_text_limit(mark + 1, argument));
        TRY(check_type(argument->type));
    }

    if (text_equals(text, "$vars") || text_equals(text, "$params")) {
        argument->kind = text[1] == 'v' ? ARGUMENT_VARS : ARGUMENT_PARAMS;
        return argument->label || argument->type ? error_usage("%s takes no name or type", text)
                                                 : NULL;
    }
    if (text_after(text, "$retval")) {
        argument->kind = ARGUMENT_RETVAL;
    } else if (*text && strchr("%@$+-\\", *text)) {
        argument->kind = ARGUMENT_RAW;
        argument->base = text;
        return NULL;
    }
    return parse_access(text, arena, argument);
}

struct error *probe_argument_parse(const char *text, struct arena *arena,
                                   struct probe_argument *argument)
{
    *argument = (struct probe_argument){.text = text};
    return error_context(parse_argument(arena_strdup(arena, text), arena, argument),
                         "argument '%s'", text);
}

bool argument_wants_text(const struct probe_argument *argument)
{
    return argument->type && text_ends_with(argument->type, "string");
}
