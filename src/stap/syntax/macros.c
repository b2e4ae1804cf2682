#include "stap/syntax/macros.h"

enum {
    DEEPEST_EXPANSION = 100,
    MOST_EXPANDED_TOKENS = 1 << 20
};

struct stap_expander {
    stap_macro_vec *macros;
    const struct stap_macro_library *library;
    struct arena *arena;
    size_t work;
    int depth;
};

const struct stap_token *stap_skip_to(const struct stap_token *at, const char *one,
                                      const char *other)
{
    for (size_t depth = 0; at->kind != STAP_TOKEN_END; at++) {
        if (!depth && (stap_token_is(at, one) || stap_token_is(at, other)))
            break;
        depth += stap_token_is(at, "%(");
        depth -= depth && stap_token_is(at, "%)");
    }
    return at;
}

const struct stap_macro *stap_macro_named(const stap_macro_vec *macros, const char *name)
{
    VEC_FOREACH (macro, macros)
        if (text_equals((*macro)->name, name))
            return *macro;
    return NULL;
}

/* From the @define at *cursor to its last token. */
static struct error *define(const struct stap_token **cursor, stap_macro_vec *macros,
                            struct arena *arena)
{
    const struct stap_token *name = *cursor + 1, *at = name + 1;
    if (name->kind != STAP_TOKEN_WORD || name->text[0] == '@')
        return stap_unexpected(name, "the macro's name");
    struct stap_macro *macro = ARENA_NEW(arena, struct stap_macro);
    macro->name = arena_printf(arena, "@%s", name->text);
    if (stap_macro_named(macros, macro->name))
        return STAP_ERROR(name->place, "the macro %s is defined twice", macro->name);
    AUTO_VEC string_vec parameters = {0};
    if (stap_token_is(at, "(")) {
        do {
            if ((++at)->kind != STAP_TOKEN_WORD)
                return stap_unexpected(at, "a parameter's name");
            VEC_PUSH(&parameters, at->text);
        } while (stap_token_is(++at, ","));
        if (!stap_token_is(at, ")"))
            return stap_unexpected(at, "',' or ')'");
        at++;
        macro->parameters = arena_copy(arena, parameters.items, parameters.count * sizeof(char *));
        macro->parameter_count = parameters.count;
    }
    if (!stap_token_is(at, "%("))
        return stap_unexpected(at, "'%('");
    *cursor = stap_skip_to(at + 1, "%)", "%)");
    if ((*cursor)->kind == STAP_TOKEN_END)
        return STAP_ERROR(at->place, "this %%( has no %%)");
    macro->body_size = (size_t)(*cursor - at - 1);
    macro->body = arena_copy(arena, at + 1, macro->body_size * sizeof *at);
    VEC_PUSH(macros, macro);
    return NULL;
}

struct error *stap_collect_macros(const stap_token_vec *tokens, stap_macro_vec *macros,
                                  struct arena *arena)
{
    for (const struct stap_token *at = tokens->items; at->kind != STAP_TOKEN_END; at++)
        TRY(stap_token_is(at, "@define") ? define(&at, macros, arena)
                                         : stap_unexpected(at, "'@define'"));
    return NULL;
}

typedef VEC(const struct stap_token *) token_pointer_vec;

/* Finds the brackets and commas around the arguments, and leaves *cursor at the last of them. */
static struct error *find_arguments(const struct stap_macro *macro,
                                    const struct stap_token **cursor, token_pointer_vec *bounds)
{
    const struct stap_token *use = *cursor, *at = use + 1;
    if (!stap_token_is(at, "("))
        return stap_unexpected(at, "the macro's arguments");
    for (int depth = 0;; at++) {
        if (at->kind == STAP_TOKEN_END)
            return STAP_ERROR(use[1].place, "this ( has no )");
        if (at->kind != STAP_TOKEN_OPERATOR)
            continue;
        depth += strchr("([{", at->text[0]) != NULL;
        depth -= strchr(")]}", at->text[0]) != NULL;
        if (at == use + 1 || !depth || (depth == 1 && at->text[0] == ','))
            VEC_PUSH(bounds, at);
        if (!depth)
            break;
    }
    *cursor = at;
    if (bounds->count - 1 != macro->parameter_count)
        return STAP_ERROR(use->place, "%s takes %zu argument%s, not %zu", macro->name,
                          macro->parameter_count, macro->parameter_count == 1 ? "" : "s",
                          bounds->count - 1);
    return NULL;
}

static struct error *expand(struct stap_expander *expander, const struct stap_token *at,
                            stap_token_vec *to);

static struct error *expand_use(struct stap_expander *expander, const struct stap_macro *macro,
                                const struct stap_token **cursor, stap_token_vec *to)
{
    struct stap_place place = (*cursor)->place;
    if (expander->depth >= DEEPEST_EXPANSION)
        return STAP_ERROR(place, "%s expands to itself, or macros nest more than %d deep",
                          macro->name, DEEPEST_EXPANSION);
    AUTO_VEC token_pointer_vec bounds = {0};
    if (macro->parameter_count)
        TRY(find_arguments(macro, cursor, &bounds));
    AUTO_VEC stap_token_vec body = {0};
    for (size_t i = 0; i < macro->body_size; i++) {
        struct stap_token token = macro->body[i];
        size_t n = token.kind == STAP_TOKEN_WORD && token.text[0] == '@' ? 0 : SIZE_MAX;
        while (n < macro->parameter_count && !text_equals(macro->parameters[n], token.text + 1))
            n++;
        if (n + 1 && n + 1 < bounds.count) {
            for (const struct stap_token *at = bounds.items[n] + 1; at < bounds.items[n + 1]; at++)
                VEC_PUSH(&body, *at);
        } else {
            /* An error in a library's macro is best shown where the macro is used. */
            if (token.place.source != place.source)
                token.place = place;
            VEC_PUSH(&body, token);
        }
        if (expander->work + body.count > MOST_EXPANDED_TOKENS)
            return STAP_ERROR(place, "macros expand to more than %d tokens", MOST_EXPANDED_TOKENS);
    }
    VEC_PUSH(&body, (struct stap_token){.kind = STAP_TOKEN_END, .text = "", .place = place});
    expander->work += body.count;
    expander->depth++;
    TRY(expand(expander, body.items, to));
    expander->depth--;
    return NULL;
}

static struct error *expand(struct stap_expander *expander, const struct stap_token *at,
                            stap_token_vec *to)
{
    for (; at->kind != STAP_TOKEN_END; at++) {
        if (stap_token_is(at, "@define")) {
            TRY(define(&at, expander->macros, expander->arena));
            continue;
        }
        const struct stap_macro *macro = NULL;
        if (at->kind == STAP_TOKEN_WORD && at->text[0] == '@') {
            macro = stap_macro_named(expander->macros, at->text);
            if (!macro)
                TRY(expander->library->find(expander->library->self, at->text, &macro));
        }
        if (macro)
            TRY(expand_use(expander, macro, &at, to));
        else
            VEC_PUSH(to, *at);
    }
    return NULL;
}

struct error *stap_expand_macros(stap_token_vec *tokens, stap_macro_vec *macros,
                                 const struct stap_macro_library *library, struct arena *arena)
{
    struct stap_expander expander = {.macros = macros, .library = library, .arena = arena};
    AUTO_VEC stap_token_vec from = STEAL_VEC(tokens);
    VEC_RESERVE(tokens, from.count);
    TRY(expand(&expander, from.items, tokens));
    VEC_PUSH(tokens, VEC_LAST(&from));
    return NULL;
}
