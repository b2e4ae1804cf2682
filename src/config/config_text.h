/* The text of a perfconfig file, whose syntax is git's: sections, comments, quotes and escapes. */
#pragma once

#include "base/arena.h"
#include "base/out.h"
#include "base/vec.h"

struct config_entry {
    const char *key; /* "section.name", in lower case */
    const char *value;
    const char *path;
    unsigned line;
    size_t start, end; /* in the text: from after the name to the value's last byte */
};

typedef VEC(struct config_entry) config_entry_vec;

/* Whatever their case, and with - and _ alike. */
bool config_keys_equal(const char *a, const char *b);
/* The spelling that all equal keys share. */
ALLOCATOR char *config_key_folded(const char *key);
/* Fails unless it is a section, a dot and a name that a file can hold. */
MUST_USE struct error *config_key_check(const char *key);

/* Appends the entries in their order. `path` is kept for messages. */
MUST_USE struct error *config_text_parse(const char *text, const char *path, struct arena *arena,
                                         config_entry_vec *entries);
/* Writes the text with a key's last value replaced, or with a line added. All else stays. */
MUST_USE struct error *config_text_set(const char *text, const char *path, const char *key,
                                       const char *value, struct out *changed);
