/* The cache's copy of one mapped file. `fd` is open on it, and `id` is its elf_file_identity(). */
#pragma once

#include "binary/catalog.h"
#include "binary/elf/elf_file.h"

/* True if there is nothing to do, also because the file is too large to keep. */
bool cached_binary_is_current(const struct build_id *id, const struct elf_file *file, int fd);
MUST_USE struct error *cached_binary_store(const struct binary_key *key, const struct build_id *id,
                                           const struct elf_file *file, int fd);
