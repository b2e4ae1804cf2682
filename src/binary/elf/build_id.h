/* The GNU build-id, which tells one build of a file from another. */
#pragma once

#include "base/cursor.h"

enum {
    CONTENT_ID_SIZE = 16,
    BUILD_ID_MAX = 20 /* what the kernel and perf.data hold; a longer id is cut to it */
};

/* Zeroed beyond `size`, which is 0 if the id is unknown. */
struct build_id {
    uint8_t size;
    uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
/* Old recordings pad short ids with zeros, so the sizes may differ. An unknown id equals none. */
bool build_id_equals(const struct build_id *a, const struct build_id *b);
/* Lower-case hexadecimal. */
struct build_id_text build_id_text(const struct build_id *id);
MUST_USE bool build_id_parse(const char *text, struct build_id *id);
/* The id in a sequence of ELF notes. */
struct build_id build_id_in_notes(struct cursor notes);
/* Stands in for the id of something that has none. */
struct build_id build_id_of_contents(const void *bytes, size_t size);
