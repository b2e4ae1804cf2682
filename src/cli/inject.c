#include "record/inject/inject.h"
#include "cli/input.h"

struct inject_settings {
    struct input_settings input;
    struct inject_options inject;
};

#define SETTINGS struct inject_settings

static const struct option options[] = {
    {OPTION(STRINGS, 'i', "input", input.paths), "FILE",
     "the recording; standard input by default"},
    {OPTION(STRING, 'o', "output", inject.output), "FILE", "the copy; standard output by default"},
    {OPTION(FLAG, 'b', "build-ids", inject.build_ids), NULL,
     "add the build-ids of the mapped files that have not changed since"},
    {OPTION(FLAG, 0, "buildid-all", inject.build_ids)},
    {OPTION(FLAG, 0, "mmap2-buildid-all", inject.ids_in_mappings), NULL,
     "the same, and put each id in its file's mapping records"},
    {OPTION(FLAG, 'B', "mmap2-buildids", inject.only_used_mappings), NULL,
     "the same, and leave out the mappings of code that no sample needs"},
    {OPTION(FLAG, 's', "sched-stat", inject.sleeps), NULL,
     "merge sched_stat_* into sched_switch, whose stacks then weigh how long the threads slept"},
    {OPTION(FLAG, 'j', "jit", inject.names), NULL,
     "store the names of the sampled functions in the copy, so that it needs no jitdump or map"},
    {OPTIONS_OF(input, name_options)},
    {0},
};

static struct error *run(void *argument, struct invocation *invocation)
{
    struct inject_settings *settings = argument;
    if (!settings->input.paths.count)
        VEC_PUSH(&settings->input.paths, "-");
    const char *path = NULL;
    TRY(input_path(&settings->input, &path));
    settings->inject.quiet = settings->input.quiet;
    settings->inject.search = &settings->input.profile.names;
    return inject(path, &settings->inject);
}

const struct command inject_command = {
    .name = "inject",
    .summary = "copy a recording, adding build-ids or the names of JIT code",
    .usage = "[-b|-B] [-s] [--jit] [-i FILE] [-o FILE]",
    .description = "sonde reads jitdump files by itself and records build-ids as it goes, so it "
                   "needs no such step. This command keeps scripts that were written for perf "
                   "working. Unlike perf's, it writes no jitted-*.so files.",
    .examples = "# as in a script for perf\n"
                "sonde inject --jit -i perf.data -o perf.jit.data",
    .options = options,
    .lacks = "--known-build-ids --itrace "
             "--strip --aslr --convert-callchain --guest-data --guestmount "
             "--ignore-vmlinux --vm-time-correlation",
    .settings_size = sizeof(struct inject_settings),
    .defaults = &(const struct inject_settings){.inject.output = "-"},
    .run = run,
};
