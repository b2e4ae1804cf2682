#include "base/json.h"

static void put_key(const struct json *json, const char *key)
{
    out_json_string(json->out, key);
    if (json->style == JSON_WIDE)
        out_char(json->out, ' ');
    out_char(json->out, ':');
    if (json->style != JSON_COMPACT)
        out_char(json->out, ' ');
}

static inline struct out *start_item(struct json *json, const char *key)
{
    struct json_container *open = &json->open;
    if (open->has_items)
        out_char(json->out, ',');
    if (open->line_break)
        out_string(json->out, open->line_break);
    else if (json->style != JSON_COMPACT && open->has_items)
        out_char(json->out, ' ');
    open->has_items = open->closer;
    if (key)
        put_key(json, key);
    return json->out;
}

struct out *json_item(struct json *json, const char *key)
{
    return start_item(json, key);
}

static void open_container(struct json *json, const char *key, char opener, char closer)
{
    BUG_UNLESS(json->depth < JSON_MAX_DEPTH);
    out_char(start_item(json, key), opener);
    json->outer[json->depth++] = json->open;
    json->open = (struct json_container){.closer = closer};
}

void json_object(struct json *json, const char *key)
{
    open_container(json, key, '{', '}');
}

void json_array(struct json *json, const char *key)
{
    open_container(json, key, '[', ']');
}

void json_end(struct json *json)
{
    BUG_UNLESS(json->depth);
    out_char(json->out, json->open.closer);
    json->open = json->outer[--json->depth];
}

void json_lines(struct json *json, const char *line_break)
{
    json->open.line_break = line_break;
}

void json_string(struct json *json, const char *key, const char *text)
{
    out_json_string(start_item(json, key), text);
}

void json_optional(struct json *json, const char *key, const char *text)
{
    if (text)
        json_string(json, key, text);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    out_unsigned(start_item(json, key), value, 0);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    out_signed(start_item(json, key), value, 0);
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}

void json_literal(struct json *json, const char *key, const char *text)
{
    out_string(start_item(json, key), text);
}

void json_printf(struct json *json, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    out_vprintf(start_item(json, key), format, arguments);
    va_end(arguments);
}
