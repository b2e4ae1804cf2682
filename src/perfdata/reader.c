#include "perfdata/reader.h"

#include "base/file.h"
#include "base/input/mapping.h"
#include "base/out.h"
#include "base/parallel.h"
#include "base/terminal.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    READ_AHEAD_MAX = 64, /* blocks in which a pipe may still describe itself */
    BLOCKS_PER_CHECK = 16,
    PIPE_CAPACITY = 1 << 20,
};

/* The file, or one file of a directory. */
struct data_file {
    struct stream_input input;
    size_t file_size;
};

struct perfdata_reader {
    struct record_source source; /* first, so that it converts to the reader */
    struct recording recording;
    struct file_layout layout;
    VEC(struct data_file) parts;
    size_t current;
    struct record_stream stream;
    VEC(struct record_block) ahead;
    size_t ahead_taken, blocks_taken;
    struct stream_totals totals;
    const char *caveat;
    bool is_prepared;                 /* its reading is split into tasks */
    const uint8_t *spent, *spent_end; /* mapped bytes whose blocks have been released */
};

void reader_close(struct perfdata_reader *reader)
{
    for (size_t i = reader->ahead_taken; i < reader->ahead.count; i++)
        stream_free_block(&reader->ahead.items[i]);
    VEC_FREE(&reader->ahead);
    stream_deinit(&reader->stream);
    VEC_FOREACH (part, &reader->parts) {
        if (part->input.mapping)
            mapping_close(part->input.mapping);
        close_at(&part->input.fd);
    }
    VEC_FREE(&reader->parts);
    recording_deinit(&reader->recording);
    free(reader);
}

struct record_source *reader_source(struct perfdata_reader *reader)
{
    return &reader->source;
}

const char *reader_caveat(const struct perfdata_reader *reader)
{
    return reader->caveat;
}

const struct file_layout *reader_layout(const struct perfdata_reader *reader)
{
    return &reader->layout;
}

const struct stream_totals *reader_totals(const struct perfdata_reader *reader)
{
    return &reader->totals;
}

bool reader_reads(const struct perfdata_reader *reader, const char *path)
{
    struct stat named, read;
    if (stat(path, &named) != 0 || !S_ISREG(named.st_mode))
        return false;
    VEC_FOREACH (part, &reader->parts)
        if (fstat(part->input.fd, &read) == 0 && same_inode(&read, &named))
            return true;
    return false;
}

/* The bytes of records in a file, for showing progress; 0 for a pipe. */
static uint64_t reader_size(const struct perfdata_reader *reader)
{
    uint64_t size = 0;
    VEC_FOREACH (part, &reader->parts)
        size += part->input.seekable ? part->input.end - part->input.start : 0;
    return size;
}

bool reader_lacks_records(const struct perfdata_reader *reader)
{
    const struct stream_input *input = &reader->parts.items[0].input;
    return input->unfinished || reader->totals.cut || (input->open_ended && !reader->layout.pipe);
}

static void write_caveat(struct perfdata_reader *reader)
{
    const struct stream_totals *totals = &reader->totals;
    const struct stream_input *input = &reader->parts.items[0].input;
    AUTO(out_deinit) struct out text = {0};
    if (input->unfinished)
        out_printf(&text,
                   "; the recording was cut at offset 0x%" PRIx64
                   ", as its recorder did not finish it: `sonde repair` makes a whole file of it",
                   totals->offset);
    else if (reader_lacks_records(reader))
        out_printf(&text,
                   "; the recording was cut: its records end at offset 0x%" PRIx64
                   ", and `sonde repair` makes a whole file of them",
                   totals->offset);
    else if (reader->layout.features_cut)
        out_printf(&text,
                   "; the recording was cut at offset 0x%" PRIx64
                   ": it has all its records, but not all of its description",
                   reader->layout.file_size);
    if (totals->aux_bytes)
        out_printf(&text, "; %" PRIu64 " bytes of AUX data (a hardware trace) were not decoded",
                   totals->aux_bytes);
    if (totals->unknown_records)
        out_printf(&text, "; %" PRIu64 " records of unknown types, such as %u, were not decoded",
                   totals->unknown_records, totals->unknown_type);
    if (text.length)
        reader->caveat = arena_printf(&reader->recording.arena, "%s:%s", reader->recording.name,
                                      out_peek(&text) + 1);
}

