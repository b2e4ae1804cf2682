/* CoreCLR names its code in a perf map and a jitdump, if it is asked to. Only the jitdump has the
 * methods that were compiled ahead of time. */
#include "runtime/launch.h"
#include "runtime/runtime.h"

static void prepare_launch(struct runtime_launch *launch)
{
    if (!launch->may_write_maps || getenv("DOTNET_PerfMapEnabled") ||
        getenv("COMPlus_PerfMapEnabled"))
        return;
    runtime_launch_set(launch, "DOTNET_PerfMapEnabled", "1");
    runtime_launch_set(launch, "DOTNET_PerfMapJitDumpPath", "/tmp");
    /* With its default, .NET 10 leaves optimised and precompiled methods out. */
    if (!getenv("DOTNET_PerfMapStubGranularity"))
        runtime_launch_set(launch, "DOTNET_PerfMapStubGranularity", "2");
    runtime_launch_wrote_map(launch, &dotnet_runtime, "DOTNET_PerfMapEnabled=1");
}

static void remove_leftovers(const struct leftover_place *place)
{
    AUTO_FREE char *dump = xasprintf("jit-%d.dump", place->inner_pid);
    AUTO_FREE char *images = xasprintf("perfinfo-%d.map", place->inner_pid);
    leftover_remove(place, place->tmp, dump);
    leftover_remove(place, place->tmp, images);
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .files = (const char *const[]){"libcoreclr.so", "libclrjit.so", "libhostfxr.so",
                                   "libhostpolicy.so", "dotnet", NULL},
    .prepare_launch = prepare_launch,
    .remove_leftovers = remove_leftovers,
};
