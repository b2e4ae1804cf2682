/* A program being run. */
#pragma once

#include "stap/check/program.h"

extern const struct stap_limits stap_default_limits;

/* "NAME=VALUE", as -D gives it. */
MUST_USE struct error *stap_limits_set(struct stap_limits *limits, const char *setting);

struct stap_run_options {
    struct stap_limits limits;
    bool suppresses_errors;   /* they are counted, and the run goes on */
    bool skips_bad_variables; /* one that cannot be read at a hit is 0 */
    bool hides_globals;       /* those that nothing reads are not printed */
    bool quiet;               /* no warnings */
    bool forbids_commands;    /* system() fails */
};

/* Compiles the program. It borrows all its arguments but the options. */
MUST_USE struct error *stap_runtime_create(struct stap_program *program,
                                           const struct stap_backend *backend,
                                           const struct stap_run_options *options, struct out *out,
                                           struct stap_runtime **runtime);
void stap_runtime_destroy(struct stap_runtime *runtime);
DEFINE_AUTO(struct stap_runtime, stap_runtime_destroy)

/* "NAME=VALUE", as -G gives it. */
MUST_USE struct error *stap_runtime_set_global(struct stap_runtime *runtime, const char *setting);
/* Has the backend run the handlers. Their errors are told as they happen, and only set *failed. */
MUST_USE struct error *stap_runtime_run(struct stap_runtime *runtime, bool *failed);
