#include "trace/latency_request.h"

#include "base/file.h"
#include "base/text.h"
#include "event/tracefs.h"
#include "query/key.h"

#include <fnmatch.h>
#include <strings.h>

#define SPACE " \t\r\n"

bool text_names_tracepoint(const char *text)
{
    /* A line of a function is all digits, and the tracepoints of 9p start with one. */
    return fnmatch("+([-a-zA-Z0-9_*?]):*([0-9])[a-zA-Z_*?]*([a-zA-Z0-9_*?])", text, FNM_EXTMATCH) ==
           0;
}

static enum span_scope scope_named(const char *word)
{
    static const char *const names[] = {
        [SPAN_THREAD] = "tid", [SPAN_PROCESS] = "pid", [SPAN_CPU] = "cpu"};
    for (enum span_scope scope = SPAN_THREAD; scope <= SPAN_CPU; scope++)
        if (strcasecmp(word, names[scope]) == 0)
            return scope;
    return SPAN_NONE;
}

struct error *span_match_parse(const char *text, struct arena *arena, struct span_match *start,
                               struct span_match *end)
{
    *start = *end = (struct span_match){0};
    for (char *rest = arena_strdup(arena, text ? text : "tid"); rest;) {
        char *second = strsep(&rest, ","), *first = text_trim(strsep(&second, "="));
        second = second ? text_trim(second) : NULL;
        enum span_scope scope = second ? SPAN_NONE : scope_named(first);
        if (!*first || (second && !*second) || (scope ? start->scope : start->field != NULL))
            return error_usage("--match takes a field, or one of tid, pid and cpu, or one of each, "
                               "not '%s'\nwrite START=END if the field has two names",
                               text);
        if (scope) {
            start->scope = scope;
        } else {
            start->field = key_named(first, true).field;
            end->field = key_named(second ? second : first, true).field;
        }
    }
    start->scope = end->scope = start->scope ? start->scope : SPAN_ANYWHERE;
    return NULL;
}

struct error *span_match_check(const struct span_match *match, const char *tracepoint,
                               const char *label)
{
    if (!match->field)
        return NULL;
    AUTO_FREE char *tracefs = NULL;
    TRY(tracefs_locate(&tracefs));
    int system_size = (int)strcspn(tracepoint, ":");
    AUTO_FREE char *format = file_read_trimmed("%s/events/%.*s/%s/format", tracefs, system_size,
                                               tracepoint, tracepoint + system_size + 1);
    AUTO_FREE char *scalar = xasprintf(" %s;", match->field);
    AUTO_FREE char *array = xasprintf(" %s[", match->field);
    if (!format || strstr(format, scalar) || strstr(format, array))
        return NULL;
    return error_usage("%s has no field '%s' to match by\nboth ends need it: name it in each "
                       "probe, or write --match START=END if it has two names",
                       label, match->field);
}

const char *spec_with_result(const char *spec, struct arena *arena)
{
    for (const char *word = spec + strcspn(spec, SPACE); *(word += strspn(word, SPACE));
         word += strcspn(word, SPACE)) {
        const char *after = text_after(word, "$" PROBE_FIELD_RESULT);
        if (text_after(word, PROBE_FIELD_RESULT "="))
            return spec;
        if (after && strchr(SPACE ":", *after))
            return arena_printf(arena, "%.*s" PROBE_FIELD_RESULT "=%s", (int)(word - spec), spec,
                                word);
    }
    return arena_printf(arena, "%s " PROBE_FIELD_RESULT "=$retval", spec);
}
