#include "runtime/runtime.h"

#include "base/text.h"

#include <fnmatch.h>

const struct runtime *const all_runtimes[] = {
#define RUNTIME(name) &name##_runtime,
#include "runtime/runtimes.def"
#undef RUNTIME
    NULL,
};

const struct runtime *runtime_named(const char *name)
{
    const struct runtime *const *runtime = all_runtimes;
    while (*runtime && !text_equals((*runtime)->name, name))
        runtime++;
    return *runtime;
}

bool runtime_has_file(const struct runtime *runtime, const char *name)
{
    for (const char *const *pattern = runtime->files; pattern && *pattern; pattern++)
        if (**pattern == *name && fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

const struct runtime *runtime_of_file(const char *name)
{
    const struct runtime *const *runtime = all_runtimes;
    while (*runtime && !runtime_has_file(*runtime, name))
        runtime++;
    return *runtime;
}
