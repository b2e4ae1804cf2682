/* Copies one blob out of the process. For code_cache.c. */
#pragma once

#include "runtime/hotspot/code_cache.h"

/* `header` is what was read at `start`. NULL if that is no finished blob. */
struct code_blob *code_blob_read(struct jvm *jvm, uint64_t start, struct cursor header);
/* Whether `header`, from the blob's address, is still that blob's. */
bool code_blob_has_header(const struct jvm *jvm, const struct code_blob *blob,
                          struct cursor header);
void code_blob_destroy(struct code_blob *blob);
DEFINE_AUTO(struct code_blob, code_blob_destroy)
