/* A source to its syntax tree, through macros and conditionals. */
#pragma once

#include "stap/syntax/conditionals.h"
#include "stap/syntax/macros.h"
#include "stap/syntax/tree.h"

enum {
    STAP_LARGEST_SOURCE = 4 << 20,
    STAP_MOST_KEYS = 9
};

/* What all the files of a run are parsed with. */
struct stap_syntax {
    struct arena *arena;
    string_vec arguments;
    struct stap_platform platform;
    struct stap_macro_library macros;
};

/* Fills a file that has only its source. */
MUST_USE struct error *stap_parse(struct stap_syntax *syntax, struct stap_file *file);
/* Adds the macros of a .stpm file. */
MUST_USE struct error *stap_parse_macros(struct stap_syntax *syntax,
                                         const struct stap_source *source, stap_macro_vec *macros);
