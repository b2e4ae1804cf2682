#include "profile/stacks/name_matcher.h"

#include "base/vec.h"

#include <regex.h>

enum match_answer {
    NOT_ASKED,
    MATCHES,
    DIFFERS
};

struct name_matcher {
    regex_t regex;
    VEC(uint8_t) answers; /* by function id */
};

static struct error *compile(regex_t *regex, const char *pattern)
{
    int failure = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (!failure)
        return NULL;
    char reason[128];
    regerror(failure, regex, reason, sizeof reason);
    return error_usage("'%s' is not an extended regular expression: %s", pattern, reason);
}

struct error *name_pattern_check(const char *pattern)
{
    regex_t regex;
    TRY(compile(&regex, pattern));
    regfree(&regex);
    return NULL;
}

struct name_matcher *name_matcher_create(const char *pattern)
{
    if (!pattern)
        return NULL;
    struct name_matcher *matcher = NEW(struct name_matcher);
    BUG_UNLESS(!compile(&matcher->regex, pattern));
    return matcher;
}

void name_matcher_destroy(struct name_matcher *matcher)
{
    if (!matcher)
        return;
    regfree(&matcher->regex);
    VEC_FREE(&matcher->answers);
    free(matcher);
}

bool name_matches(struct name_matcher *matcher, const struct code_function *function)
{
    if (!matcher || function->kind == FUNCTION_UNNAMED || function->kind == FUNCTION_LABEL)
        return false;
    if (function->id >= matcher->answers.count)
        VEC_EXTEND(&matcher->answers, function->id + 1 - matcher->answers.count);
    uint8_t *answer = &matcher->answers.items[function->id];
    if (*answer == NOT_ASKED)
        *answer = regexec(&matcher->regex, function_name(function), 0, NULL, 0) ? DIFFERS : MATCHES;
    return *answer == MATCHES;
}
