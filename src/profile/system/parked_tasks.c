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

/* The functions by which a runtime is known. */
static const struct runtime_loop {
    const char *name;  /* any part of the function's */
    const char *tasks; /* that it parks, or NULL */
    bool is_idle;      /* a thread that waits under it has found nothing to run */
} loops[] = {
    {IDLE_GO_THREAD, "goroutines", true},
    {"uv__io_poll", "an event loop's callbacks and promises", true},
    {"tokio::runtime::park::", "Tokio's tasks", true},
    {"tokio::runtime::scheduler::multi_thread::park::", "Tokio's tasks", true},
    {"tokio::runtime::driver::Driver::park", "Tokio's tasks", true},
    {"tokio::runtime::io::driver::Driver::turn", "Tokio's tasks", true},
    {"tokio::runtime::blocking::pool::Inner::run", "Tokio's tasks", true},
    {"BaseEventLoop._run_once", "asyncio's tasks", true},
    {"erts_check_io", "Erlang's processes", true},
    {"erts_schedule", "Erlang's processes", true},
    {"ethr_event_", NULL, true},
    {"java.lang.VirtualThread", "virtual threads", false},
    {"jdk.internal.vm.Continuation", "virtual threads", false},
    {"boost::asio::detail::scheduler::do_run_one", "Asio's handlers and coroutines", true},
    {"ThreadPoolExecutor.getTask", NULL, true},
    {"ForkJoinPool.awaitWork", NULL, true},
    {"CompileQueue::get", NULL, true},
    {"Monitor::wait_without_safepoint_check", NULL, true},
    {"rayon_core::sleep::", NULL, true},
    {"node::TaskQueue", NULL, true},
};

static const struct runtime_loop *loop_of(const struct code_function *function)
{
    if (!function->raw_name || function->level != LEVEL_USER)
        return NULL;
    const char *name = function_name(function);
    for (size_t i = 0; i < COUNT_OF(loops); i++)
        if (strstr(name, loops[i].name))
            return &loops[i];
    return NULL;
}

const char *function_parked_tasks(const struct code_function *function)
{
    const struct runtime_loop *loop = loop_of(function);
    return loop ? loop->tasks : NULL;
}

bool function_waits_for_work(const struct code_function *function)
{
    const struct runtime_loop *loop = loop_of(function);
    return loop && loop->is_idle;
}