static void finish_part(struct perfdata_reader *reader)
{
    struct stream_totals *sum = &reader->totals;
    const struct stream_totals *part = &reader->stream.totals;
    sum->compressed[0] += part->compressed[0];
    sum->compressed[1] += part->compressed[1];
    sum->aux_bytes += part->aux_bytes;
    sum->unknown_records += part->unknown_records;
    sum->unknown_type = MAX(sum->unknown_type, part->unknown_type);
    if (!sum->cut)
        sum->offset = part->offset;
    sum->cut |= part->cut;
    stream_deinit(&reader->stream);
    if (++reader->current < reader->parts.count)
        stream_init(&reader->stream, &reader->parts.items[reader->current].input,
                    &reader->recording);
    else
        write_caveat(reader);
}

/* Unmapping a large file's pages takes long. Here it overlaps the workers, as it cannot at the end.
 * The pages stay in the kernel's cache, and come back if they are read again. */
static void drop_spent_pages(struct perfdata_reader *reader)
{
    uintptr_t start = ALIGN_UP((uintptr_t)reader->spent, (uintptr_t)getpagesize());
    uintptr_t end = (uintptr_t)reader->spent_end / HUGE_PAGE * HUGE_PAGE;
    if (end > start) {
        madvise((void *)start, end - start, MADV_DONTNEED);
        reader->spent = (const uint8_t *)end;
    }
}

static struct error *next_block(struct record_source *source, struct record_block *block, bool *end)
{
    struct perfdata_reader *reader = (struct perfdata_reader *)source;
    if (!reader->is_prepared)
        drop_spent_pages(reader);
    *end = reader->ahead_taken == reader->ahead.count;
    if (!*end)
        *block = reader->ahead.items[reader->ahead_taken++];
    while (*end && reader->current < reader->parts.count) {
        const uint8_t *mapping = reader->stream.input.mapping;
        if (mapping && ++reader->blocks_taken % BLOCKS_PER_CHECK == 0)
            TRY(mapping_check(mapping));
        TRY(stream_next(&reader->stream, block, end));
        if (*end && mapping)
            TRY(mapping_check(mapping));
        if (*end)
            finish_part(reader);
    }
    if (reader->parts.count > 1) /* each file has its own order */
        block->rounds = 0;
    return NULL;
}

static size_t plan_tasks(struct record_source *source, size_t bytes)
{
    struct perfdata_reader *reader = (struct perfdata_reader *)source;
    size_t surveys = stream_plan(&reader->stream, bytes);
    reader->is_prepared = surveys;
    return surveys ? 1 + surveys : 0;
}

static struct record_block *prepare_task(struct record_source *source, size_t task)
{
    struct perfdata_reader *reader = (struct perfdata_reader *)source;
    if (!task) {
        drop_spent_pages(reader);
        return NULL;
    }
    struct record_survey *survey = &reader->stream.surveys.items[task - 1];
    survey_run(survey);
    return &survey->block;
}

static void release_block(struct record_source *source, struct record_block *block)
{
    struct perfdata_reader *reader = (struct perfdata_reader *)source;
    if (!block->owned && block->size) {
        reader->spent = block->data == reader->spent_end ? reader->spent : block->data;
        reader->spent_end = block->data + block->size;
    }
    stream_free_block(block);
}

struct error *reader_each_record(struct perfdata_reader *reader,
                                 struct error *(*visit)(void *, const void *, uint64_t),
                                 void *context)
{
    AUTO(progress_deinit) struct progress progress = progress_start("reading", reader_size(reader));
    uint64_t done = 0;
    for (bool end = false; !end;) {
        AUTO(stream_free_block) struct record_block block = {0};
        TRY(next_block(&reader->source, &block, &end));
        if (!reader->source.live)
            progress_update(&progress, done += block.size);
        for (size_t at = 0; at < block.size; at = record_after(&block, at))
            TRY(visit(context, block.data + at, record_file_offset(&block, at)));
    }
    return NULL;
}

struct visited_block {
    struct record_block block;
    struct error *error;
};

struct block_pass {
    struct record_source *source;
    struct error *(*visit)(void *context, const struct record_block *block);
    void *context;
    VEC(struct visited_block) batch;
};

/* One batch is visited while the next is surveyed. */
static void do_pass_task(void *context, size_t task, unsigned worker)
{
    struct block_pass *pass = context;
    if (task >= pass->batch.count) {
        prepare_task(pass->source, task - pass->batch.count);
        return;
    }
    struct visited_block *visited = &pass->batch.items[task];
    visited->error = pass->visit(pass->context, &visited->block);
}

