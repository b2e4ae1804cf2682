#include "base/error.h"

#include "base/memory.h"
#include "base/out.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (text) = xvasprintf(format, arguments);                                                    \
        va_end(arguments);                                                                         \
    } while (0)

static void replace_message(struct error *error, const char *before, const char *between,
                            const char *after)
{
    char *message = xasprintf("%s%s%s", before, between, after);
    free(error->message);
    error->message = message;
}

struct error *error_new(const char *format, ...)
{
    struct error *error = NEW(struct error);
    FORMAT_INTO(error->message, format);
    return error;
}

struct error *error_usage(const char *format, ...)
{
    struct error *error = NEW(struct error);
    FORMAT_INTO(error->message, format);
    error->usage = true;
    return error;
}

struct error *error_errno(int code, const char *format, ...)
{
    struct error *error = NEW(struct error);
    FORMAT_INTO(error->message, format);
    error->code = code;
    char buffer[128];
    replace_message(error, error->message, ": ", strerror_r(code, buffer, sizeof buffer));
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (error) {
        AUTO_FREE char *context = NULL;
        FORMAT_INTO(context, format);
        replace_message(error, context, ": ", error->message);
    }
    return error;
}

struct error *error_hint(struct error *error, const char *format, ...)
{
    if (error) {
        AUTO_FREE char *hint = NULL;
        FORMAT_INTO(hint, format);
        replace_message(error, error->message, "\n", hint);
    }
    return error;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void notice(const char *format, ...)
{
    AUTO_FREE char *message = NULL;
    FORMAT_INTO(message, format);
    AUTO(out_deinit) struct out out = out_to_fd(STDERR_FILENO);
    out_string(&out, "sonde: ");
    for (char *rest = message, *line; (line = strsep(&rest, "\n"));) {
        out_text(&out, line);
        out_char(&out, '\n');
    }
    out_flush(&out);
}

static void (*_Atomic bug_excuse)(void);

void bugs_may_be_excused(void (*excuse)(void))
{
    bug_excuse = excuse;
}

void bug_at(const char *file, int line, const char *what)
{
    void (*excuse)(void) = bug_excuse;
    if (excuse)
        excuse();
    (void)fprintf(stderr, "sonde: bug at %s:%d: expected %s\n", file, line, what);
    abort();
}
