#include "runtime/python/scopes.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/live_process.h"

#include <ctype.h>

enum {
    LARGEST_SOURCE = 16 << 20,
    MOST_LEVELS = 100, /* of indentation, as in CPython */
    LONGEST_NAME = 1024,
};

struct source_scanner {
    const char *at;
    uint32_t line;
};

static void skip_string(struct source_scanner *scanner)
{
    const char *quotes = scanner->at;
    size_t count = quotes[1] == *quotes && quotes[2] == *quotes ? 3 : 1;
    for (scanner->at += count; *scanner->at; scanner->at++) {
        if (*scanner->at == *quotes && strncmp(scanner->at, quotes, count) == 0) {
            scanner->at += count;
            return;
        }
        scanner->at += *scanner->at == '\\' && scanner->at[1];
        scanner->line += *scanner->at == '\n';
    }
}

/* Stops at the end of the last of its lines. */
static void skip_statement(struct source_scanner *scanner)
{
    for (int depth = 0;;) {
        scanner->at += strcspn(scanner->at, "\"'#\\\n()[]{}");
        char character = *scanner->at;
        if (!character || (character == '\n' && depth <= 0))
            return;
        if (character == '"' || character == '\'') {
            skip_string(scanner);
        } else if (character == '#' || character == '\\') {
            scanner->at += strcspn(scanner->at, "\n");
            scanner->line += character == '\\';
            scanner->at += character == '\\' && *scanner->at;
        } else {
            depth += (strchr("([{", character) != NULL) - (strchr(")]}", character) != NULL);
            scanner->line += character == '\n';
            scanner->at++;
        }
    }
}

static const char *after_keyword(const char *text, const char *keyword)
{
    const char *rest = text_after(text, keyword);
    return rest && isblank((unsigned char)*rest) ? rest + strspn(rest, " \t") : NULL;
}

/* False if the statement defines nothing. */
static bool name_scope(const char *text, const char *prefix, struct arena *arena,
                       struct python_scope *scope)
{
    const char *rest = after_keyword(text, "async");
    const char *function = after_keyword(rest ? rest : text, "def");
    const char *name = function ? function : after_keyword(text, "class");
    size_t length = name ? strcspn(name, " \t(:\\\n") : 0;
    if (!length || strlen(prefix) + length > LONGEST_NAME)
        return false;
    scope->name = arena_copy(arena, name, length);
    scope->qualified = arena_printf(arena, "%s%s", prefix, scope->name);
    scope->prefix = arena_printf(arena, "%s%s", scope->qualified, function ? ".<locals>." : ".");
    return true;
}

void python_scopes_parse(const char *text, struct arena *arena, python_scope_vec *scopes)
{
    struct source_scanner scanner = {text, 1};
    size_t open[MOST_LEVELS], depth = 0;
    uint32_t decorated = 0;
    for (; *scanner.at; scanner.at += *scanner.at != '\0', scanner.line++) {
        uint32_t indent = (uint32_t)strspn(scanner.at, " \t");
        const char *statement = scanner.at + strspn(scanner.at, " \t\f\r");
        struct python_scope scope = {.first_line = decorated ? decorated : scanner.line,
                                     .indent = indent};
        skip_statement(&scanner);
        if (strchr("#\n", *statement))
            continue;
        while (depth && scopes->items[open[depth - 1]].indent >= indent)
            depth--;
        for (size_t i = 0; i < depth; i++)
            scopes->items[open[i]].last_line = scanner.line;
        decorated = *statement == '@' ? scope.first_line : 0;
        scope.body_line = scope.last_line = scanner.line;
        const char *prefix = depth ? scopes->items[open[depth - 1]].prefix : "";
        if (depth < MOST_LEVELS && name_scope(statement, prefix, arena, &scope)) {
            open[depth++] = scopes->count;
            VEC_PUSH(scopes, scope);
        }
    }
}

static const python_scope_vec *scopes_of(struct python_sources *sources, int root, const char *path)
{
    python_scope_vec *scopes = map_get_pointer(&sources->scopes_by_file, hash_text(path));
    if (scopes)
        return scopes;
    scopes = ARENA_NEW(&sources->arena, python_scope_vec);
    map_set_pointer(&sources->scopes_by_file, hash_text(path), scopes);
    AUTO_CLOSE int handle = live_open_in_root(root, path, 0);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        status.st_size > LARGEST_SOURCE)
        return scopes;
    AUTO_FREE char *own_path = xasprintf("/proc/self/fd/%d", handle);
    AUTO_FREE char *text = NULL;
    AUTO_PTR(error_free) struct error *error = file_read(own_path, &text, NULL);
    if (!error)
        python_scopes_parse(text, &sources->arena, scopes);
    return scopes;
}

static const char *qualify(const python_scope_vec *scopes, const struct source_function *function,
                           struct arena *arena)
{
    const char *prefix = "";
    uint32_t line = function->first_line;
    bool is_expression = *function->name == '<' && !text_equals(function->name, "<module>");
    VEC_FOREACH (scope, scopes) {
        if (scope->first_line == line && text_equals(scope->name, function->name))
            return scope->qualified;
        /* Defaults and decorators belong to the scope around. */
        bool is_one_line = scope->body_line == scope->last_line;
        if (is_expression && line >= scope->body_line + !is_one_line && line <= scope->last_line)
            prefix = scope->prefix;
    }
    return arena_printf(arena, "%s%s", prefix, function->name);
}

const char *python_sources_qualify(struct python_sources *sources, int root,
                                   const struct source_function *function)
{
    uint64_t parts[] = {hash_text(function->file), hash_text(function->name), function->first_line};
    uint64_t key = hash_bytes(parts, sizeof parts);
    const char *name = map_get_pointer(&sources->names_by_function, key);
    if (name)
        return name;
    const python_scope_vec *scopes =
        *function->file == '/' ? scopes_of(sources, root, function->file) : NULL;
    if (!scopes || !scopes->count)
        return function->name;
    name = qualify(scopes, function, &sources->arena);
    map_set_pointer(&sources->names_by_function, key, name);
    return name;
}

void python_sources_deinit(struct python_sources *sources)
{
    MAP_FOREACH (slot, &sources->scopes_by_file)
        VEC_FREE((python_scope_vec *)map_slot_pointer(slot));
    map_deinit(&sources->scopes_by_file);
    map_deinit(&sources->names_by_function);
    arena_deinit(&sources->arena);
}
