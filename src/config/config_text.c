#include "config/config_text.h"

#include "base/text.h"

#include <ctype.h>

#define BLANKS " \t\r\v\f"
#define ESCAPED "\n\t\b\\\""
#define ESCAPES "ntb\\\"" /* in the same order */

struct config_parser {
    const char *text, *at, *path;
    unsigned line;
    const char *section; /* NULL before the first */
    struct arena *arena;
    config_entry_vec *entries;
    const char *wanted; /* a section, or NULL */
    size_t wanted_end;  /* of the line of its last entry or heading; 0 if it has not come */
};

static int folded(char character)
{
    return character == '_' ? '-' : tolower((uint8_t)character);
}

bool config_keys_equal(const char *a, const char *b)
{
    for (; *a && folded(*a) == folded(*b); a++)
        b++;
    return !*a && !*b;
}

char *config_key_folded(const char *key)
{
    char *copy = xstrdup(key);
    for (char *at = copy; *at; at++)
        *at = (char)folded(*at);
    return copy;
}

static size_t name_length(const char *text, bool with_dots)
{
    size_t size = 0;
    while (isalnum((uint8_t)text[size]) || folded(text[size]) == '-' ||
           (with_dots && text[size] == '.'))
        size++;
    return size;
}

struct error *config_key_check(const char *key)
{
    const char *dot = strrchr(key, '.');
    if (key[name_length(key, true)] || !dot || *key == '.' || !dot[1])
        return error_usage("'%s' is not a key: expected SECTION.NAME, such as report.children",
                           key);
    return NULL;
}

static struct error *syntax_error(const struct config_parser *parser, const char *problem)
{
    return error_new("%s:%u: %s", parser->path, parser->line, problem);
}

static bool ends_line(char character)
{
    return strchr("\n#;", character);
}

static void skip_blanks(struct config_parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
}

static char *take_name(struct config_parser *parser, bool with_dots)
{
    size_t size = name_length(parser->at, with_dots);
    char *name = arena_copy(parser->arena, parser->at, size);
    for (size_t i = 0; i < size; i++)
        name[i] = (char)tolower((uint8_t)name[i]);
    parser->at += size;
    return name;
}

/* [name], or [name "part"] for name.part. */
static struct error *parse_section(struct config_parser *parser)
{
    parser->at++;
    skip_blanks(parser);
    AUTO(out_deinit) struct out name = {0};
    out_string(&name, take_name(parser, true));
    skip_blanks(parser);
    if (name.length && *parser->at == '"') {
        out_char(&name, '.');
        for (parser->at++; !strchr("\"\n", *parser->at); parser->at++) {
            parser->at += *parser->at == '\\' && !strchr("\n", parser->at[1]);
            out_char(&name, *parser->at);
        }
        parser->at += *parser->at == '"';
        skip_blanks(parser);
    }
    if (!name.length || *parser->at != ']')
        return syntax_error(parser, "expected a section, such as [report]");
    parser->at++;
    parser->section = arena_strdup(parser->arena, out_peek(&name));
    return NULL;
}

/* What follows a backslash. */
static struct error *take_escape(struct config_parser *parser, struct out *value)
{
    const char *next_line = text_after(parser->at + (*parser->at == '\r'), "\n");
    const char *escape = *parser->at ? strchr(ESCAPES, *parser->at) : NULL;
    if (!next_line && !escape)
        return syntax_error(parser, "a backslash needs n, t, b, \", \\ or a new line after it");
    if (escape)
        out_char(value, ESCAPED[strlen(ESCAPES) - strlen(escape)]);
    parser->line += next_line != NULL;
    parser->at = next_line ? next_line : parser->at + 1;
    return NULL;
}

/* Outside quotes, a run of blanks is one space, or nothing at either end. */
static struct error *parse_value(struct config_parser *parser, struct config_entry *entry)
{
    AUTO(out_deinit) struct out value = {0};
    bool quoted = false, spaced = false;
    entry->end = (size_t)(parser->at - parser->text);
    while (quoted ? !strchr("\n", *parser->at) : !ends_line(*parser->at)) {
        char character = *parser->at++;
        if (!quoted && strchr(BLANKS, character)) {
            spaced = value.length;
            continue;
        }
        out_repeat(&value, ' ', spaced);
        spaced = false;
        if (character == '\\')
            TRY(take_escape(parser, &value));
        else if (character == '"')
            quoted = !quoted;
        else
            out_char(&value, character);
        entry->end = (size_t)(parser->at - parser->text);
    }
    entry->value = arena_strdup(parser->arena, out_peek(&value));
    return quoted ? syntax_error(parser, "a quote is not closed") : NULL;
}

