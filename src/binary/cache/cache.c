/* There are no locks. A file gets its name only when it is whole, a reader that has opened it keeps
 * it through an eviction, and a writer whose directory was evicted makes it again. */
#include "binary/cache/cache.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "binary/cache/trust.h"
#include "binary/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define DEFAULT_CAP (UINT64_C(2) << 30)
#define PARTIAL "partial-"

enum {
    ABANDONED_AFTER_S = 3600, /* a partial file's writer has surely been killed */
    WRITE_ATTEMPTS = 4,
    MOST_ENTRIES = 4096, /* so that weighing them stays quick */
};

static char *cache_root(bool create)
{
    const char *chosen = getenv(CACHE_FOLDER_VARIABLE);
    if (chosen)
        return private_directory(chosen, "sonde", create);
    return private_user_directory("XDG_CACHE_HOME", ".cache", "sonde", create);
}

/* Ids that recordings padded with zeros share the entry of the true id. */
static char *entry_path(const char *root, const struct build_id *id)
{
    struct build_id padded = *id;
    padded.size = BUILD_ID_MAX;
    return xasprintf("%s/v1/%s", root, build_id_text(&padded).text);
}

static char *find_entry(const struct build_id *id)
{
    AUTO_FREE char *root = id->size ? cache_root(false) : NULL;
    return root ? entry_path(root, id) : NULL;
}

char *cache_find(const struct build_id *id, const char *file)
{
    AUTO_FREE char *entry = find_entry(id);
    AUTO_FREE char *path = entry ? xasprintf("%s/%s", entry, file) : NULL;
    return path ? trusted_path(path) : NULL;
}

static char *perf_root(void)
{
    const char *chosen = getenv(CACHE_FOLDER_VARIABLE), *home = getenv("HOME");
    chosen = chosen ? chosen : getenv("PERF_BUILDID_DIR");
    return chosen ? xstrdup(chosen) : xasprintf("%s/.debug", home ? home : "/nonexistent");
}

char *cache_find_in_perf(const struct build_id *id, const char *file)
{
    if (!id->size)
        return NULL;
    AUTO_FREE char *root = perf_root();
    struct build_id_text hex = build_id_text(id);
    AUTO_FREE char *path = xasprintf("%s/.build-id/%.2s/%s/%s", root, hex.text, hex.text + 2, file);
    return trusted_path(path);
}

void cache_touch(const struct build_id *id)
{
    AUTO_FREE char *entry = find_entry(id);
    if (entry)
        utimensat(AT_FDCWD, entry, NULL, 0);
}

bool cache_holds(const struct build_id *id, const char *file, size_t least_size)
{
    AUTO_FREE char *path = cache_find(id, file);
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return false;
    cache_touch(id);
    return (size_t)status.st_size >= least_size;
}

/* What to write: bytes or, without them, what a descriptor holds. */
struct source {
    const void *bytes;
    size_t size;
    int fd;
    const struct build_id *id; /* that the copy must have, or NULL */
    bool extends;
};

/* Writes the part from `offset` on. */
static struct error *write_source(int to, const struct source *source, off_t offset,
                                  const char *path)
{
    if (source->bytes) {
        size_t done = MIN((size_t)offset, source->size);
        int code = write_all(to, (const char *)source->bytes + done, source->size - done);
        return code ? error_errno(code, "cannot write %s", path) : NULL;
    }
    /* This shares the blocks where the file system can, and refuses to cross to another. */
    while (copy_file_range(source->fd, &offset, to, NULL, INT32_MAX, 0) > 0)
        ;
    for (ssize_t sent; (sent = sendfile(to, source->fd, &offset, INT32_MAX));)
        if (sent < 0 && errno != EINTR)
            return error_errno(errno, "cannot write %s", path);
    if (!source->id)
        return NULL;
    AUTO_PTR(elf_file_close) struct elf_file *copy = NULL;
    TRY(elf_file_from_fd(to, path, &copy));
    if (!elf_file_is_build(copy, source->id))
        return error_new("cannot write %s: the file changed while it was copied", path);
    return NULL;
}

