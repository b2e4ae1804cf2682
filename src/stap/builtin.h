/* Functions that are written in C. Whatever the language can say is in tapsets/ instead. */
#pragma once

#include "stap/read.h"

struct stap_call {
    const struct stap_builtin *builtin;
    const union stap_value *arguments;
    union stap_value result;
    struct stap_runtime *runtime;
    struct stap_hit *hit;
    void *backend; /* the backend's `self` */
};

/* One name may have several rows, with different numbers of parameters. */
struct stap_builtin {
    const char *name; /* NULL ends a table */
    /* The result, a colon and the parameters: l is a long, s a string, v nothing. "s:ll" */
    const char *signature;
    /* Runs with the handler, on any arguments, and so may only look at what cannot have changed
     * since the hit. It returns true, or stap_fail().
     *
     * A builtin without one is *fetched*: each call of it becomes a STAP_READ_CALL, and the script
     * is refused unless the arguments can be worked out at the hit. */
    bool (*call)(struct stap_call *call);
    bool has_effect; /* so a call is kept even if its result is not used */
    int code;        /* for the table's owner */
};

/* Raises an error that the script can catch. Returns false. */
PRINTF_LIKE(2) bool stap_fail(struct stap_runtime *runtime, const char *format, ...);
/* A copy that lasts until the handler returns, cut to MAXSTRINGLEN. */
const char *stap_string(struct stap_runtime *runtime, const char *text, size_t size);
PRINTF_LIKE(2) const char *stap_stringf(struct stap_runtime *runtime, const char *format, ...);
/* Where the script prints. */
struct out *stap_output(struct stap_runtime *runtime);
