#include "record/inject.h"

#include "base/text.h"
#include "binary/elf/elf_file.h"
#include "perfdata/rewrite.h"
#include "profile/sampled_binaries.h"

#include <sys/mman.h>
#include <sys/utsname.h>

struct injection {
    const struct inject_options *options;
    struct recording *recording;
    bool made_here;
    struct interner paths; /* those that were looked at */
};

static bool was_made_here(const struct recording *recording)
{
    struct utsname system;
    return !recording->hostname ||
           (uname(&system) == 0 && text_equals(system.nodename, recording->hostname));
}

/* A file that changed after the recording may be another build, and must not lend it its id. */
static bool is_mapped_file(const struct injection *injection, const struct sideband *record,
                           const struct stat *status)
{
    int64_t finished = injection->recording->origin.finished;
    return (!record->mmap.inode || record->mmap.inode == status->st_ino) &&
           (!finished || status->st_mtime <= finished);
}

static struct error *add_build_id(void *context, struct perfdata_writer *writer,
                                  const struct sideband *record)
{
    struct injection *injection = context;
    if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
        !(record->mmap.prot & PROT_EXEC) || record->mmap.path[0] != '/')
        return NULL;
    const char *path = record->mmap.path;
    size_t known = injection->paths.keys.count;
    if (record->mmap.build_id.size || !injection->made_here ||
        intern_string(&injection->paths, path) < known)
        return NULL;
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    error_free(elf_file_open(path, &file));
    if (!file || !file->build_id.size || !is_mapped_file(injection, record, &file->status))
        return NULL;
    return writer_add_build_id(writer, path, &file->build_id, sideband_is_kernel(record));
}

static struct error *add_names(void *context, struct perfdata_writer *writer)
{
    const struct injection *injection = context;
    const struct binary_origin *origin = &injection->recording->origin;
    if (!writer_path(writer))
        return NULL;
    AUTO(sampled_binaries_deinit) struct sampled_binaries sampled = {0};
    AUTO(out_deinit) struct out section = {0};
    TRY(sampled_binaries_name(&sampled, writer_path(writer), injection->options->search,
                              origin->names, origin->names_size, &section));
    recording_set_feature(injection->recording, FEATURE_SONDE_NAMES, section.data, section.length);
    return NULL;
}

struct error *inject(struct perfdata_reader *reader, const struct inject_options *options)
{
    struct recording *recording = reader_source(reader)->recording;
    struct injection injection = {
        .options = options, .recording = recording, .made_here = was_made_here(recording)};
    if (options->build_ids && !injection.made_here)
        notice("%s was recorded on %s, so this machine's files are not asked for build-ids",
               recording->name, recording->hostname);
    struct writer_totals totals;
    struct error *error = rewrite_recording(reader,
                                            &(struct rewrite_options){
                                                .output = {options->output},
                                                .observe = options->build_ids ? add_build_id : NULL,
                                                .complete = options->names ? add_names : NULL,
                                                .context = &injection,
                                            },
                                            &totals);
    interner_deinit(&injection.paths);
    return error;
}
