/* What the language asks of the side that knows probes, and what that side may ask in return.
 *
 * The checker expands aliases, has each primitive point resolved to sites, makes one handler for
 * each probe and site, and has each read bound as it finds it. The backend then arranges for the
 * handlers' reads to be fetched, and runs the handlers one at a time, in the order of time. */
#pragma once

#include "stap/builtin.h"

struct stap_code;

struct stap_handler {
    struct stap_site *site; /* handlers may share one */
    /* Those whose values it may ask for. Their operands are listed only if it asks for them too. */
    VEC(struct stap_read *) reads;
    const struct stap_code *code;
    void *data; /* the backend's */
};

/* In the order of the script, which is the order to run those of one hit in. Those of begin, end
 * and error are among them, since they have reads too. */
typedef VEC(struct stap_handler *) stap_handler_vec;

/* -D NAME=VALUE */
struct stap_limits {
    int64_t actions;       /* MAXACTION */
    int64_t slow_actions;  /* MAXACTION_INTERRUPTIBLE, for begin, end and error */
    int64_t nesting;       /* MAXNESTING */
    int64_t string_size;   /* MAXSTRINGLEN, with the zero byte */
    int64_t array_entries; /* MAXMAPENTRIES */
    int64_t errors;        /* MAXERRORS */
    int64_t skipped;       /* MAXSKIPPED: lost hits */
    int64_t backtrace;     /* MAXBACKTRACE */
};

/* What the command line says to the backend. */
struct stap_options {
    const char *command;   /* -c, as it was typed; or NULL */
    int pid;               /* -x, or 0 */
    const char *recording; /* -i, or NULL */
    const char *vmlinux;   /* or NULL */
    bool target_only;
    bool force;            /* -f */
    uint64_t timeout_ns;   /* -T, or 0 */
    uint64_t buffer_bytes; /* -s, or 0 */
    int verbosity;
    bool only_resolves; /* -l, -L or -p2: nothing will run */
    struct stap_limits limits;
    char **command_line;
};

/* Errors need no position: the checker adds the line and the caret. */
struct stap_backend {
    void *self;
    const struct stap_builtin *const *builtins; /* tables; ends with NULL */

    /* Appends the sites of a point, which last as long as the backend. It is also offered the
     * points with a wildcard in a component's name, which aliases may match too. A point that has
     * the form of none of its own gives no site and no error. An error says why one of its own has
     * no site, and is dropped if the point is optional; with the code ENOPKG, after a warning. */
    struct error *(*resolve)(void *self, const struct stap_point *point, stap_site_vec *sites);
    /* The forms that it resolves, for wildcards and suggestions: "kernel.function.return". Ends
     * with NULL. */
    const char *const *forms;
    /* Checks that the site can give a read, whose operands are bound already, and keeps what it
     * learns in read->data. This also answers @defined, and serves reads that turn out to be
     * unused, so it must not yet arrange for a fetch. A read that is the same at every hit may be
     * turned into a STAP_READ_NUMBER or STAP_READ_STRING. */
    struct error *(*bind)(void *self, struct stap_site *site, struct stap_read *read);
    /* For -L: appends " $name:type" for each variable of the site. */
    void (*list_variables)(void *self, struct stap_site *site, struct out *out);
    /* Sets the probes up, calls stap_run_begin(), starts the command, calls stap_run_handler() for
     * each hit until that returns false or the target, the time or the recording ends, and calls
     * stap_run_end(). It flushes stap_output() before it waits. */
    struct error *(*run)(void *self, const stap_handler_vec *handlers,
                         struct stap_runtime *runtime);
    void (*destroy)(void *self);
};

/* The first two return false once the script has called exit() or has failed. The hit is only
 * passed on to getters and builtins. */
bool stap_run_begin(struct stap_runtime *runtime, struct stap_hit *hit);
bool stap_run_handler(struct stap_runtime *runtime, const struct stap_handler *handler,
                      struct stap_hit *hit);
/* Runs the end handlers, or the error handlers if the script failed or `failed` is set. */
void stap_run_end(struct stap_runtime *runtime, struct stap_hit *hit, bool failed);
