/* Strings that have a length: Go's, Rust's and Zig's, C++'s strings and views, and any struct of
 * just a pointer to bytes and their number. */
#pragma once

#include "probe/fetch/field_list.h"
#include "probe/fetch/value.h"

/* Offsets are in bytes, within the object. */
struct text_layout {
    enum {
        TEXT_PLAIN,
        TEXT_LIBCXX,        /* a short text is in the object, in place of the two */
        TEXT_COPY_ON_WRITE, /* libstdc++'s old ABI: `length` counts from the text */
    } kind;
    int64_t pointer, length;
    unsigned length_size;
    bool is_string; /* the language says so; otherwise these may be any bytes */
    bool is_view;   /* and it is C++'s or Rust's that owns nothing */
};

MUST_USE bool text_layout_of(struct probe_image *image, struct ctype type,
                             struct text_layout *layout);
/* Records up to `limit` bytes of the text, or the default if that is 0. */
MUST_USE struct error *text_fetch(const struct probe_value *object,
                                  const struct text_layout *layout, size_t limit,
                                  struct fetch_result *fetched);
/* The same for a text that starts where the value is, and ends at a zero or after `bound` bytes. */
MUST_USE struct error *text_fetch_bounded(const struct probe_value *start, size_t bound,
                                          struct fetch_result *fetched);