static struct error *write_file(const char *entry, const char *file, const struct source *source)
{
    AUTO_FREE char *partial = xasprintf("%s/" PARTIAL "XXXXXX", entry);
    AUTO_FREE char *path = xasprintf("%s/%s", entry, file);
    AUTO_CLOSE int fd = source->extends ? open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd >= 0)
        return write_source(fd, source, lseek(fd, 0, SEEK_END), path);
    fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot write %s", path);
    struct error *error = write_source(fd, source, 0, path);
    if (!error && rename(partial, path) != 0)
        error = error_errno(errno, "cannot write %s", path);
    if (error)
        unlink(partial);
    return error;
}

static struct error *write_entry(const struct build_id *id, const char *origin, const char *file,
                                 const struct source *source)
{
    if (!id->size)
        return error_new("cannot cache %s: it has no build-id; link it with --build-id", origin);
    AUTO_FREE char *root = cache_root(true);
    if (!root && getenv(CACHE_FOLDER_VARIABLE))
        return error_new(
            "cannot make a private cache in %s; give --buildid-dir a directory that only "
            "you can write to",
            getenv(CACHE_FOLDER_VARIABLE));
    if (!root)
        return error_new("cannot make a private cache; set XDG_CACHE_HOME to a directory that only "
                         "you can write to");
    AUTO_FREE char *path = entry_path(root, id);
    AUTO_FREE char *label = xasprintf("%s %s", build_id_text(id).text, origin);
    for (int attempt = 1;; attempt++) {
        AUTO_FREE char *entry = trusted_directory(path, true);
        struct source label_source = {.bytes = label, .size = strlen(label)};
        struct error *error = entry ? write_file(entry, CACHE_ORIGIN, &label_source)
                                    : error_errno(ENOENT, "cannot make %s", path);
        if (!error)
            error = write_file(entry, file, source);
        if (!error || error->code != ENOENT || attempt == WRITE_ATTEMPTS)
            return error;
        error_free(error);
    }
}

struct error *cache_write(const struct build_id *id, const char *origin, const char *file,
                          const void *bytes, size_t size)
{
    return write_entry(id, origin, file,
                       &(struct source){.bytes = bytes ? bytes : "", .size = size});
}

struct error *cache_copy(const struct build_id *id, const char *origin, const char *file, int fd)
{
    return write_entry(
        id, origin, file,
        &(struct source){.fd = fd, .id = text_ends_with(file, CACHE_ELF) ? id : NULL});
}

struct error *cache_extend(const struct build_id *id, const char *origin, const char *file,
                           const void *bytes, size_t size)
{
    return write_entry(id, origin, file,
                       &(struct source){.bytes = bytes, .size = size, .extends = true});
}

struct error *cache_extend_copy(const struct build_id *id, const char *origin, const char *file,
                                int fd)
{
    return write_entry(id, origin, file, &(struct source){.fd = fd, .extends = true});
}

static string_vec list_names(const char *directory, struct arena *arena)
{
    string_vec names = {0};
    error_free(file_list(directory, arena, &names));
    return names;
}

/* Removes `only`, or else all files but `spared`; then the entry, if it holds nothing more. */
static struct error *remove_files(const char *entry, const char *only, const char *spared)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = list_names(entry, &arena);
    bool emptied = true;
    VEC_FOREACH (name, &names) {
        if (text_equals(*name, CACHE_ORIGIN))
            continue;
        const char *path = arena_printf(&arena, "%s/%s", entry, *name);
        if (only ? !text_equals(*name, only) : spared && text_equals(*name, spared))
            emptied = false;
        else if (unlink(path) != 0 && errno != ENOENT)
            return error_errno(errno, "cannot remove %s", path);
    }
    if (emptied) {
        unlink(arena_printf(&arena, "%s/" CACHE_ORIGIN, entry));
        rmdir(entry);
    }
    return NULL;
}

struct error *cache_remove(const struct build_id *id, const char *file)
{
    AUTO_FREE char *entry = find_entry(id);
    return entry ? remove_files(entry, file, NULL) : NULL;
}

