/* From parsed scripts to a program. */
#pragma once

#include "stap/check/library.h"
#include "stap/check/program.h"

struct stap_check_options {
    bool lists;       /* -l and -L: keep every variable, and refuse no read */
    bool only_points; /* -l */
    bool skips_bad_variables;
    bool quiet;  /* -w */
    bool strict; /* -W */
};

/* Checks the library's scripts. The program's arena must be the library's. */
MUST_USE struct error *stap_check(struct stap_library *library, const struct stap_backend *backend,
                                  const struct stap_check_options *options,
                                  struct stap_program *program);

/* -p2: the globals, functions and probes, with their types and reads. */
void stap_program_print(struct out *out, const struct stap_program *program);
/* -l and -L */
void stap_program_list(struct out *out, const struct stap_program *program,
                       const struct stap_backend *backend, bool with_variables);
