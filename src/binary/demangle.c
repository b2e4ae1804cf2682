#include "binary/demangle.h"

#include "base/out.h"
#include "base/text.h"

#include <libiberty/ansidecl.h>
#include <setjmp.h>

#define LIBIBERTY_H /* keeps out libiberty.h, which has its own xmalloc() and the like */
#include <libiberty/demangle.h>

enum {
    LONGEST_MANGLED = 8 << 10,    /* the demangler's stack grows with the name */
    LONGEST_DEMANGLED = 256 << 10 /* back references can double a name at every step */
};

struct result {
    struct out *text;
    jmp_buf too_long;
};

static void append(const char *text, size_t size, void *context)
{
    struct result *result = context;
    if (result->text->length + size > LONGEST_DEMANGLED)
        longjmp(result->too_long, 1);
    out_bytes(result->text, text, size);
}

static bool attempt(int (*demangler)(const char *, int, demangle_callbackref, void *),
                    const char *mangled, int options, struct out *text)
{
    struct result result = {text};
    text->length = 0;
    if (setjmp(result.too_long))
        return false;
    return demangler(mangled, options, append, &result);
}

char *demangle(const char *name, enum demangle_style style)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && !text_after(name, "_GLOBAL_")))
        return NULL;
    size_t length = strcspn(name, "@");
    if (length > LONGEST_MANGLED)
        return NULL;
    AUTO_FREE char *mangled = xstrndup(name, length);
    AUTO(out_deinit) struct out plain = {0};
    /* With its own limit, the library refuses every C++ name over 1 KB. */
    int options =
        DMGL_NO_RECURSE_LIMIT | (style == DEMANGLE_SIGNATURE ? DMGL_PARAMS | DMGL_ANSI : 0);
    /* A legacy Rust name is also a valid C++ one, so Rust goes first. */
    bool done = attempt(rust_demangle_callback, mangled, 0, &plain) ||
                attempt(cplus_demangle_v3_callback, mangled, options, &plain);
    char *suffix = done ? NULL : strchr(mangled, '.');
    if (suffix) {
        *suffix = 0;
        done = attempt(cplus_demangle_v3_callback, mangled, options, &plain);
    }
    return done ? xasprintf("%s%s", out_peek(&plain), name + length) : NULL;
}
