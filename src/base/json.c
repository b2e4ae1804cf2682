#include "base/json.h"

void json_put_lead(const struct json *json, const char *key)
{
    if (json->open.line_break)
        out_string(json->out, json->open.line_break);
    else if (json->style != JSON_COMPACT && json->open.has_items)
        out_char(json->out, ' ');
    if (!key)
        return;
    out_json_string(json->out, key);
    if (json->style == JSON_WIDE)
        out_char(json->out, ' ');
    out_char(json->out, ':');
    if (json->style != JSON_COMPACT)
        out_char(json->out, ' ');
}

static void open_container(struct json *json, const char *key, char opener, char closer)
{
    BUG_UNLESS(json->depth < JSON_MAX_DEPTH);
    out_char(json_item(json, key), opener);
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

void json_finish(struct json *json, const char *space)
{
    out_string(json->out, space);
    while (json->depth)
        json_end(json);
    out_char(json->out, '\n');
}

void json_lines(struct json *json, const char *line_break)
{
    json->open.line_break = line_break;
}

void json_string(struct json *json, const char *key, const char *text)
{
    out_json_string(json_item(json, key), text);
}

void json_optional(struct json *json, const char *key, const char *text)
{
    if (text)
        json_string(json, key, text);
}

void json_strings(struct json *json, const char *key, const string_vec *texts)
{
    json_array(json, key);
    VEC_FOREACH (text, texts)
        json_string(json, NULL, *text);
    json_end(json);
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}

void json_printf(struct json *json, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    out_vprintf(json_item(json, key), format, arguments);
    va_end(arguments);
}
