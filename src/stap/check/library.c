#include "stap/check/library.h"

#include "base/file.h"

#include <ctype.h>

struct stap_unit {
    struct stap_file file;
    bool parsed;
    const char *row; /* the line of a table that is all of the unit; or NULL */
    size_t row_size;
    const char *second; /* the second component of its alias, which a dot or a space ends */
};

struct stap_name {
    VEC(struct stap_unit *) unparsed;
    stap_definition_vec definitions;
};

static struct stap_name *entry_of(struct stap_library *library, enum stap_name_kind kind,
                                  const char *name, size_t size, bool create)
{
    struct out *key = &library->key;
    key->length = 0;
    out_char(key, (char)kind);
    out_bytes(key, name, size);
    uint32_t id = create ? intern(&library->names, key->data, key->length)
                         : interner_find(&library->names, key->data, key->length);
    if (id == library->entries.count)
        VEC_PUSH(&library->entries, ARENA_NEW(library->syntax.arena, struct stap_name));
    return id == NO_ID ? NULL : library->entries.items[id];
}

static void add_definition(struct stap_library *library, enum stap_name_kind kind, const char *name,
                           const void *definition)
{
    struct stap_name *entry = entry_of(library, kind, name, strlen(name), true);
    VEC_PUSH(&entry->definitions, definition);
}

static struct error *parse_unit(struct stap_library *library, struct stap_unit *unit)
{
    unit->parsed = true;
    if (unit->row) {
        struct stap_source part = *unit->file.source;
        part.text = arena_copy(library->syntax.arena, unit->row, unit->row_size);
        part.size = unit->row_size;
        unit->file.source = arena_copy(library->syntax.arena, &part, sizeof part);
    }
    const struct stap_source *source = unit->file.source;
    if (source->kind != STAP_SOURCE_SCRIPT && text_ends_with(source->name, ".stpm")) {
        AUTO_VEC stap_macro_vec macros = {0};
        TRY(stap_parse_macros(&library->syntax, source, &macros));
        VEC_FOREACH (macro, &macros)
            add_definition(library, STAP_NAME_MACRO, (*macro)->name + 1, *macro);
        return NULL;
    }
    TRY(stap_parse(&library->syntax, &unit->file));
    VEC_FOREACH (global, &unit->file.globals)
        add_definition(library, STAP_NAME_GLOBAL, (*global)->name, *global);
    VEC_FOREACH (function, &unit->file.functions)
        add_definition(library, STAP_NAME_FUNCTION, (*function)->name, *function);
    VEC_FOREACH (probe, &unit->file.probes)
        for (size_t i = 0; i < (*probe)->name_count; i++) {
            struct stap_alias *alias = ARENA_NEW(library->syntax.arena, struct stap_alias);
            *alias = (struct stap_alias){*probe, &(*probe)->names[i].point};
            add_definition(library, STAP_NAME_ALIAS, alias->name->components[0].name, alias);
        }
    return NULL;
}

static bool may_define(const struct stap_unit *unit, const char *second)
{
    const char *rest = unit->row && second ? text_after(unit->second, second) : ".";
    return rest && (*rest == '.' || *rest == ' ');
}

static const stap_definition_vec *find(struct stap_library *library, enum stap_name_kind kind,
                                       const char *name, const char *second)
{
    static const stap_definition_vec none;
    struct stap_name *entry = entry_of(library, kind, name, strlen(name), false);
    if (!entry)
        return &none;
    VEC_FOREACH (unit, &entry->unparsed)
        if (!(*unit)->parsed && may_define(*unit, second)) {
            struct error *error = parse_unit(library, *unit);
            library->error = error_first(library->error, error);
        }
    return &entry->definitions;
}

const stap_definition_vec *stap_library_find(struct stap_library *library, enum stap_name_kind kind,
                                             const char *name)
{
    return find(library, kind, name, NULL);
}

const stap_definition_vec *stap_library_find_aliases(struct stap_library *library,
                                                     const char *family, const char *second)
{
    return find(library, STAP_NAME_ALIAS, family, second);
}

void stap_library_names(const struct stap_library *library, enum stap_name_kind kind,
                        string_vec *names)
{
    VEC_FOREACH (key, &library->names.keys)
        if (*(const char *)key->bytes == (char)kind)
            VEC_PUSH(names, (const char *)key->bytes + 1);
}

static struct error *find_macro(void *self, const char *name, const struct stap_macro **found)
{
    const stap_definition_vec *macros = stap_library_find(self, STAP_NAME_MACRO, name + 1);
    *found = macros->count ? macros->items[0] : NULL;
    return STEAL(((struct stap_library *)self)->error);
}

static void offer_macro_names(void *self, struct nearest_name *nearest)
{
    struct stap_library *library = self;
    AUTO_VEC string_vec names = {0};
    stap_library_names(library, STAP_NAME_MACRO, &names);
    VEC_FOREACH (name, &names)
        nearest_offer(nearest, arena_printf(library->syntax.arena, "@%s", *name));
}

