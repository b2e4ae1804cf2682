#include "binary/demangle.h"

#include "base/text.h"

#include <libiberty/ansidecl.h>

#define LIBIBERTY_H /* keeps out libiberty.h, which has its own xmalloc() and the like */
#include <libiberty/demangle.h>

enum {
    LONGEST_MANGLED = 16384, /* the demangler's stack use grows with the name */
};

char *demangle(const char *name, enum demangle_style style)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && !text_after(name, "_GLOBAL_")))
        return NULL;
    size_t length = strcspn(name, "@");
    if (length > LONGEST_MANGLED)
        return NULL;
    AUTO_FREE char *mangled = xstrndup(name, length);
    /* A legacy Rust name is also a valid C++ one, so Rust goes first. */
    char *plain = rust_demangle(mangled, 0);
    int options = style == DEMANGLE_SIGNATURE ? DMGL_PARAMS | DMGL_ANSI : 0;
    if (!plain)
        plain = cplus_demangle_v3(mangled, options);
    char *suffix = plain ? NULL : strchr(mangled, '.');
    if (suffix) {
        *suffix = 0;
        plain = cplus_demangle_v3(mangled, options);
    }
    if (!plain || !name[length])
        return plain;
    AUTO_FREE char *bare = plain;
    return xasprintf("%s%s", bare, name + length);
}
