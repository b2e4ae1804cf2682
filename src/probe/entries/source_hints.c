#include "probe/entries/source_hints.h"

#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/sites/source.h"

#include <ctype.h>

void source_reader_deinit(struct source_reader *reader)
{
    source_text_deinit(&reader->text);
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* How many characters the string or the character constant at `text` has; 1 for a lone quote. */
static size_t literal_length(const char *text)
{
    size_t length = 1;
    while (text[length] && text[length] != *text)
        length += 1 + (text[length] == '\\' && text[length + 1]);
    return text[length] ? length + 1 : 1;
}

/* Counts a word between the braces that follow a line; -1 if there are none. */
static int count_in_body(const struct source_text *text, size_t line, const char *word,
                         bool as_call)
{
    size_t wanted = word_length(word);
    bool in_comment = false;
    int count = 0;
    for (int depth = 0; line < text->lines.count; line++) {
        for (const char *at = text->lines.items[line];
             *at && (in_comment || !text_after(at, "//"));) {
            size_t length = MAX(word_length(at), 1);
            if (text_after(at, in_comment ? "*/" : "/*")) {
                in_comment = !in_comment;
                length = 2;
            } else if (in_comment) {
                length = 1;
            } else if (*at == '"' || *at == '\'') {
                length = literal_length(at);
            } else if (*at == '{') {
                depth++;
            } else if (*at == '}' && --depth <= 0) {
                return count;
            } else if (depth && length == wanted && !strncmp(at, word, wanted) &&
                       (!as_call || strspn(at + length + strspn(at + length, " "), "(<"))) {
                count++;
            }
            at += length;
        }
    }
    return -1;
}

/* `use` is how the attribute starts, as "((noinline". */
static const char *find_attribute_macro(const struct source_text *text, const char *use)
{
    VEC_FOREACH (line, &text->lines) {
        const char *name = text_after(*line, "#define ");
        if (name && strstr(name, use))
            return name;
    }
    return NULL;
}

static bool read_file_of(struct source_reader *reader, Dwarf_Die *function)
{
    const char *file = die_file(function, DW_AT_decl_file);
    if (file && file != reader->file) {
        Dwarf_Die origin = die_origin(function);
        const char *path = source_path(&origin, file, &reader->image->arena);
        source_text_deinit(&reader->text);
        reader->text = (struct source_text){0};
        reader->file = file;
        error_free(probe_source_init(&reader->text, reader->image, path));
        reader->noinline_macro = find_attribute_macro(&reader->text, "((noinline");
        reader->noipa_macro = find_attribute_macro(&reader->text, "((noipa");
    }
    return file != NULL;
}

static int count_word(struct source_reader *reader, Dwarf_Die *function, const char *word,
                      bool as_call)
{
    return read_file_of(reader, function)
               ? count_in_body(&reader->text, die_number(function, DW_AT_decl_line, 0) - 1, word,
                               as_call)
               : -1;
}

bool source_may_expand_macro(struct source_reader *reader, Dwarf_Die *function, unsigned line,
                             unsigned column, const char *callee)
{
    if (!read_file_of(reader, function) || line - 1 >= reader->text.lines.count ||
        column - 1 >= strlen(reader->text.lines.items[line - 1]))
        return true;
    const char *word = reader->text.lines.items[line - 1] + column - 1;
    size_t length = word_length(word);
    return length && word[length + strspn(word + length, " ")] == '(' &&
           !memmem(callee, strlen(callee), word, length);
}

static bool names_attribute(const char *line, const char *attribute, const char *macro)
{
    for (const char *end = line + strcspn(line, "{/"); line < end;) {
        size_t length = word_length(line);
        const char *word = strcasestr(line, attribute);
        if ((word && word < line + length) ||
            (macro && length && length == word_length(macro) && !strncmp(line, macro, length)))
            return true;
        line += MAX(length, 1);
    }
    return false;
}

static bool has_attribute(const struct source_reader *reader, Dwarf_Die *function,
                          const char *attribute, const char *macro)
{
    size_t line = die_number(function, DW_AT_decl_line, 0) - 1;
    if (line >= reader->text.lines.count)
        return false;
    const char *own = reader->text.lines.items[line];
    const char *before = line ? reader->text.lines.items[line - 1] : "";
    /* The line before may be another declaration, a directive or a comment. */
    return names_attribute(own, attribute, macro) ||
           (!strpbrk(before, ";}#/") && names_attribute(before, attribute, macro));
}

bool source_forbids_inlining(struct source_reader *reader, Dwarf_Die *function)
{
    return read_file_of(reader, function) &&
           has_attribute(reader, function, "noinline", reader->noinline_macro);
}

bool source_says_noipa(struct source_reader *reader, Dwarf_Die *function)
{
    return read_file_of(reader, function) &&
           has_attribute(reader, function, "noipa", reader->noipa_macro);
}

bool source_may_call(struct source_reader *reader, Dwarf_Die *function)
{
    const char *name = dwarf_diename(function);
    if (!name || !*name || !read_file_of(reader, function) || !reader->text.lines.count)
        return true;
    size_t own = die_number(function, DW_AT_decl_line, 0) - 1;
    for (size_t i = 0; i < reader->text.lines.count; i++) {
        const char *line = reader->text.lines.items[i], *word = strstr(line, name);
        /* A declaration starts at the margin. */
        if (word && i != own && word_length(word) == word_length(name) &&
            (isspace((unsigned char)*line) || line + strcspn(line, "{#") < word))
            return true;
    }
    return false;
}

int source_count_calls(struct source_reader *reader, Dwarf_Die *function, const char *callee)
{
    return count_word(reader, function, callee, true);
}

enum source_answer source_body_loops(struct source_reader *reader, Dwarf_Die *function)
{
    static const char *const keywords[] = {"for", "while", "loop", "goto"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        int count = count_word(reader, function, keywords[i], false);
        if (count)
            return count < 0 ? SOURCE_MISSING : SOURCE_YES;
    }
    return SOURCE_NO;
}
