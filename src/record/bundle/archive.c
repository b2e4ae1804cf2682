#include "record/bundle/archive.h"

#include "base/intern.h"
#include "base/output/file.h"
#include "base/text.h"
#include "binary/binary.h"
#include "binary/cache/cache.h"
#include "profile/sampled_binaries.h"
#include "record/bundle/tar.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#define ENTRIES ".build-id/"

struct packing {
    struct tar_writer tar;
    struct interner added;
    struct archive_totals *totals;
};

static void add_member(struct packing *packing, const struct build_id *id, const char *file,
                       const void *bytes, size_t size)
{
    struct build_id_text hex = build_id_text(id);
    AUTO_FREE char *name = xasprintf(ENTRIES "%.2s/%s/%s", hex.text, hex.text + 2, file);
    size_t known = packing->added.keys.count;
    if (intern_string(&packing->added, name) < known)
        return;
    tar_add(&packing->tar, name, bytes, size);
    packing->totals->files += !text_equals(file, CACHE_ORIGIN);
}

static void add_file(void *context, const struct binary_file *file)
{
    add_member(context, &file->id, CACHE_ORIGIN, file->origin, strlen(file->origin));
    add_member(context, &file->id, file->role, file->bytes, file->size);
}

static struct error *pack(struct out *out, const struct sampled_binaries *sampled,
                          const char *recording, struct archive_totals *totals)
{
    AUTO(mapped_file_deinit) struct mapped_file data = {0};
    if (recording)
        TRY(mapped_file_init(&data, recording));
    struct packing packing = {.totals = totals};
    tar_writer_init(&packing.tar, out);
    VEC_FOREACH (each, &sampled->list) {
        const char *lack = binary_visit_files(each->binary, add_file, &packing);
        if (lack)
            notice("not in the bundle: %s: %s", binary_path(each->binary), lack);
    }
    if (recording)
        tar_add(&packing.tar, path_basename(recording), data.data, data.size);
    tar_finish(&packing.tar);
    tar_writer_deinit(&packing.tar);
    interner_deinit(&packing.added);
    return out_finish(out);
}

struct error *archive_write(const char *recording, const char *bundle,
                            const struct catalog_options *options, bool with_recording,
                            struct archive_totals *totals)
{
    TRY(output_check(bundle, OUTPUT_BUNDLE));
    TRY(catalog_check_options(options));
    AUTO(sampled_binaries_deinit) struct sampled_binaries sampled = {0};
    TRY(sampled_binaries_read(&sampled, recording, options, LOOK_UP_LINES));

    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_init(&file, bundle, OUTPUT_BUNDLE));
    AUTO(out_deinit) struct out out = out_to_fd(file.fd);
    out.path = file.path;
    TRY(pack(&out, &sampled, with_recording ? recording : NULL, totals));
    return output_file_commit(&file);
}

/* Cached probes are not among the files: a bundle must not decide what gets probed. */
static const char *parse_member(const char *name, struct build_id *id)
{
    static const char *const files[] = {CACHE_ORIGIN,   CACHE_ELF,      CACHE_DEBUG,  CACHE_SPLIT,
                                        CACHE_KALLSYMS, CACHE_PERF_MAP, CACHE_JITDUMP};
    const char *rest = text_after(name, ENTRIES), *file = path_basename(name);
    if (!rest || file - rest < 4 || rest[2] != '/')
        return NULL;
    AUTO_FREE char *hex = xasprintf("%.2s%.*s", rest, (int)(file - rest - 4), rest + 3);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_equals(file, files[i]) && build_id_parse(hex, id))
            return files[i];
    return NULL;
}

static struct error *unpack_recording(struct tar_reader *tar)
{
    AUTO_FREE char *path = xasprintf("./%s", tar->name); /* so "-" is a name */
    AUTO(output_file_deinit) struct output_file file = {0};
    struct error *error = output_file_init(&file, path, OUTPUT_UNPACKED);
    if (error && error->code != EEXIST)
        return error;
    error = error_first(tar_copy(tar, error ? -1 : file.fd), error);
    if (!error)
        error = output_file_commit(&file);
    if (error && error->code != EEXIST)
        return error;
    notice(error ? "%s exists, so the bundle's recording was left in it" : "wrote the recording %s",
           tar->name);
    error_free(error);
    return NULL;
}

static struct error *unpack_member(struct tar_reader *tar, char origin[PATH_MAX],
                                   struct archive_totals *totals)
{
    struct build_id id;
    const char *file = parse_member(tar->name, &id);
    if (!file)
        return *tar->name && *tar->name != '.' && !strchr(tar->name, '/') ? unpack_recording(tar)
                                                                          : tar_copy(tar, -1);
    if (tar->size > cache_size_cap())
        return error_new("%s is larger than the cache; raise SONDE_CACHE_SIZE", tar->name);
    AUTO_CLOSE int fd = memfd_create("member", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot hold %s in memory", tar->name);
    TRY(tar_copy(tar, fd));
    if (text_equals(file, CACHE_ORIGIN)) {
        ssize_t size = pread(fd, origin, PATH_MAX - 1, 0);
        origin[MAX(size, 0)] = 0;
        return NULL;
    }
    totals->files++;
    return cache_copy(&id, origin, file, fd);
}

struct error *archive_unpack(const char *bundle, struct archive_totals *totals)
{
    AUTO(tar_reader_deinit) struct tar_reader tar = {0};
    TRY(tar_reader_init(&tar, bundle));
    /* The checksum comes last, and nothing is kept of a bundle that fails it. */
    for (int pass = 0; pass < 2; pass++, tar.in.pos = 0) {
        ZSTD_DCtx_reset(tar.unpacker, ZSTD_reset_session_only);
        char origin[PATH_MAX] = "";
        for (bool end = false;;) {
            TRY(tar_next(&tar, &end));
            if (end)
                break;
            TRY(pass ? unpack_member(&tar, origin, totals) : tar_copy(&tar, -1));
        }
    }
    cache_evict();
    return NULL;
}
