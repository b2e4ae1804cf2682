/* The files that the recorder has seen mapped, and what it has done about each. One thread at a
 * time. */
#pragma once

#include "base/map.h"
#include "binary/catalog.h"

struct seen_file {
    struct binary_key key; /* owns its path. Its time is that of the latest mapping */
    unsigned attempts;     /* to open it */
    struct build_id kept;  /* its cache entry, if it has no build-id */
    bool is_mapped;        /* as of the last forgetting */
};

/* Zeroed, it is empty. */
struct seen_files {
    struct map by_identity; /* of struct seen_file */
    size_t count_after_drop;
};

void seen_files_deinit(struct seen_files *files);

/* A file lasts until the next call that adds or drops. */
struct seen_file *seen_files_find(const struct seen_files *files, const struct binary_key *key);
/* Finds or adds. It may drop files that their build-id leads to, which only saved a look-up. */
struct seen_file *seen_files_add(struct seen_files *files, const struct binary_key *key);
/* Drops those that are not mapped, and were last mapped before `time`. */
void seen_files_drop_before(struct seen_files *files, uint64_t time);
