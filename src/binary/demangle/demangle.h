/* The names of C++, Rust, D, OCaml, Ada and compiled Java, as people read them. */
#pragma once

#include "base/memory.h"

enum demangle_style {
    DEMANGLE_NAME,     /* "ns::f", as perf shows it */
    DEMANGLE_SIGNATURE /* "ns::f(int) const" */
};

/* For the caller to free; NULL if the name is not mangled. "@plt" and "@VERSION" are kept. A
 * clone's suffix (.cold, .isra.0, .llvm.123) is dropped from a name and kept after a C++ signature.
 * Ada is left out, as its names cannot be told from C's: see ada_units.h. */
MUST_USE char *demangle(const char *name, enum demangle_style style);
/* The same for a name that is known to be Ada's. */
MUST_USE char *demangle_ada(const char *name);
