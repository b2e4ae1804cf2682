/* How a name that the user typed is compared with a function's. A C++ or Rust name may leave out
 * its parameters, its template arguments and its leading scopes. */
#pragma once

#include "base/arena.h"
#include "binary/demangle/clone_suffix.h"

/* Only the functions of the best rank are probed. */
enum name_rank {
    RANK_NONE,
    RANK_TAIL,     /* "method" for ns::Class::method */
    RANK_TEMPLATE, /* "ns::f" for ns::f<int> */
    RANK_WHOLE,
};

struct name_query {
    const char *text;       /* as typed */
    const char *name;       /* without the parameters */
    const char *parameters; /* "(int) const", or NULL */
    const char *base;       /* the last component, without template arguments */
    bool is_glob;
    bool is_mangled;
};

struct name_query name_query_of(const char *text, bool is_glob, struct arena *arena);

struct function_name {
    const char *raw;        /* the symbol, without a clone's suffix */
    const char *name;       /* demangled */
    const char *parameters; /* or NULL */
};

struct function_name function_name_of(const char *symbol, struct arena *arena);
enum name_rank name_query_rank(const struct name_query *query, const struct function_name *name);
/* A quick test that spares demangling most symbols. */
bool name_query_may_match(const struct name_query *query, const char *symbol);

/* Code that was moved out of a function, and is jumped to. */
bool symbol_name_is_cold(const char *symbol);
/* That, or the rest of a function after a head that was inlined. Neither starts a call. */
bool symbol_name_is_fragment(const char *symbol);
bool symbol_name_is_mangled(const char *symbol);
