/* A streaming JSON writer. It places the commas, colons and brackets, and keeps nothing of what it
 * wrote. Start with `struct json json = {.out = out}`.
 *
 * Each value comes with its key, which is NULL in an array and at the top. Keys and strings may be
 * untrusted. Nothing separates the values at the top, so JSON lines end in json_finish(). */
#pragma once

#include "base/out.h"
#include "base/vec.h"

enum json_style {
    JSON_COMPACT, /* {"a":1,"b":2} */
    JSON_SPACED,  /* {"a": 1, "b": 2} */
    JSON_WIDE,    /* {"a" : 1, "b" : 2}, as perf stat has it */
};

enum {
    JSON_MAX_DEPTH = 16
};

struct json_container {
    char closer; /* 0 at the top */
    bool has_items;
    const char *line_break;
};

struct json {
    struct out *out;
    enum json_style style;
    unsigned depth;
    struct json_container open, outer[JSON_MAX_DEPTH];
};

/* Each opens a container, and json_end() closes the innermost. */
void json_object(struct json *json, const char *key);
void json_array(struct json *json, const char *key);
void json_end(struct json *json);
/* Writes `space`, closes all that is open, and ends the line. */
void json_finish(struct json *json, const char *space);
/* Each further item of the open container starts with `line_break`, such as "\n\t". */
void json_lines(struct json *json, const char *line_break);

/* NULL is null. */
void json_string(struct json *json, const char *key, const char *text);
/* The same, but NULL writes nothing. */
void json_optional(struct json *json, const char *key, const char *text);
void json_strings(struct json *json, const char *key, const string_vec *texts);
void json_bool(struct json *json, const char *key, bool value);
/* The format gives a number, such as "%.2f", or a quoted string that needs no escaping. */
PRINTF_LIKE(3) void json_printf(struct json *json, const char *key, const char *format, ...);

void json_put_lead(const struct json *json, const char *key);

/* Starts an item, and returns the buffer to which the caller writes exactly one value. That may be
 * one which another writer made, in another style or on another thread. */
static inline struct out *json_item(struct json *json, const char *key)
{
    if (json->open.has_items)
        out_char(json->out, ',');
    if (key || json->open.line_break || json->style != JSON_COMPACT)
        json_put_lead(json, key);
    json->open.has_items = json->open.closer;
    return json->out;
}

static inline void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    out_unsigned(json_item(json, key), value, 0);
}

static inline void json_signed(struct json *json, const char *key, int64_t value)
{
    out_signed(json_item(json, key), value, 0);
}

/* Text that is JSON already: one value, such as "null" or "[]". */
static inline void json_literal(struct json *json, const char *key, const char *text)
{
    out_string(json_item(json, key), text);
}
