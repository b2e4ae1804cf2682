#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

struct error *library_load(const char *soname, const char *package,
                           const struct library_symbol *symbols, size_t count, void *functions)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_new("cannot load %s; install the package %s", dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return error_new("%s lacks %s; update the package %s", soname, symbols[i].name,
                             package);
        memcpy((char *)functions + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}
