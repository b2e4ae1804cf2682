#include "binary/cache/cache_edit.h"

#include "base/text.h"
#include "binary/cache/cache.h"
#include "binary/search.h"

#include <unistd.h>

/* Absolute, and without links if the file still exists. */
static char *origin_of(const struct cache_edit *edit, const char *path)
{
    char *real = *edit->root ? NULL : realpath(path, NULL);
    if (real || *path == '/' || *path == '[')
        return real ? real : xstrdup(path);
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *plain = text_after(path, "./");
    return xasprintf("%s/%s", here ? here : ".", plain ? plain : path);
}

static struct error *open_file(const struct cache_edit *edit, const char *path,
                               struct elf_file **file)
{
    AUTO_FREE char *rooted = xasprintf("%s%s", edit->root, path);
    return elf_file_open(rooted, file);
}

struct error *cache_edit_add(const struct cache_edit *edit, const char *path)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    TRY(open_file(edit, path, &file));
    if (file->size > cache_size_cap())
        return error_new("%s is larger than the cache; raise SONDE_CACHE_SIZE", path);
    AUTO_FREE char *origin = origin_of(edit, path);
    struct build_id id = elf_file_identity(file);
    /* A stripped program does not replace the copy that has the symbols. */
    AUTO_FREE char *held_path = cache_find(&id, CACHE_ELF);
    AUTO_PTR(elf_file_close)
    struct elf_file *held =
        held_path ? search_try(&(struct file_search){0}, &id, "%s", held_path) : NULL;
    if (!held || held->size <= file->size || !elf_file_has_code(file))
        TRY(cache_write(&id, origin, elf_file_has_code(file) ? CACHE_ELF : CACHE_DEBUG, file->data,
                        file->size));

    struct file_search search = {.symfs = *edit->root ? edit->root : NULL};
    AUTO_PTR(elf_file_close) struct elf_file *debug = NULL;
    if (file->build_id.size && elf_file_has_code(file) && !elf_file_has_dwarf(file))
        debug = search_debug_file(&search, file, origin, NEED_SYMTAB);
    if (debug && debug->size <= cache_size_cap() - file->size && !elf_file_has_code(debug))
        TRY(cache_write(&id, origin, CACHE_DEBUG, debug->data, debug->size));
    if (edit->verbose)
        notice("added %s %s", build_id_text(&id).text, origin);
    cache_touch(&id);
    cache_evict();
    return NULL;
}

/* Removes the entries that have the id, or the origin, or with neither all. */
static struct error *remove_entries(const struct cache_edit *edit, const struct build_id *id,
                                    const char *origin, const char *asked)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(&arena, &entries);
    bool found = !asked;
    VEC_FOREACH (entry, &entries) {
        if (id ? !build_id_equals(id, &entry->id) : origin && !text_equals(origin, entry->origin))
            continue;
        TRY(cache_remove(&entry->id, NULL));
        if (edit->verbose)
            notice("removed %s %s", build_id_text(&entry->id).text, entry->origin);
        found = true;
    }
    return found ? NULL
                 : error_new("%s is not in the cache; 'sonde buildid-cache --list' shows what is",
                             asked);
}

struct error *cache_edit_remove(const struct cache_edit *edit, const char *path_or_id)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    AUTO_PTR(error_free) struct error *error = open_file(edit, path_or_id, &file);
    struct build_id id = file ? elf_file_identity(file) : (struct build_id){0};
    if (!file && !build_id_parse(path_or_id, &id))
        return error_hint(STEAL(error), "--purge removes by path, and needs no file");
    return remove_entries(edit, &id, NULL, path_or_id);
}

struct error *cache_edit_purge(const struct cache_edit *edit, const char *path)
{
    AUTO_FREE char *origin = path ? origin_of(edit, path) : NULL;
    return remove_entries(edit, NULL, origin, path);
}
