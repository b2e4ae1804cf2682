/* What the passes of the checker share. Each handler goes through them in this order. */
#pragma once

#include "stap/check/check.h"

struct stap_checker {
    struct stap_library *library;
    const struct stap_backend *backend;
    const struct stap_check_options *options;
    struct stap_program *program;
    struct arena *arena;
    struct map variables;                /* by struct stap_global */
    struct map filled;                   /* likewise */
    struct map routines;                 /* the shared ones, by struct stap_function */
    struct map traits;                   /* by struct stap_function */
    struct map warned;                   /* by the text at a place */
    VEC(const struct stap_file *) files; /* whose probes are part of the program */
    size_t nodes;                        /* made for routines */
    struct error *error;                 /* the first; the passes go on, but do less */
};

/* checker.c */

void stap_checker_fail(struct stap_checker *checker, struct error *error);
/* Once for each place. */
void stap_checker_warn(struct stap_checker *checker, struct stap_place place,
                       struct error *warning);
/* A tapset's own probes run if anything of it is used. */
void stap_checker_use(struct stap_checker *checker, const struct stap_file *file);

static inline bool stap_is_built_in(const struct stap_file *file)
{
    return file->source->kind == STAP_SOURCE_BUILT_IN;
}

/* points.c: aliases and wildcards to sites. */

/* From a primitive point out to the probe. */
struct stap_alias_path {
    const struct stap_probe *probe;
    const struct stap_point_use *use; /* of that probe, which led inward */
    const struct stap_alias_path *outer;
};

struct stap_expansion {
    const struct stap_alias_path *path;
    struct stap_point point;
    const char *name; /* of the outermost alias, or NULL */
    struct stap_site **sites;
    size_t site_count;
};

typedef VEC(struct stap_expansion) stap_expansion_vec;

MUST_USE struct error *stap_expand_probe(struct stap_checker *checker,
                                         const struct stap_probe *probe,
                                         stap_expansion_vec *expansions);

/* body.c: one body from the conditions, prologues, handler and epilogues. */

struct stap_node *stap_assemble_body(struct stap_checker *checker,
                                     const struct stap_expansion *expansion);
/* An @entry that depends on the script's state must be worked out by a handler of the entry. This
 * rewrites the body to take such values from there, and returns that handler's body, or NULL. */
struct stap_node *stap_split_entries(struct stap_checker *checker, struct stap_node **body);

/* names.c: names to variables and functions. */

/* NULL if the name is a local's. `function` is the one that it stands in, or NULL. */
const struct stap_global *stap_find_global(struct stap_checker *checker,
                                           const struct stap_node *node,
                                           const struct stap_function *function);
struct stap_variable *stap_global_variable(struct stap_checker *checker,
                                           const struct stap_global *global);
/* The first function that a call can mean, or the one that comes after `after`; or NULL. */
const struct stap_function *stap_find_function(struct stap_checker *checker,
                                               const struct stap_node *call,
                                               const struct stap_function *after);
const struct stap_builtin *stap_find_builtin(struct stap_checker *checker,
                                             const struct stap_node *call);
ERROR_CONSTRUCTOR struct error *stap_unknown_function(struct stap_checker *checker,
                                                      const struct stap_node *call);
/* Copies the body, and binds its variables. */
struct stap_routine *stap_routine_create(struct stap_checker *checker,
                                         const struct stap_function *function,
                                         const struct stap_node *body);
ERROR_CONSTRUCTOR struct error *stap_never_assigned(struct stap_checker *checker,
                                                    const struct stap_routine *routine,
                                                    const struct stap_variable *variable);

/* traits.c: what code does, also through the functions that it calls. */

enum stap_traits {
    STAP_HAS_EFFECT = 1, /* on anything but locals */
    STAP_READS_HIT = 2,
    STAP_READS_MEMORY = 4, /* of the hit, by an operand */
    STAP_READS_STATE = 8,
};

/* Of one node, without its children. */
unsigned stap_own_traits(struct stap_checker *checker, const struct stap_node *node);
unsigned stap_tree_traits(struct stap_checker *checker, const struct stap_node *node);

/* dead_code.c */

/* Drops what has no effect, such as the variables of an alias that its user ignores. */
void stap_drop_dead_code(struct stap_checker *checker, struct stap_routine *routine);

/* flow.c */

/* Resolves the calls of a handler, and finds its reads. */
void stap_follow_handler(struct stap_checker *checker, struct stap_instance *instance);

/* settle.c */

/* Rewrites a routine by what following it has shown. */
void stap_settle_routine(struct stap_checker *checker, struct stap_routine *routine);
/* Lists the reads that are left, and fails for any that was refused. */
void stap_gather_reads(struct stap_checker *checker, struct stap_instance *instance);

/* types.c */

void stap_infer_types(struct stap_checker *checker, struct stap_routine *routine);
/* Once all routines have been through the above. */
void stap_finish_types(struct stap_checker *checker);
