/* A checked script: names are bound, types are known, and reads have been found. */
#pragma once

#include "stap/backend.h"
#include "stap/syntax/parse.h"

/* What is known of a type. Those that must be equal form a tree, whose root has the answer. */
struct stap_typing {
    struct stap_typing *parent;
    enum stap_type type;
    struct stap_place place; /* that gave it */
    bool likely_string;      /* by code that was dropped, in case nothing else tells */
};

enum stap_type stap_type_of(struct stap_typing *typing);

enum {
    STAP_SHAPE_UNKNOWN = -1
};

struct stap_variable {
    const char *name;
    struct stap_place place;
    const struct stap_global *global; /* NULL for a local */
    uint32_t index;                   /* among the routine's locals, or the program's globals */
    int key_count;                    /* 0 for a scalar */
    struct stap_typing typing;
    struct stap_typing *keys;                     /* of a global */
    const struct stap_histogram_shape *histogram; /* or NULL */
    bool has_variance;
    bool assigned;
    bool live;      /* something that matters reads this local */
    bool displayed; /* the script never reads this global, so it is printed at the end */
};

typedef VEC(struct stap_variable *) stap_variable_vec;

/* The body of a handler or a function. A function that reads anything of the hit has a routine for
 * each place that calls it, since its reads differ from one to the next. */
struct stap_routine {
    const struct stap_function *function; /* NULL for a handler */
    struct stap_node *body;
    stap_variable_vec locals;      /* the parameters come first */
    struct stap_routine *overload; /* where `next` goes; or NULL */
    struct stap_typing result;
    bool gives_value;
    bool shared; /* by all who call it */
    bool active, recursive, gathered, typed;
    struct stap_code *code;
};

/* One of the reads that an expression may stand for, and the operands that make it that one. */
struct stap_choice {
    struct stap_read *read;
    struct stap_read **operands;
    struct stap_choice *next;
};

struct stap_fetch {
    struct stap_choice *choices;
    size_t choice_count, operand_count;
    enum stap_type type;
    bool has_gaps;       /* some operands have no read, as a null pointer has no members */
    const char *refusal; /* the whole message, which is an error only if the value matters */
};

/* Whether the handler must work the operands out, to know which read it is. */
static inline bool stap_fetch_chooses(const struct stap_fetch *fetch)
{
    return fetch->choice_count > 1 || fetch->has_gaps;
}

/* A probe at one site. */
struct stap_instance {
    struct stap_handler handler;
    struct stap_routine *routine;
    const char *name;        /* pn() */
    struct stap_place place; /* of the point, as the probe lists it */
    int64_t sequence;        /* of begin, end and error */
    bool never;
};

struct stap_program {
    struct arena arena;
    stap_variable_vec globals;
    VEC(struct stap_routine *) routines; /* some of which nothing calls in the end */
    VEC(struct stap_instance *) instances;
};

void stap_program_deinit(struct stap_program *program);
