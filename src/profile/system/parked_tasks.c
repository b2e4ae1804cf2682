#include "profile/system/parked_tasks.h"

#include "base/text.h"

bool function_idles_go_thread(const struct code_function *function)
{
    static const char *const loops[] = {"schedule", "sysmon", "templateThread"};
    const char *name = function->raw_name ? text_after(function->raw_name, "runtime.") : NULL;
    for (size_t i = 0; name && i < COUNT_OF(loops); i++)
        if (text_equals(name, loops[i]))
            return true;
    return false;
}

const char *function_parked_tasks(const struct code_function *function)
{
    static const struct {
        const char *function, *tasks;
    } runtimes[] = {
        {IDLE_GO_THREAD, "goroutines"},
        {"uv__io_poll", "an event loop's callbacks and promises"},
    };
    for (size_t i = 0; function->raw_name && i < COUNT_OF(runtimes); i++)
        if (text_equals(function->raw_name, runtimes[i].function))
            return runtimes[i].tasks;
    return NULL;
}
