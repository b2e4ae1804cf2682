#include "stap/run/regex.h"

#include <ctype.h>
#include <locale.h>
#include <string.h>

enum {
    /* libc writes a repetition out as copies. */
    LARGEST_EXPANSION = 2000,
    DEEPEST_GROUP = 32
};

static const char *bracket_end(const char *at)
{
    at += 1 + (at[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at++)
        if (at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
            at = strstr(at, ":]") + 1;
    return *at ? at : at - 1;
}

/* Of {M,N}. It leaves *at at the last character. */
static size_t largest_bound(const char **at)
{
    char *end;
    unsigned long least = strtoul(*at + 1, &end, 10);
    unsigned long most = *end == ',' ? strtoul(end + 1, &end, 10) : 0;
    *at = end - (*end != '}');
    return MIN(MAX(least, most), LARGEST_EXPANSION) + 1;
}

static struct error *check_cost(const char *pattern)
{
    size_t sizes[DEEPEST_GROUP + 1] = {0}, depth = 0, last = 0, total = 0;
    bool repeated = false;
    for (const char *at = pattern; *at; at++) {
        size_t added = 1;
        bool repeats = strchr("*+?{", *at);
        if (repeats && repeated)
            return error_new("a repetition cannot follow another; put the first in brackets");
        repeated = repeats;
        if (*at == '(') {
            if (depth == DEEPEST_GROUP)
                return error_new("the groups nest more than %d deep", DEEPEST_GROUP);
            sizes[++depth] = 0;
        } else if (*at == ')' && depth) {
            last = sizes[depth--];
            sizes[depth] += last;
        } else if (*at == '+' || *at == '{') {
            added = last * (*at == '{' ? largest_bound(&at) : 1);
        } else if (*at == '\\' && isdigit((unsigned char)at[1])) {
            return error_new("back-references are not supported");
        } else if (!repeats) {
            at = *at == '[' ? bracket_end(at) : at + (*at == '\\' && at[1]);
            last = 1;
        }
        sizes[depth] += added;
        total += added;
        if (total > LARGEST_EXPANSION)
            return error_new("with its repetitions written out, it has more than %d parts",
                             LARGEST_EXPANSION);
    }
    return NULL;
}

struct error *stap_regex_compile(regex_t *regex, const char *pattern)
{
    TRY(check_cost(pattern));
    locale_t bytes = newlocale(LC_ALL_MASK, "C", (locale_t)0), outer = uselocale(bytes);
    int failure = regcomp(regex, pattern, REG_EXTENDED);
    uselocale(outer);
    freelocale(bytes);
    if (!failure)
        return NULL;
    char message[128];
    regerror(failure, regex, message, sizeof message);
    return error_new("%c%s", tolower((unsigned char)*message), message + 1);
}