struct error *reader_each_block(struct perfdata_reader *reader,
                                struct error *(*visit)(void *, const struct record_block *),
                                void *context)
{
    AUTO(progress_deinit) struct progress progress = progress_start("reading", reader_size(reader));
    AUTO_PTR(pool_destroy) struct thread_pool *pool = pool_create(parallel_workers());
    struct block_pass pass = {.source = &reader->source, .visit = visit, .context = context};
    size_t batch_bytes = record_batch_bytes(parallel_workers());
    struct error *error = NULL, *unread = NULL;
    bool end = false;
    for (uint64_t done = 0; !error && (!end || pass.batch.count);) {
        size_t preparations = done && !end ? plan_tasks(pass.source, batch_bytes) : 0;
        pool_run(pool, pass.batch.count + preparations, do_pass_task, &pass);
        VEC_FOREACH (visited, &pass.batch) {
            error = error_first(error, visited->error);
            release_block(pass.source, &visited->block);
        }
        pass.batch.count = 0;
        for (uint64_t limit = done + (done ? batch_bytes : 1); !error && !end && done < limit;) {
            struct record_block block = {0};
            unread = next_block(pass.source, &block, &end);
            end |= unread != NULL;
            VEC_PUSH(&pass.batch, (struct visited_block){block});
            done += block.size;
        }
        if (!reader->source.live)
            progress_update(&progress, done);
    }
    VEC_FREE(&pass.batch);
    return error_first(error, unread);
}

/* A file that cannot be mapped, as under a limit on address space, is read like a pipe. */
static void map_part(struct data_file *part, const struct stat *status)
{
    part->input.seekable = true;
    part->input.end = part->file_size = (size_t)status->st_size;
    part->input.mapping = mapping_open(part->input.fd, part->input.name, status);
    if (part->input.mapping)
        mapping_watch_recording(part->input.mapping, part->input.fd, false);
}

static struct error *open_failure(int code, const char *path)
{
    struct error *error = error_errno(code, "cannot open %s", path);
    struct stat status;
    if (code == EACCES && geteuid() && stat(path, &status) == 0 && !status.st_uid)
        return error_hint(error, "it is root's: read it with sudo, as it was recorded");
    return error;
}

static struct error *open_part(struct perfdata_reader *reader, const char *path,
                               struct stat *status)
{
    bool standard = text_equals(path, "-");
    struct data_file *part = VEC_ADD(&reader->parts);
    part->input = (struct stream_input){
        .name = arena_strdup(&reader->recording.arena, standard ? "standard input" : path),
        .fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC),
        .end = UINT64_MAX,
        .open_ended = true,
    };
    if (part->input.fd < 0 || fstat(part->input.fd, status) != 0)
        return open_failure(errno, part->input.name);
    if (S_ISREG(status->st_mode))
        map_part(part, status);
    else if (S_ISFIFO(status->st_mode))
        fcntl(part->input.fd, F_SETPIPE_SZ, PIPE_CAPACITY);
    return NULL;
}

/* `perf record --threads` writes the header to DIRECTORY/data, and the records to data.0... */
static struct error *open_other_parts(struct perfdata_reader *reader, const char *directory)
{
    AUTO_VEC string_vec names = {0};
    TRY(file_list(directory, &reader->recording.arena, &names));
    VEC_FOREACH (name, &names) {
        if (!text_after(*name, "data."))
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", directory, *name);
        struct stat status;
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        TRY(open_part(reader, path, &status));
        VEC_LAST(&reader->parts).input.swap = reader->parts.items[0].input.swap;
    }
    return NULL;
}

static struct error *read_start(const struct stream_input *input, uint8_t *start, size_t *size)
{
    while (*size < PIPE_HEADER_SIZE) {
        size_t room = PIPE_HEADER_SIZE - *size;
        ssize_t got = input->seekable ? pread(input->fd, start + *size, room, (off_t)*size)
                                      : read(input->fd, start + *size, room);
        if (got < 0)
            return error_errno(errno, "cannot read %s", input->name);
        if (!got)
            break;
        *size += (size_t)got;
    }
    return NULL;
}

/* A file's description comes last, so one that arrives through a pipe has to be stored first. */
static struct error *spool(struct data_file *part, const uint8_t *start)
{
    const char *directory;
    AUTO_CLOSE int pipe_fd = part->input.fd;
    part->input.fd = file_open_temporary(&directory);
    int code = part->input.fd < 0 ? errno : write_all(part->input.fd, start, PIPE_HEADER_SIZE);
    AUTO_FREE char *buffer = xmalloc(PIPE_CAPACITY);
    for (ssize_t got; !code && (got = read(pipe_fd, buffer, PIPE_CAPACITY)) != 0;)
        code = got < 0 ? errno : write_all(part->input.fd, buffer, (size_t)got);
    struct stat status;
    if (code || fstat(part->input.fd, &status) != 0)
        return error_errno(code ? code : errno, "cannot store %s in %s", part->input.name,
                           directory);
    map_part(part, &status);
    return NULL;
}

