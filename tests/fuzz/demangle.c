/* A symbol's name, for each demangler. */
#include "binary/demangle/demangle.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const prefixes[] = {"", "_Z", "_R", "_D", "camlA"};
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        AUTO_FREE char *name = xasprintf("%s%s", prefixes[i], text);
        free(demangle(name, DEMANGLE_NAME));
        free(demangle(name, DEMANGLE_SIGNATURE));
    }
    free(demangle_ada(text));
    return 0;
}
