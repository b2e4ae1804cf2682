#include "record/inject/inject.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/elf_file.h"
#include "perfdata/record_builder.h"
#include "perfdata/rewrite.h"
#include "profile/sampled_binaries.h"
#include "record/inject/sleep_samples.h"
#include "record/inject/used_mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

struct injection {
    const struct inject_options *options;
    const char *path, *name; /* the name is NULL unless it is to replace the path in messages */
    int spool;
    char *spool_path;
    struct used_mappings used;
    struct sleep_samples sleeps;
    struct out record;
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

static struct error *add_build_id(struct injection *injection, struct perfdata_writer *writer,
                                  const struct sideband *record)
{
    if (!(record->mmap.prot & PROT_EXEC) || record->mmap.path[0] != '/')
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

/* The mapping as an MMAP2 record with its file's build-id; or as it is, if none is known. */
static const void *with_build_id(struct injection *injection, const struct sideband *record)
{
    enum {
        ID_SPACE = 20
    };
    const struct build_id *id = recording_build_id(injection->recording, record->mmap.path);
    if (record->mmap.build_id.size || sideband_is_kernel(record) || !id || !id->size ||
        id->size > ID_SPACE)
        return record->record;
    struct out *out = &injection->record;
    const char *old = record->record, *end = old + record_header(old).size;
    out->length = 0;
    record_begin(out, PERF_RECORD_MMAP2, record->misc | PERF_RECORD_MISC_MMAP_BUILD_ID);
    /* The process, the thread, the range and the offset. */
    out_bytes(out, old + sizeof(struct perf_event_header), 4 * sizeof(uint64_t));
    uint8_t identity[4 + ID_SPACE] = {(uint8_t)id->size};
    memcpy(identity + 4, id->bytes, id->size);
    out_bytes(out, identity, sizeof identity);
    put_u32(out, record->mmap.prot);
    put_u32(out, record->type == PERF_RECORD_MMAP2 ? record->mmap.flags : MAP_PRIVATE);
    out_bytes(out, record->mmap.path, (size_t)(end - record->mmap.path));
    if (out->length > RECORD_SIZE_MAX)
        return record->record;
    record_set_size(out, 0);
    return out->data;
}

static bool wants_build_ids(const struct inject_options *options)
{
    return options->build_ids || options->ids_in_mappings || options->only_used_mappings;
}

static struct error *edit_record(void *context, struct perfdata_writer *writer,
                                 struct rewritten_record *edited)
{
    struct injection *injection = context;
    const struct inject_options *options = injection->options;
    const struct sideband *other = edited->sideband;
    if (!other && options->sleeps)
        edited->record = sleep_samples_replace(&injection->sleeps, injection->recording,
                                               edited->record, edited->position);
    if (!other || (other->type != PERF_RECORD_MMAP && other->type != PERF_RECORD_MMAP2) ||
        !wants_build_ids(options))
        return NULL;
    if (options->only_used_mappings &&
        !used_mappings_has(&injection->used, other, edited->position)) {
        edited->record = NULL;
        return NULL;
    }
    TRY(add_build_id(injection, writer, other));
    if (options->ids_in_mappings || options->only_used_mappings)
        edited->record = with_build_id(injection, other);
    return NULL;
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

static struct error *copy_recording(struct injection *injection, struct perfdata_reader *reader)
{
    const struct inject_options *options = injection->options;
    struct recording *recording = injection->recording = reader_source(reader)->recording;
    injection->made_here = was_made_here(recording);
    if (wants_build_ids(options) && !injection->made_here)
        notice("%s was recorded on %s, so this machine's files are not asked for build-ids",
               recording->name, recording->hostname);
    struct writer_totals totals;
    TRY(rewrite_recording(reader,
                          &(struct rewrite_options){
                              .output = {options->output},
                              .edit = edit_record,
                              .complete = options->names ? add_names : NULL,
                              .context = injection,
                          },
                          &totals));
    if (reader_caveat(reader) && !options->quiet)
        notice("%s", reader_caveat(reader));
    return NULL;
}

/* Makes `injection->path` one that can be opened again. */
static struct error *spool_pipe(struct injection *injection)
{
    bool is_standard = text_equals(injection->path, "-");
    const char *path = is_standard ? "/dev/stdin" : injection->path;
    struct stat status;
    if (stat(path, &status) != 0 || S_ISCHR(status.st_mode))
        return NULL; /* the reader says what is wrong */
    injection->name = is_standard ? "standard input" : path;
    injection->path = path;
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return NULL;
    AUTO(close_at) int from = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_errno(errno, "cannot open %s", injection->name);
    const char *folder;
    if ((injection->spool = file_open_temporary(&folder)) < 0)
        return error_errno(errno, "cannot create a temporary file in %s", folder);
    AUTO_FREE char *buffer = xmalloc(RECORD_BLOCK_SIZE);
    for (ssize_t size; (size = read(from, buffer, RECORD_BLOCK_SIZE));) {
        if (size < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", injection->name);
        int code = write_all(injection->spool, buffer, (size_t)MAX(size, 0));
        if (code)
            return error_errno(code, "cannot copy %s to %s", injection->name, folder);
    }
    injection->path = injection->spool_path = xasprintf("/proc/self/fd/%d", injection->spool);
    return NULL;
}

/* Replaces `*reader`, which may be NULL. */
static struct error *reopen(const struct injection *injection, struct perfdata_reader **reader)
{
    if (*reader)
        reader_close(STEAL(*reader));
    TRY(reader_open(injection->path, reader));
    if (injection->name)
        reader_source(*reader)->recording->name = injection->name;
    return NULL;
}

static void injection_deinit(struct injection *injection)
{
    close_at(&injection->spool);
    free(injection->spool_path);
    interner_deinit(&injection->paths);
    used_mappings_deinit(&injection->used);
    sleep_samples_deinit(&injection->sleeps);
    out_deinit(&injection->record);
}

struct error *inject(const char *path, const struct inject_options *options)
{
    AUTO(injection_deinit)
    struct injection injection = {.options = options, .path = path, .spool = -1};
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    if (options->only_used_mappings || options->sleeps)
        TRY(spool_pipe(&injection));
    if (options->sleeps) {
        TRY(reopen(&injection, &reader));
        TRY(sleep_samples_pair(&injection.sleeps, reader, options->search));
    }
    if (options->only_used_mappings) {
        TRY(reopen(&injection, &reader));
        TRY(used_mappings_find(&injection.used, reader, options->search));
    }
    TRY(reopen(&injection, &reader));
    return copy_recording(&injection, reader);
}
