#include "push/labels.h"

#include "base/out.h"
#include "base/text.h"

#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

enum {
    MOST_GIVEN = 20, /* the server takes 30, with ours and those that it adds */
    LONGEST_NAME = 1024,
    LONGEST_VALUE = 2048,
    CONTAINER_ID_LENGTH = 64,
    SHORT_ID_LENGTH = 12,
};

static bool has_label(const push_label_vec *labels, const char *name)
{
    VEC_FOREACH (label, labels)
        if (text_equals(label->name, name))
            return true;
    return false;
}

void push_labels_offer(push_label_vec *labels, struct arena *arena, const char *name,
                       const char *value)
{
    if (!value || !*value || has_label(labels, name))
        return;
    AUTO(out_deinit) struct out text = {0};
    out_text(&text, value);
    if (text.length > LONGEST_VALUE)
        for (text.length = LONGEST_VALUE; (text.data[text.length] & 0xc0) == 0x80;)
            text.length--;
    VEC_PUSH(labels, (struct push_label){name, arena_strdup(arena, out_peek(&text))});
}

static struct error *check_name(const char *name)
{
    size_t length = strlen(name);
    if (!length || length > LONGEST_NAME || strspn(name, NAME_CHARACTERS) < length ||
        (*name >= '0' && *name <= '9'))
        return error_usage("--label: '%s' is not a name; use letters, underscores and, after the "
                           "first character, digits",
                           name);
    if (text_after(name, "__"))
        return error_usage("--label: names that start with __ are the server's; choose another");
    return NULL;
}

static struct error *parse_label(const char *text, struct arena *arena, push_label_vec *labels)
{
    char *rest = arena_strdup(arena, text);
    const char *name = text_trim(strsep(&rest, "=")), *value = rest ? text_unquote(rest) : "";
    if (!*value || strlen(value) > LONGEST_VALUE)
        return error_usage("--label: expected NAME=VALUE, with a value of 1 to %d bytes",
                           LONGEST_VALUE);
    TRY(check_name(name));
    if (!strcasecmp(name, "service") || !strcasecmp(name, "service_name"))
        name = "service_name";
    if (has_label(labels, name))
        return error_usage("--label: %s is given twice", name);
    if (labels->count == MOST_GIVEN)
        return error_usage("--label: the server takes few labels; give at most %d", MOST_GIVEN);
    push_labels_offer(labels, arena, name, value);
    return NULL;
}

/* A comma is part of the value unless what is on each side is a whole label. */
static bool is_list(const string_vec *parts)
{
    VEC_FOREACH (part, parts) {
        const char *sign = strchr(*part, '='), *quote = strpbrk(*part, "\"'");
        if (!sign || strchr(sign + 1, '=') || (quote && !strchr(quote + 1, *quote)))
            return false;
    }
    return parts->count > 0;
}

struct error *push_labels_parse(const string_vec *texts, struct arena *arena,
                                push_label_vec *labels)
{
    VEC_FOREACH (text, texts) {
        AUTO_VEC string_vec parts = {0};
        text_split(*text, ",", arena, &parts);
        if (!is_list(&parts)) {
            parts.count = 0;
            VEC_PUSH(&parts, *text);
        }
        VEC_FOREACH (part, &parts)
            TRY(parse_label(*part, arena, labels));
    }
    return NULL;
}

const char *cgroup_container(const char *path, struct arena *arena)
{
    const char *id = NULL;
    for (size_t length; *path; path += MAX(length, 1))
        if ((length = strspn(path, "0123456789abcdef")) == CONTAINER_ID_LENGTH)
            id = path;
    return id ? arena_printf(arena, "%.*s", SHORT_ID_LENGTH, id) : NULL;
}

const char *cgroup_service(const char *path, struct arena *arena)
{
    AUTO_VEC string_vec units = {0};
    text_split(path, "/", arena, &units);
    for (size_t i = units.count; i--;) {
        const char *unit = units.items[i];
        /* A scope below a user's manager is not that service's work. */
        if (text_ends_with(unit, ".scope"))
            break;
        if (text_ends_with(unit, ".service"))
            return arena_printf(arena, "%.*s",
                                (int)MIN(strcspn(unit, "@"), strlen(unit) - strlen(".service")),
                                unit);
    }
    return NULL;
}

bool cgroup_is_transient(const char *path)
{
    return text_ends_with(path, ".scope") && !text_ends_with(path, "/init.scope");
}

const char *push_name_of(const char *text, struct arena *arena)
{
    char *name = arena_strdup(arena, text);
    for (char *at = name; *at; at++)
        if (!strchr(NAME_CHARACTERS, *at))
            *at = '_';
    return name;
}
