#include "runtime/launch.h"

#include "runtime/runtime.h"

void runtime_launch_set(struct runtime_launch *launch, const char *name, const char *value)
{
    VEC_PUSH(&launch->environment, arena_printf(&launch->arena, "%s=%s", name, value));
}

void runtime_launch_wrote_map(struct runtime_launch *launch, const struct runtime *runtime,
                              const char *how)
{
    VEC_PUSH(&launch->leftovers.maps,
             (struct switched_map){.runtime = runtime, .how = arena_strdup(&launch->arena, how)});
}

struct error *runtime_launch_create_live(struct runtime_launch *launch,
                                         const struct live_options *options,
                                         struct live_capture **live)
{
    launch->options = options;
    for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++)
        if ((*runtime)->prepare_launch && options->command && *options->command)
            (*runtime)->prepare_launch(launch);
    launch->options = NULL;
    VEC_PUSH(&launch->environment, NULL);
    struct live_options amended = *options;
    amended.environment = launch->environment.items;
    TRY(live_create(&amended, live));
    leftovers_begin(&launch->leftovers, live_command_pid(*live));
    for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++)
        VEC_PUSH(&launch->started, (*runtime)->start ? (*runtime)->start(*live) : NULL);
    launch->live = *live;
    live_source(*live)->recording->runtime_launch = launch;
    return NULL;
}

void runtime_launch_deinit(struct runtime_launch *launch)
{
    for (size_t i = 0; i < launch->started.count; i++)
        if (all_runtimes[i]->stop)
            all_runtimes[i]->stop(launch->started.items[i]);
    VEC_FREE(&launch->started);
    VEC_FREE(&launch->environment);
    leftovers_deinit(&launch->leftovers);
    arena_deinit(&launch->arena);
}