static struct stap_unit *add_unit(struct stap_library *library, const struct stap_source *source)
{
    struct stap_unit *unit = ARENA_NEW(library->syntax.arena, struct stap_unit);
    unit->file.source = source;
    VEC_PUSH(&library->units, unit);
    return unit;
}

/* Notes the word at `at`, and those that follow commas before `end`. */
static void index_words(struct stap_library *library, struct stap_unit *unit,
                        enum stap_name_kind kind, const char *at, const char *end)
{
    while (at) {
        at += strspn(at, ", \t\n");
        size_t size = 0;
        while (isalnum((unsigned char)at[size]) || at[size] == '_')
            size++;
        struct stap_name *entry = entry_of(library, kind, at, size, true);
        if (!entry->unparsed.count || VEC_LAST(&entry->unparsed) != unit)
            VEC_PUSH(&entry->unparsed, unit);
        at = at < end ? memchr(at, ',', (size_t)(end - at)) : NULL;
    }
}

/* Each line is "probe FAMILY.NAME...", and a unit of its own, so that a script pays for the few of
 * hundreds that it names. */
static void index_table(struct stap_library *library, const struct stap_source *source)
{
    for (const char *line = source->text, *rest; (rest = text_after(line, "probe "));) {
        struct stap_unit *unit = add_unit(library, source);
        unit->row = line;
        unit->second = strchr(rest, '.') + 1;
        line = strchr(rest, '\n') + 1;
        unit->row_size = (size_t)(line - unit->row);
        index_words(library, unit, STAP_NAME_ALIAS, rest, rest);
    }
}

static void index_tapset(struct stap_library *library, const struct stap_source *source)
{
    struct stap_unit *unit = add_unit(library, source);
    bool of_macros = text_ends_with(source->name, ".stpm");
    for (const char *line = source->text, *rest; *line; line = strchrnul(line, '\n')) {
        line += strspn(line, " \t\n");
        if (of_macros && (rest = text_after(line, "@define "))) {
            index_words(library, unit, STAP_NAME_MACRO, rest, rest);
        } else if ((rest = text_after(line, "function "))) {
            index_words(library, unit, STAP_NAME_FUNCTION, rest, rest);
        } else if ((rest = text_after(line, "global "))) {
            index_words(library, unit, STAP_NAME_GLOBAL, rest, strchrnul(rest, '\n'));
        } else if ((rest = text_after(line, "probe "))) {
            const char *end = rest + strcspn(rest, "={");
            if (*end == '=' || end[-1] == '.')
                index_words(library, unit, STAP_NAME_ALIAS, rest, end);
        }
    }
}

void stap_library_init(struct stap_library *library, struct arena *arena)
{
    *library = (struct stap_library){
        .syntax = {
            .arena = arena,
            .macros = {.self = library, .find = find_macro, .offer_names = offer_macro_names}}};
    for (const struct stap_source *source = stap_tapsets; source->name; source++)
        (text_ends_with(source->name, "syscall.stp") ? index_table : index_tapset)(library, source);
}

void stap_library_deinit(struct stap_library *library)
{
    VEC_FOREACH (unit, &library->units)
        stap_file_deinit(&(*unit)->file);
    VEC_FOREACH (entry, &library->entries) {
        VEC_FREE(&(*entry)->unparsed);
        VEC_FREE(&(*entry)->definitions);
    }
    VEC_FREE(&library->units);
    VEC_FREE(&library->entries);
    VEC_FREE(&library->scripts);
    VEC_FREE(&library->syntax.arguments);
    out_deinit(&library->key);
    interner_deinit(&library->names);
    error_free(library->error);
}

struct error *stap_library_add(struct stap_library *library, struct stap_source source,
                               const struct stap_file **file)
{
    struct arena *arena = library->syntax.arena;
    source.text = arena_copy(arena, source.text, source.size);
    struct stap_unit *unit = add_unit(library, arena_copy(arena, &source, sizeof source));
    TRY(parse_unit(library, unit));
    if (source.kind == STAP_SOURCE_SCRIPT)
        VEC_PUSH(&library->scripts, &unit->file);
    *file = &unit->file;
    return NULL;
}

static struct error *include_file(struct stap_library *library, const char *path)
{
    struct stap_source source = {.name = path, .kind = STAP_SOURCE_INCLUDED};
    AUTO_FREE char *text = NULL;
    TRY(file_read(path, &text, &source.size));
    source.text = text;
    const struct stap_file *file;
    return stap_library_add(library, source, &file);
}

struct error *stap_library_include(struct stap_library *library, const char *directory)
{
    static const char *const suffixes[] = {".stpm", ".stp"};
    struct arena *arena = library->syntax.arena;
    AUTO_VEC string_vec names = {0};
    TRY(file_list(directory, arena, &names));
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        VEC_FOREACH (name, &names) {
            if (!text_ends_with(*name, suffixes[i]))
                continue;
            AUTO_PTR(error_free)
            struct error *error =
                include_file(library, arena_printf(arena, "%s/%s", directory, *name));
            if (error)
                notice("leaving out a tapset: %s", error->message);
        }
    return NULL;
}
