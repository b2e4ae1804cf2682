/* @define, and the expansion of what it defines. This comes before %( conditionals %). */
#pragma once

#include "base/text.h"
#include "stap/syntax/lexer.h"

struct stap_macro {
    const char *name; /* with its @ */
    const char **parameters;
    size_t parameter_count;
    const struct stap_token *body;
    size_t body_size;
};

typedef VEC(const struct stap_macro *) stap_macro_vec;

/* The macros of .stpm files, which every file sees. */
struct stap_macro_library {
    void *self;
    /* Leaves *found NULL if there is none. */
    struct error *(*find)(void *self, const char *name, const struct stap_macro **found);
    void (*offer_names)(void *self, struct nearest_name *nearest);
};

/* Takes the definitions out of the tokens, adding them to `macros`, and expands their uses. */
MUST_USE struct error *stap_expand_macros(stap_token_vec *tokens, stap_macro_vec *macros,
                                          const struct stap_macro_library *library,
                                          struct arena *arena);
/* Adds the definitions of a .stpm file, which may hold nothing else. */
MUST_USE struct error *stap_collect_macros(const stap_token_vec *tokens, stap_macro_vec *macros,
                                           struct arena *arena);
const struct stap_macro *stap_macro_named(const stap_macro_vec *macros, const char *name);

/* The first of `one` and `other` at or after `at` that is outside any nested %( %), or else the
 * last token. */
const struct stap_token *stap_skip_to(const struct stap_token *at, const char *one,
                                      const char *other);
