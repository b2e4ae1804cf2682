/* A window is a fixed run of bytes from an address. It stands in for what the kernel cannot fetch:
 * a text with no zero at its end, or an element at an index that varies. Bytes that cannot be read
 * are stored as zeros, and never fail the hit. */
#pragma once

#include "probe/fetch/field_list.h"
#include "probe/fetch/location.h"

enum {
    WINDOW_PART = 512, /* bytes in one field: the kernel's arrays have at most 64 elements */
};

const char *window_type(size_t bytes, struct arena *arena);
/* Sets the field's fetch and type. Returns NULL, or why the address cannot be read. */
const char *window_fetch(struct probe_image *image, const struct probe_site *site,
                         struct value_storage start, size_t bytes, struct fetch_result *fetched);
