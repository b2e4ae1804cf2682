/* Errors are values that carry a message. A function that can fail returns NULL for success, or an
 * error that its caller then owns. Messages are lower case: the problem first, then the remedy. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define MUST_USE __attribute__((warn_unused_result))

struct error {
    char *message;
    int code;   /* the errno value behind it, or 0 */
    bool usage; /* the command line is at fault */
};

#define ERROR_CONSTRUCTOR MUST_USE __attribute__((returns_nonnull))
ERROR_CONSTRUCTOR PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
ERROR_CONSTRUCTOR PRINTF_LIKE(1) struct error *error_usage(const char *format, ...);
/* "MESSAGE: strerror(code)" */
ERROR_CONSTRUCTOR PRINTF_LIKE(2) struct error *error_errno(int code, const char *format, ...);
/* Puts "CONTEXT: " before the message. NULL stays NULL. */
MUST_USE PRINTF_LIKE(2) struct error *error_context(struct error *error, const char *format, ...);
/* Adds a line, usually the remedy. NULL stays NULL. */
MUST_USE PRINTF_LIKE(2) struct error *error_hint(struct error *error, const char *format, ...);
/* Keeps the first of two outcomes that failed, for clean-ups that can fail too. */
MUST_USE struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (try_error_)                                                                            \
            return try_error_;                                                                     \
    } while (0)

/* Prints "sonde: MESSAGE" on stderr, with control bytes other than newlines made harmless. */
PRINTF_LIKE(1) void notice(const char *format, ...);

/* A broken invariant, never bad input. */
_Noreturn void bug_at(const char *file, int line, const char *what);
/* Has bug_at() first call `excuse`, which ends the program if it knows of another cause. */
void bugs_may_be_excused(void (*excuse)(void));
#define BUG_UNLESS(condition) ((condition) ? (void)0 : bug_at(__FILE__, __LINE__, #condition))