static struct error *parse_entry(struct config_parser *parser)
{
    const char *name = take_name(parser, false);
    size_t start = (size_t)(parser->at - parser->text);
    skip_blanks(parser);
    if (!*name || (*parser->at != '=' && !ends_line(*parser->at)))
        return syntax_error(parser, "expected NAME = VALUE");
    if (!parser->section)
        return syntax_error(parser, "expected a section, such as [report], before the first key");
    struct config_entry entry = {.key = arena_printf(parser->arena, "%s.%s", parser->section, name),
                                 .value = "true",
                                 .path = parser->path,
                                 .line = parser->line,
                                 .start = start,
                                 .end = start};
    if (*parser->at == '=') {
        parser->at++;
        TRY(parse_value(parser, &entry));
    }
    VEC_PUSH(parser->entries, entry);
    return NULL;
}

static struct error *parse(struct config_parser *parser)
{
    enum {
        LONGEST_SECTION = 256 /* since each key holds a copy */
    };
    const char *unmarked = text_after(parser->text, "\xef\xbb\xbf");
    parser->at = unmarked ? unmarked : parser->text;
    for (parser->line = 1; *parser->at; parser->line++) {
        skip_blanks(parser);
        bool is_blank = ends_line(*parser->at);
        if (*parser->at == '[')
            TRY(parse_section(parser));
        if (parser->section && strlen(parser->section) > LONGEST_SECTION)
            return syntax_error(parser, "a section's name is over the limit of 256 bytes");
        skip_blanks(parser);
        if (!ends_line(*parser->at))
            TRY(parse_entry(parser));
        parser->at += strcspn(parser->at, "\n");
        parser->at += *parser->at == '\n';
        if (!is_blank && parser->wanted && config_keys_equal(parser->section, parser->wanted))
            parser->wanted_end = (size_t)(parser->at - parser->text);
    }
    return NULL;
}

struct error *config_text_parse(const char *text, const char *path, struct arena *arena,
                                config_entry_vec *entries)
{
    return parse(
        &(struct config_parser){.text = text, .path = path, .arena = arena, .entries = entries});
}

static void put_value(struct out *out, const char *value)
{
    bool quoted = !*value || strpbrk(value, BLANKS "#;");
    out_string(out, quoted ? " = \"" : " = ");
    for (; *value; value++) {
        const char *escaped = strchr(ESCAPED, *value);
        if (escaped)
            out_printf(out, "\\%c", ESCAPES[strlen(ESCAPED) - strlen(escaped)]);
        else
            out_char(out, *value);
    }
    out_string(out, quoted ? "\"" : "");
}

struct error *config_text_set(const char *text, const char *path, const char *key,
                              const char *value, struct out *changed)
{
    TRY(config_key_check(key));
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC config_entry_vec entries = {0};
    const char *name = strrchr(key, '.') + 1;
    struct config_parser parser = {.text = text,
                                   .path = path,
                                   .arena = &arena,
                                   .entries = &entries,
                                   .wanted = arena_copy(&arena, key, (size_t)(name - 1 - key))};
    TRY(parse(&parser));
    for (size_t i = entries.count; i--;) {
        if (!config_keys_equal(entries.items[i].key, key))
            continue;
        out_bytes(changed, text, entries.items[i].start);
        put_value(changed, value);
        out_string(changed, text + entries.items[i].end);
        return NULL;
    }
    const char *newline = strstr(text, "\r\n") ? "\r\n" : "\n";
    size_t kept = parser.wanted_end ? parser.wanted_end : strlen(text);
    out_bytes(changed, text, kept);
    /* The last line may lack its end, or be continued. */
    if (kept && (text[kept - 1] != '\n' || (entries.count && VEC_LAST(&entries).end == kept)))
        out_string(changed, newline);
    if (!parser.wanted_end)
        out_printf(changed, "[%s]%s", parser.wanted, newline);
    out_printf(changed, "\t%s", name);
    put_value(changed, value);
    out_printf(changed, "%s%s", newline, text + kept);
    return NULL;
}