void cache_list(struct arena *arena, cache_entry_vec *entries)
{
    AUTO_FREE char *root = cache_root(false);
    if (!root)
        return;
    AUTO_VEC string_vec names = list_names(arena_printf(arena, "%s/v1", root), arena);
    VEC_FOREACH (name, &names) {
        struct cache_entry entry = {.origin = ""};
        if (!build_id_parse(*name, &entry.id))
            continue;
        entry.directory = arena_printf(arena, "%s/v1/%s", root, *name);
        AUTO_FREE char *label = file_read_trimmed("%s/" CACHE_ORIGIN, entry.directory);
        char *space = label ? strchr(label, ' ') : NULL;
        if (space) {
            *space = 0;
            entry.origin = arena_strdup(arena, space + 1);
            struct build_id exact;
            if (build_id_parse(label, &exact) && build_id_equals(&exact, &entry.id))
                entry.id = exact;
        }
        VEC_PUSH(entries, entry);
    }
}

/* perf links .build-id/XX/REST to ORIGIN/ID. */
void cache_list_perf(struct arena *arena, cache_entry_vec *entries)
{
    AUTO_FREE char *given = perf_root();
    AUTO_FREE char *root = trusted_path(given);
    if (!root)
        return;
    AUTO_VEC string_vec heads = list_names(arena_printf(arena, "%s/.build-id", root), arena);
    VEC_FOREACH (head, &heads) {
        const char *directory = arena_printf(arena, "%s/.build-id/%s", root, *head);
        AUTO_VEC string_vec tails = list_names(directory, arena);
        VEC_FOREACH (tail, &tails) {
            struct cache_entry entry = {.origin = ""};
            AUTO_FREE char *real = trusted_path(arena_printf(arena, "%s/%s", directory, *tail));
            if (!real || !build_id_parse(arena_printf(arena, "%s%s", *head, *tail), &entry.id))
                continue;
            entry.directory = arena_strdup(arena, real);
            real[path_basename(real) - real - 1] = 0;
            const char *origin = text_after(real, root);
            if (origin)
                entry.origin = arena_strdup(arena, origin + (text_after(origin, "/[") != NULL));
            VEC_PUSH(entries, entry);
        }
    }
}

uint64_t cache_size_cap(void)
{
    if (text_equals_nullable(getenv(CACHE_FOLDER_VARIABLE), "/dev/null"))
        return 0;
    const char *text = getenv("SONDE_CACHE_SIZE");
    uint64_t cap;
    return text && parse_size(text, &cap) ? cap : DEFAULT_CAP;
}

/* The bytes that eviction would free. It also clears away what killed writers left. */
static uint64_t weigh_entry(const char *entry, struct arena *arena)
{
    uint64_t size = 0;
    AUTO_VEC string_vec names = list_names(entry, arena);
    VEC_FOREACH (name, &names) {
        const char *path = arena_printf(arena, "%s/%s", entry, *name);
        struct stat status;
        if (text_equals(*name, CACHE_PROBES) || text_equals(*name, CACHE_ORIGIN) ||
            lstat(path, &status) != 0)
            continue;
        if (text_after(*name, PARTIAL) && time(NULL) - status.st_mtime > ABANDONED_AFTER_S)
            unlink(path);
        else
            size += (uint64_t)status.st_size;
    }
    return size;
}

void cache_evict(void)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(&arena, &entries);
    struct keyed *by_use = ARENA_ARRAY(&arena, struct keyed, entries.count);
    uint64_t *sizes = ARENA_ARRAY(&arena, uint64_t, entries.count), total = 0;
    for (size_t i = 0; i < entries.count; i++) {
        struct stat status = {0};
        stat(entries.items[i].directory, &status);
        uint64_t used = (uint64_t)status.st_mtime * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
        by_use[i] = (struct keyed){used, i};
        total += sizes[i] = weigh_entry(entries.items[i].directory, &arena);
    }
    sort_keyed(by_use, entries.count);
    uint64_t cap = cache_size_cap();
    for (size_t i = 0; i < entries.count && (total > cap || entries.count - i > MOST_ENTRIES);
         i++) {
        error_free(remove_files(entries.items[by_use[i].value].directory, NULL, CACHE_PROBES));
        total -= sizes[by_use[i].value];
    }
}
