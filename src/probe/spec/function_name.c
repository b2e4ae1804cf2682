#include "probe/spec/function_name.h"

#include "base/text.h"
#include "binary/demangle/demangle.h"
#include "probe/spec/pattern.h"
#include "probe/spec/spec.h"

bool symbol_name_is_cold(const char *symbol)
{
    const char *suffix = symbol_name_suffix(symbol);
    return suffix && (strstr(suffix, ".cold") || strstr(suffix, ".__part."));
}

bool symbol_name_is_fragment(const char *symbol)
{
    const char *suffix = symbol_name_suffix(symbol);
    return symbol_name_is_cold(symbol) || (suffix && strstr(suffix, ".part."));
}

bool symbol_name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Where the parameter list that ends the text starts, or NULL. */
static const char *find_parameters(const char *text)
{
    const char *close = strrchr(text, ')');
    if (!close || close[1 + strspn(close + 1, " &constvlaie")] ||
        text_ends_with(text, "operator()"))
        return text_ends_with(text, "operator()()") ? close - 1 : NULL;
    int depth = 0;
    for (const char *at = close; at > text; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return at;
    }
    return NULL;
}

/* Drops "<...>" and "[abi:...]" after names, but not the "<T as Trait>" that starts a Rust path. */
static char *without_arguments(const char *name)
{
    char *result = xmalloc(strlen(name) + 1), *end = result;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        const char *symbol = depth ? NULL : text_after(at, "operator");
        if (symbol && strchr("<>-", *symbol) && *symbol) {
            size_t length = (size_t)(symbol - at) + strspn(symbol, "<>-=*");
            end = mempcpy(end, at, length);
            at += length - 1 + (at[length] == ' ');
        } else if ((*at == '<' && at != name) || text_after(at, "[abi:") || (depth && *at == '[')) {
            if (!depth && end - result > 2 && end[-1] == ':')
                end -= 2; /* Rust's "f::<T>" */
            depth++;
        } else if (depth) {
            depth -= *at == ']' || (*at == '>' && at[-1] != '-');
        } else {
            *end++ = *at;
        }
    }
    *end = '\0';
    return result;
}

static const char *last_component(const char *name)
{
    const char *last = name;
    for (const char *at = name; (at = strstr(at, "::")) && !text_after(last, "operator "); at += 2)
        last = at + 2;
    return last;
}

struct name_query name_query_of(const char *text, bool is_glob, struct arena *arena)
{
    struct name_query query = {.text = text, .name = text, .is_glob = is_glob};
    const char *parameters = find_parameters(text);
    if (parameters) {
        query.parameters = parameters;
        query.name = arena_copy(arena, text, (size_t)(parameters - text));
    }
    AUTO_FREE char *demangled =
        !is_glob && symbol_name_is_mangled(text) ? demangle(text, DEMANGLE_NAME) : NULL;
    query.is_mangled = demangled != NULL;
    AUTO_FREE char *bare = without_arguments(demangled ? demangled : query.name);
    query.base = arena_strdup(arena, last_component(bare));
    return query;
}

struct function_name function_name_of(const char *symbol, struct arena *arena)
{
    const char *suffix = symbol_name_suffix(symbol);
    const char *raw = suffix ? arena_copy(arena, symbol, (size_t)(suffix - symbol)) : symbol;
    AUTO_FREE char *name = symbol_name_is_mangled(raw) ? demangle(raw, DEMANGLE_NAME) : NULL;
    if (!name)
        return (struct function_name){.raw = raw, .name = raw, .parameters = NULL};
    AUTO_FREE char *signature = demangle(raw, DEMANGLE_SIGNATURE);
    const char *parameters =
        signature && !text_equals(signature, name) ? find_parameters(signature) : NULL;
    return (struct function_name){.raw = raw,
                                  .name = arena_strdup(arena, name),
                                  .parameters =
                                      parameters ? arena_strdup(arena, parameters) : NULL};
}

/* What is left of `text` after `wanted`, with the spaces of both ignored; or NULL. */
static const char *after_spaced(const char *text, const char *wanted)
{
    for (;; text++, wanted++) {
        text += strspn(text, " ");
        wanted += strspn(wanted, " ");
        if (!*wanted)
            return text;
        if (*text != *wanted)
            return NULL;
    }
}

static bool is_same(const struct name_query *query, const char *name)
{
    if (query->is_glob)
        return glob_matches(query->name, name);
    const char *rest = after_spaced(name, query->name);
    return rest && !*rest;
}

static bool ends_with_query(const struct name_query *query, const char *name)
{
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (depth <= 0 && text_after(at, "::") && is_same(query, at + 2))
            return true;
    }
    return false;
}

static enum name_rank rank_name(const struct name_query *query, const char *name)
{
    if (is_same(query, name))
        return RANK_WHOLE;
    if (!strpbrk(name, ":<["))
        return RANK_NONE;
    AUTO_FREE char *bare = without_arguments(name);
    if (is_same(query, bare))
        return RANK_TEMPLATE;
    return ends_with_query(query, name) || ends_with_query(query, bare) ? RANK_TAIL : RANK_NONE;
}

enum name_rank name_query_rank(const struct name_query *query, const struct function_name *name)
{
    if (query->is_glob ? glob_matches(query->text, name->raw) &&
                             (name->raw == name->name || *query->text == '_')
                       : text_equals(query->text, name->raw))
        return RANK_WHOLE;
    enum name_rank rank = query->is_mangled ? RANK_NONE : rank_name(query, name->name);
    if (rank && query->parameters) {
        const char *wanted = text_equals(query->parameters, "(void)") ? "()" : query->parameters;
        const char *qualifiers = name->parameters ? after_spaced(name->parameters, wanted) : NULL;
        if (query->is_glob && name->parameters && glob_matches(wanted, name->parameters))
            return RANK_WHOLE;
        if (!qualifiers)
            return RANK_NONE;
        return *qualifiers ? RANK_TAIL : rank;
    }
    return rank && query->is_glob ? RANK_WHOLE : rank;
}

bool name_query_may_match(const struct name_query *query, const char *symbol)
{
    if (!symbol_name_is_mangled(symbol) || query->is_mangled) {
        if (!query->is_glob)
            return *symbol == *query->text && text_after(symbol, query->text);
        return strncmp(symbol, query->text, strcspn(query->text, "*?[\\")) == 0;
    }
    /* Some classes of std are mangled as abbreviations, and so are their constructors. */
    return query->is_glob || !is_identifier(query->base) || text_after(query->base, "operator") ||
           text_after(query->base, "basic_") || text_equals(query->base, "allocator") ||
           strstr(symbol, query->base);
}
