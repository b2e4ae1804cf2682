#include "record/saving/seen_files.h"

#include <string.h>

enum {
    MOST_NEW_FILES = 4096
};

static void seen_file_destroy(struct seen_file *file)
{
    free((char *)file->key.path);
    free(file);
}

void seen_files_deinit(struct seen_files *files)
{
    MAP_FOREACH (slot, &files->by_identity)
        seen_file_destroy(map_slot_pointer(slot));
    map_deinit(&files->by_identity);
}

static uint64_t identity_of(const struct binary_key *key)
{
    return hash_bytes(key->build_id.bytes, key->build_id.size) ^ hash_text(key->path) ^ key->inode;
}

struct seen_file *seen_files_find(const struct seen_files *files, const struct binary_key *key)
{
    return map_get_pointer(&files->by_identity, identity_of(key));
}

static void drop(struct seen_files *files, uint64_t time, bool needs_build_id)
{
    AUTO(map_deinit) struct map all = files->by_identity;
    files->by_identity = (struct map){0};
    MAP_FOREACH (slot, &all) {
        struct seen_file *file = map_slot_pointer(slot);
        if (file->is_mapped || file->key.time >= time ||
            (needs_build_id && !file->key.build_id.size))
            map_set_pointer(&files->by_identity, slot->key, file);
        else
            seen_file_destroy(file);
    }
    files->count_after_drop = files->by_identity.count;
}

struct seen_file *seen_files_add(struct seen_files *files, const struct binary_key *key)
{
    struct seen_file *file = seen_files_find(files, key);
    if (!file) {
        if (files->by_identity.count > 2 * files->count_after_drop + MOST_NEW_FILES)
            drop(files, UINT64_MAX, true);
        file = NEW(struct seen_file);
        file->key = *key;
        file->key.path = xstrdup(key->path);
        map_set_pointer(&files->by_identity, identity_of(key), file);
    }
    file->key.time = MAX(file->key.time, key->time);
    return file;
}

void seen_files_drop_before(struct seen_files *files, uint64_t time)
{
    drop(files, time, false);
}
