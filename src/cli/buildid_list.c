#include "binary/elf/elf_file.h"
#include "binary/kernel/running_kernel.h"
#include "cli/input.h"
#include "perfdata/reader.h"
#include "profile/sampled_binaries.h"
#include "view/text/build_ids.h"

struct buildid_list_settings {
    struct input_settings input;
    bool with_hits, kernel;
};

#define SETTINGS struct buildid_list_settings

static const struct option options[] = {
    {OPTIONS_OF(input, file_options)},
    {OPTION(FLAG, 'H', "with-hits", with_hits), NULL, "only the files that samples were in"},
    {OPTION(FLAG, 'k', "kernel", kernel), NULL, "print the running kernel's build-id instead"},
    {OPTION(COUNT, 'v', "verbose", input.profile.names.verbose), NULL,
     "say where binaries were sought"},
    {0},
};

static struct error *put_lone_id(struct out *out, struct build_id id, const char *owner)
{
    if (!id.size)
        return error_new("%s has no build-id", owner);
    build_id_write_line(out, &id, NULL, false);
    return NULL;
}

static int compare_paths(const void *a, const void *b)
{
    const struct sampled_binary *first = a, *second = b;
    int order = strcmp(binary_path(first->binary), binary_path(second->binary));
    return order ? order : COMPARE(binary_id(first->binary), binary_id(second->binary));
}

static struct error *put_recorded(struct out *out, struct buildid_list_settings *settings,
                                  struct perfdata_reader *reader)
{
    const struct recording *recording = reader_source(reader)->recording;
    if (recording->features[FEATURE_BUILD_ID].data && !settings->with_hits &&
        !recording_maps_with_build_ids(recording)) {
        VEC_FOREACH (entry, &recording->build_ids)
            build_id_write_line(out, &entry->id, entry->path, true);
        return NULL;
    }
    AUTO(sampled_binaries_deinit) struct sampled_binaries sampled = {0};
    TRY(sampled_binaries_find(&sampled, reader_source(reader), &settings->input.profile.names,
                              LOOK_UP_BRANCHES));
    VEC_SORT(&sampled.list, compare_paths);
    VEC_FOREACH (each, &sampled.list)
        if (binary_build_id(each->binary)->size || binary_traits(each->binary)->is_file)
            build_id_write_line(out, binary_build_id(each->binary), binary_path(each->binary),
                                true);
    input_warn_of_caveat(&settings->input, reader);
    return NULL;
}

static struct error *put_list(struct out *out, struct buildid_list_settings *settings)
{
    if (settings->kernel)
        return put_lone_id(out, kernel_build_id(), "the running kernel");
    const char *path;
    TRY(input_path(&settings->input, &path));
    AUTO_PTR(elf_file_close) struct elf_file *program = NULL;
    error_free(elf_file_open(path, &program));
    if (program)
        return put_lone_id(out, program->build_id, path);
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    return put_recorded(out, settings, reader);
}

static struct error *run(void *argument, struct invocation *invocation)
{
    invocation->pager = pager_start();
    return put_list(&invocation->out, argument);
}

const struct command buildid_list_command = {
    .name = "buildid-list",
    .summary = "list the build-ids in a recording",
    .usage = "[OPTIONS]",
    .description = "Prints the build-id and the path of each program and library that a recording "
                   "needs for its names. Given an ELF file, it prints that file's build-id.",
    .examples = "# what to fetch for reading a recording on another machine\n"
                "sonde buildid-list -i perf.data",
    .options = options,
    .lacks = "-m,--kernel-maps",
    .settings_size = sizeof(struct buildid_list_settings),
    .run = run,
};
