/* The state of a run, as the interpreter and the language's builtins see it. */
#pragma once

#include "base/map.h"
#include "stap/run/code.h"
#include "stap/run/runtime.h"

enum {
    STAP_SCRATCH_SIZE = 1 << 16
};

struct stap_frame {
    const struct stap_code *code;
    const struct stap_instruction *at;
    union stap_value *registers;
};

struct stap_runtime {
    struct stap_program *program;
    const struct stap_backend *backend;
    struct stap_run_options options;
    struct out *out;
    struct stap_store *stores; /* by the index of the global */
    VEC(regex_t *) regexes;

    union stap_value *stack, *stack_end;
    struct stap_frame *frames; /* of the callers */
    struct map iterators;      /* by the address of the register that holds one */

    /* What lasts until the handler returns. */
    size_t scratch_used;
    struct arena spilled; /* strings that the scratch had no room for */
    size_t spilled_size;
    stap_garbage garbage;
    struct out text;              /* for one instruction or builtin to build a string in */
    const regex_t *matched_regex; /* NULL if the last match failed */
    const char *matched_text;

    struct out message; /* of the error being raised */
    const char *remedy; /* for it; or NULL */
    bool uncatchable;
    bool aborted; /* by abort(), which is no error */
    int64_t errors;
    bool exiting, failed;

    char *tokens; /* what tokenize() was last given */
    size_t tokens_used;
    int_vec commands; /* the pids that system() started */

    char scratch[STAP_SCRATCH_SIZE];
};

/* Room for a string of `size` characters, or as many as are allowed, which *size is set to. It has
 * its zero byte. */
char *stap_string_room(struct stap_runtime *runtime, size_t *size);
/* runtime->text, emptied. */
struct out *stap_text_start(struct stap_runtime *runtime);
const char *stap_text_finish(struct stap_runtime *runtime);

/* Fills routine->code of every routine that is in use. */
MUST_USE struct error *stap_compile(struct stap_runtime *runtime);
/* Returns the place of an error that nothing caught, which has no source if there was none. */
struct stap_place stap_interpret(struct stap_runtime *runtime, const struct stap_code *code,
                                 struct stap_hit *hit, int64_t actions);
/* Prints the globals that the script only writes. */
void stap_display_globals(struct stap_runtime *runtime);
/* As much of a text that outlasts the run as fits in a string. */
const char *stap_cut_constant(struct stap_runtime *runtime, const char *text);
