#include "record/saving/cached_binary.h"

#include "base/text.h"
#include "binary/cache/cache.h"
#include "binary/cache/trust.h"
#include "binary/search.h"

#include <unistd.h>

/* One that lies beside the program, or in its container, is likely to vanish with it. */
static struct error *copy_debug_file(const struct binary_key *key, const struct elf_file *file)
{
    if (!file->build_id.size || elf_file_has_dwarf(file))
        return NULL;
    AUTO_FREE char *root = xasprintf("/proc/%d/root", key->pid);
    AUTO_PTR(elf_file_close)
    struct elf_file *debug =
        search_debug_file(&(struct file_search){0}, file, key->path, NEED_SYMTAB);
    if (!debug)
        debug =
            search_debug_file(&(struct file_search){.symfs = root}, file, key->path, NEED_SYMTAB);
    if (!debug || text_after(debug->path, "/usr/lib/debug/") ||
        debug->size > cache_size_cap() / 2 ||
        cache_holds(&file->build_id, path_basename(debug->path), debug->size))
        return NULL;
    bool foreign = file_is_foreign(&file->status) || file_is_foreign(&debug->status);
    return cache_write(&file->build_id, key->path, foreign ? CACHE_FOREIGN_DEBUG : CACHE_DEBUG,
                       debug->data, debug->size);
}

/* The copy of another user's file may be a third user's forgery, so its id is not enough. */
static bool has_foreign_copy(const struct build_id *id, int fd, size_t size)
{
    enum {
        CHUNK = 64 << 10
    };
    AUTO_FREE char *path = cache_find(id, CACHE_FOREIGN_ELF);
    AUTO(mapped_file_deinit) struct mapped_file held = {0};
    if (path)
        error_free(mapped_file_init(&held, path));
    AUTO_FREE void *chunk = xmalloc(CHUNK);
    for (size_t at = 0; held.size == size && at < size; at += CHUNK) {
        size_t length = MIN(size - at, (size_t)CHUNK);
        if (pread(fd, chunk, length, (off_t)at) != (ssize_t)length ||
            memcmp(chunk, held.data + at, length) != 0)
            return false;
    }
    cache_touch(id);
    return held.size == size;
}

bool cached_binary_is_current(const struct build_id *id, const struct elf_file *file, int fd)
{
    return file->size > cache_size_cap() || cache_holds(id, CACHE_ELF, file->size) ||
           (file_is_foreign(&file->status) && has_foreign_copy(id, fd, file->size));
}

struct error *cached_binary_store(const struct binary_key *key, const struct build_id *id,
                                  const struct elf_file *file, int fd)
{
    TRY(cache_copy(id, key->path, file_is_foreign(&file->status) ? CACHE_FOREIGN_ELF : CACHE_ELF,
                   fd));
    return copy_debug_file(key, file);
}
