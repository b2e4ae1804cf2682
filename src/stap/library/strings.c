#include "stap/library/builtins.h"
#include "stap/run/machine.h"
#include "stap/run/printf.h"

#include <ctype.h>

static bool call_strlen(struct stap_call *call)
{
    return stap_give_number(call, (int64_t)strlen(call->arguments[0].string));
}

static bool call_substr(struct stap_call *call)
{
    const char *text = call->arguments[0].string;
    int64_t start = call->arguments[1].number, length = call->arguments[2].number;
    if (start < 0 || length <= 0 || strnlen(text, (size_t)start) < (size_t)start)
        return stap_give_string(call, "");
    return stap_give_string(
        call, stap_string(call->runtime, text + start, strnlen(text + start, (size_t)length)));
}

static bool call_stringat(struct stap_call *call)
{
    const char *text = call->arguments[0].string;
    uint64_t position = (uint64_t)call->arguments[1].number;
    if (position >= strlen(text))
        return stap_fail(call->runtime, "Out of bounds string access");
    return stap_give_number(call, (int8_t)text[position]);
}

static bool call_strpos(struct stap_call *call)
{
    const char *text = call->arguments[0].string, *found = strstr(text, call->arguments[1].string);
    return stap_give_number(call, found ? found - text : -1);
}

static bool call_isinstr(struct stap_call *call)
{
    return stap_give_number(call,
                            strstr(call->arguments[0].string, call->arguments[1].string) != NULL);
}

static bool call_isdigit(struct stap_call *call)
{
    return stap_give_number(call, isdigit((unsigned char)*call->arguments[0].string) != 0);
}

static bool call_str_replace(struct stap_call *call)
{
    const char *rest = call->arguments[0].string, *old = call->arguments[1].string;
    struct out *out = stap_text_start(call->runtime);
    size_t most = (size_t)call->runtime->options.limits.string_size;
    for (const char *found; *old && out->length < most && (found = strstr(rest, old));
         rest = found + strlen(old)) {
        out_bytes(out, rest, (size_t)(found - rest));
        out_string(out, call->arguments[2].string);
    }
    out_string(out, rest);
    return stap_give_string(call, stap_text_finish(call->runtime));
}

static bool call_tokenize(struct stap_call *call)
{
    struct stap_runtime *runtime = call->runtime;
    const char *input = call->arguments[0].string, *delimiters = call->arguments[1].string;
    if (*input) {
        free(runtime->tokens);
        runtime->tokens = xstrdup(input);
        runtime->tokens_used = 0;
    }
    if (!runtime->tokens)
        return stap_give_string(call, "");
    const char *token = runtime->tokens + runtime->tokens_used;
    token += strspn(token, delimiters);
    size_t size = strcspn(token, delimiters);
    runtime->tokens_used = (size_t)(token - runtime->tokens) + size + (token[size] != '\0');
    return stap_give_string(call, stap_string(runtime, token, size));
}

/* As the kernel's: no spaces, no plus sign, and no digits past f. */
static bool call_strtol(struct stap_call *call)
{
    const char *at = call->arguments[0].string;
    uint64_t base = (uint64_t)call->arguments[1].number, value = 0;
    bool negative = *at == '-';
    at += negative;
    if ((!base || base == 16) && at[0] == '0' && tolower((unsigned char)at[1]) == 'x') {
        base = 16;
        at += 2;
    } else if (!base) {
        base = *at == '0' ? 8 : 10;
    }
    for (; isxdigit((unsigned char)*at); at++) {
        uint64_t digit =
            (uint64_t)(isdigit((unsigned char)*at) ? *at - '0'
                                                   : tolower((unsigned char)*at) - 'a' + 10);
        if (digit >= base)
            break;
        value = value * base + digit;
    }
    return stap_give_number(call, (int64_t)(negative ? 0 - value : value));
}

static bool call_text_strn(struct stap_call *call)
{
    int64_t asked = call->arguments[1].number,
            longest = call->runtime->options.limits.string_size - 1;
    size_t most = (size_t)(asked > 0 ? MIN(asked, longest) : longest);
    bool quoted = call->arguments[2].number;
    struct out *out = stap_text_start(call->runtime);
    out_repeat(out, '"', quoted);
    /* Where to end if not all of it fits. */
    size_t cut = out->length, reserve = quoted ? strlen("\"...") : 0;
    for (const char *at = call->arguments[0].string; *at && out->length <= most; at++) {
        stap_escape_character(out, (unsigned char)*at, '"');
        if (out->length + reserve <= most)
            cut = out->length;
    }
    out_repeat(out, '"', quoted);
    if (out->length > most) {
        out->length = cut;
        out_string(out, quoted ? "\"..." : "");
    }
    return stap_give_string(call, stap_text_finish(call->runtime));
}

static bool call_ngroups(struct stap_call *call)
{
    const regex_t *regex = call->runtime->matched_regex;
    if (!regex)
        return stap_fail(call->runtime,
                         "the last match of a regular expression failed, or there was none");
    return stap_give_number(call, (int64_t)regex->re_nsub + 1);
}

static bool call_matched(struct stap_call *call)
{
    struct stap_runtime *runtime = call->runtime;
    if (!call_ngroups(call))
        return false;
    size_t count = (size_t)call->result.number, wanted = (size_t)call->arguments[0].number;
    if (wanted >= count)
        return stap_fail(runtime, "the regular expression has no group %zd", (ssize_t)wanted);
    AUTO_FREE regmatch_t *groups = NEW_ARRAY(regmatch_t, count);
    if (regexec(runtime->matched_regex, runtime->matched_text, count, groups, 0) ||
        groups[wanted].rm_so < 0)
        return stap_give_string(call, "");
    regmatch_t group = groups[wanted];
    return stap_give_string(call, stap_string(runtime, runtime->matched_text + group.rm_so,
                                              (size_t)(group.rm_eo - group.rm_so)));
}

const struct stap_builtin stap_string_builtins[] = {
    {.name = "isdigit", .signature = "l:s", .call = call_isdigit},
    {.name = "isinstr", .signature = "l:ss", .call = call_isinstr},
    {.name = "matched", .signature = "s:l", .call = call_matched},
    {.name = "ngroups", .signature = "l:", .call = call_ngroups},
    {.name = "str_replace", .signature = "s:sss", .call = call_str_replace},
    {.name = "stringat", .signature = "l:sl", .call = call_stringat},
    {.name = "strlen", .signature = "l:s", .call = call_strlen},
    {.name = "strpos", .signature = "l:ss", .call = call_strpos},
    {.name = "strtol", .signature = "l:sl", .call = call_strtol},
    {.name = "substr", .signature = "s:sll", .call = call_substr},
    {.name = "text_strn", .signature = "s:sll", .call = call_text_strn},
    {.name = "tokenize", .signature = "s:ss", .call = call_tokenize, .has_effect = true},
    {0},
};
