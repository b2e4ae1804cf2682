/* The definitions of the script and of the tapsets, by name. A built-in tapset is parsed only when
 * a name that it defines is wanted, which it shows by the first words of its lines. */
#pragma once

#include "base/intern.h"
#include "stap/syntax/parse.h"

/* Made by tapsets/embed.py. Ends with a row that has no name. */
extern const struct stap_source stap_tapsets[];

enum stap_name_kind {
    STAP_NAME_FUNCTION = 'f',
    STAP_NAME_GLOBAL = 'g',
    STAP_NAME_ALIAS = 'p', /* by its first component */
    STAP_NAME_MACRO = 'm',
};

struct stap_alias {
    const struct stap_probe *probe;
    const struct stap_point *name;
};

typedef VEC(const void *) stap_definition_vec;

struct stap_library {
    struct stap_syntax syntax;
    struct interner names; /* each after the letter of its kind */
    struct out key;
    VEC(struct stap_name *) entries; /* by the id of the name */
    VEC(struct stap_unit *) units;
    VEC(const struct stap_file *) scripts;
    struct error *error; /* the first from a tapset that was parsed on demand */
};

/* The arena must outlast the library, which must not move. */
void stap_library_init(struct stap_library *library, struct arena *arena);
void stap_library_deinit(struct stap_library *library);

/* Adds the .stp and .stpm files of a directory. One that does not parse is left out with a notice.
 */
MUST_USE struct error *stap_library_include(struct stap_library *library, const char *directory);
/* Parses a copy of the text, and adds its definitions. */
MUST_USE struct error *stap_library_add(struct stap_library *library, struct stap_source source,
                                        const struct stap_file **file);

/* Of the type that goes with the kind, in the order of their definition. */
const stap_definition_vec *stap_library_find(struct stap_library *library, enum stap_name_kind kind,
                                             const char *name);
/* Appends the names of one kind, without parsing anything. */
void stap_library_names(const struct stap_library *library, enum stap_name_kind kind,
                        string_vec *names);
/* Those of a family, or at least all of them whose second component is `second`, if that is given.
 */
const stap_definition_vec *stap_library_find_aliases(struct stap_library *library,
                                                     const char *family, const char *second);