/* A pipe describes itself among its first records. */
static struct error *read_ahead(struct perfdata_reader *reader, struct header_parser *header_parser)
{
    reader->stream.describe = header_parser_add_record;
    reader->stream.context = header_parser;
    for (bool end = false; !end && reader->ahead.count < READ_AHEAD_MAX;) {
        struct record_block block = {0};
        TRY(stream_next(&reader->stream, &block, &end));
        if (!end)
            VEC_PUSH(&reader->ahead, block);
        end |= block.sample_count || block.rounds;
    }
    reader->stream.describe = NULL;
    reader->source.live = reader->stream.waited;
    return NULL;
}

static struct error *add_late_build_id(void *header_parser, struct perf_event_header header,
                                       struct cursor body)
{
    return header.type == RECORD_BUILD_ID ? header_parser_add_record(header_parser, header, body)
                                          : NULL;
}

/* Without a table of build-ids, they may be among the records. Damage is reported later. */
static void find_build_ids(struct perfdata_reader *reader, struct header_parser *header_parser)
{
    AUTO(stream_deinit) struct record_stream stream;
    stream_init(&stream, &reader->parts.items[0].input, &reader->recording);
    stream.describe = add_late_build_id;
    stream.context = header_parser;
    stream.skip_compressed = true;
    for (bool end = false; !end;) {
        AUTO(stream_free_block) struct record_block block = {0};
        error_free(stream_next(&stream, &block, &end));
    }
}

static struct error *describe(struct perfdata_reader *reader)
{
    struct data_file *part = &reader->parts.items[0];
    struct file_layout *layout = &reader->layout;
    AUTO(header_parser_deinit)
    struct header_parser header_parser = {.recording = &reader->recording};
    uint8_t start[PIPE_HEADER_SIZE];
    size_t size = 0;
    TRY(read_start(&part->input, start, &size));
    TRY(file_header_identify(start, size, &part->input, layout));
    if (!layout->pipe && !part->input.seekable)
        TRY(spool(part, start));
    layout->file_size = part->file_size;
    part->input.start = PIPE_HEADER_SIZE;
    if (!layout->pipe)
        TRY(file_header_read(&part->input, layout, &header_parser));
    if (part->input.mapping && part->input.unfinished)
        mapping_watch_recording(part->input.mapping, part->input.fd, true);
    stream_init(&reader->stream, &part->input, &reader->recording);
    if (layout->pipe)
        TRY(read_ahead(reader, &header_parser));
    if (part->input.seekable && part->input.open_ended &&
        !(layout->pipe && recording_maps_with_build_ids(&reader->recording)))
        find_build_ids(reader, &header_parser);
    return header_parser_complete(&header_parser);
}

static struct error *open_recording(struct perfdata_reader *reader, const char *path)
{
    struct stat status;
    bool directory = !text_equals(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    AUTO_FREE char *first = directory ? xasprintf("%s/data", path) : xstrdup(path);
    if (directory && access(first, F_OK) != 0 && errno == ENOENT)
        return error_new("%s is a directory without a recording: it has no file named data", path);
    TRY(open_part(reader, first, &status));
    if (isatty(reader->parts.items[0].input.fd))
        return error_new("cannot read a recording from a terminal: name a file with -i");
    reader->recording.name = reader->parts.items[0].input.name;
    reader->recording.origin.finished = S_ISREG(status.st_mode) ? status.st_mtime : 0;
    reader->recording.origin.finished_ns = status.st_mtim.tv_nsec;
    TRY(describe(reader));
    if (directory)
        return open_other_parts(reader, path);
    if (reader->recording.features[FEATURE_DIR_FORMAT].data)
        return error_new("%s is only a part of a recording: name the directory that holds it",
                         reader->recording.name);
    return NULL;
}

struct error *reader_open(const char *path, struct perfdata_reader **result)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NEW(struct perfdata_reader);
    reader->source = (struct record_source){.recording = &reader->recording,
                                            .next = next_block,
                                            .plan = plan_tasks,
                                            .prepare = prepare_task,
                                            .release = release_block};
    TRY(open_recording(reader, path));
    reader->source.size = reader_size(reader);
    *result = STEAL(reader);
    return NULL;
}
