#include "stap/syntax/conditionals.h"

#include "base/file.h"
#include "stap/syntax/macros.h"

#include <fnmatch.h>
#include <libdeflate.h>
#include <sys/utsname.h>

#define LANGUAGE_VERSION "5.0"
#ifdef __aarch64__
#define KERNEL_ARCH "arm64"
#else
#define KERNEL_ARCH "x86_64"
#endif

enum {
    DEEPEST_CONDITIONAL = 100,
    LARGEST_CONFIG = 4 << 20
};

struct stap_chooser {
    struct stap_platform *platform;
    struct arena *arena;
    stap_token_vec *to;
};

/* One side of a comparison. */
struct stap_term {
    enum {
        TERM_NUMBER,
        TERM_STRING,
        TERM_NAME,    /* matched against a pattern */
        TERM_VERSION, /* the same, and has an order */
    } kind;
    const char *text;
    int64_t number;
};

static const char *kernel_release(struct stap_chooser *chooser)
{
    struct utsname names;
    if (!chooser->platform->release)
        chooser->platform->release =
            arena_strdup(chooser->arena, uname(&names) ? "" : names.release);
    return chooser->platform->release;
}

static const char *read_config(struct stap_chooser *chooser)
{
    AUTO_FREE char *plain = file_read_trimmed("/boot/config-%s", kernel_release(chooser));
    if (plain)
        return arena_strdup(chooser->arena, plain);
    AUTO_FREE char *packed = NULL;
    size_t packed_size, size;
    AUTO_PTR(error_free) struct error *error = file_read("/proc/config.gz", &packed, &packed_size);
    struct libdeflate_decompressor *inflater = error ? NULL : libdeflate_alloc_decompressor();
    if (!inflater)
        return "";
    AUTO_FREE char *text = xmalloc(LARGEST_CONFIG);
    bool failed =
        libdeflate_gzip_decompress(inflater, packed, packed_size, text, LARGEST_CONFIG, &size);
    libdeflate_free_decompressor(inflater);
    return failed ? "" : arena_copy(chooser->arena, text, size);
}

static const char *config_value(struct stap_chooser *chooser, const char *name)
{
    if (!chooser->platform->config)
        chooser->platform->config = read_config(chooser);
    const char *line =
        strstr(chooser->platform->config, arena_printf(chooser->arena, "\n%s=", name));
    if (!line)
        return "";
    const char *value = strchr(line, '=') + 1;
    value += *value == '"';
    return arena_copy(chooser->arena, value, strcspn(value, "\"\n"));
}

static bool named_term(struct stap_chooser *chooser, const char *name, struct stap_term *term)
{
    term->kind = TERM_VERSION;
    if (text_equals(name, "kernel_vr")) {
        term->text = kernel_release(chooser);
    } else if (text_equals(name, "kernel_v")) {
        const char *release = kernel_release(chooser);
        term->text = arena_copy(chooser->arena, release, strcspn(release, "-"));
    } else if (text_equals(name, "systemtap_v")) {
        term->text = chooser->platform->version ? chooser->platform->version : LANGUAGE_VERSION;
    } else if (text_equals(name, "guru_mode")) {
        *term = (struct stap_term){.kind = TERM_NUMBER, .text = "0"};
    } else {
        term->kind = TERM_NAME;
        if (text_equals(name, "arch"))
            term->text = KERNEL_ARCH;
        else if (text_equals(name, "runtime"))
            term->text = "kernel";
        else if (text_equals(name, "systemtap_privilege"))
            term->text = "stapdev";
        else if (text_after(name, "CONFIG_"))
            term->text = config_value(chooser, name);
    }
    return term->text;
}

static struct error *read_term(struct stap_chooser *chooser, const struct stap_token **cursor,
                               struct stap_term *term)
{
    bool negative = stap_token_is(*cursor, "-");
    const struct stap_token *token = *cursor + negative;
    *cursor = token + 1;
    *term = (struct stap_term){0};
    if (token->kind == STAP_TOKEN_NUMBER && stap_parse_number(token->text, &term->number)) {
        term->number = negative ? (int64_t)(0 - (uint64_t)term->number) : term->number;
        term->text = token->text;
    } else if (!negative && token->kind == STAP_TOKEN_STRING) {
        *term = (struct stap_term){.kind = TERM_STRING, .text = token->text};
    } else if (negative || token->kind != STAP_TOKEN_WORD ||
               !named_term(chooser, token->text, term)) {
        return stap_unexpected(token, "a number, a string, kernel_v, kernel_vr, arch, CONFIG_NAME, "
                                      "systemtap_v, systemtap_privilege, guru_mode or runtime");
    }
    return NULL;
}

static struct error *compare(struct stap_chooser *chooser, const struct stap_token **cursor,
                             bool *holds)
{
    struct stap_term left, right;
    TRY(read_term(chooser, cursor, &left));
    const struct stap_token *sign = (*cursor)++;
    bool equality = stap_token_is(sign, "==") || stap_token_is(sign, "!=");
    if (!equality && !stap_token_is(sign, "<") && !stap_token_is(sign, "<=") &&
        !stap_token_is(sign, ">") && !stap_token_is(sign, ">="))
        return stap_unexpected(sign, "a comparison");
    TRY(read_term(chooser, cursor, &right));
    if (left.kind == TERM_NAME && right.kind == TERM_NUMBER)
        left = (struct stap_term){.kind = TERM_NUMBER, .number = strtoll(left.text, NULL, 0)};
    if ((left.kind == TERM_NUMBER) != (right.kind == TERM_NUMBER))
        return STAP_ERROR(sign->place, "a number cannot be compared with a string");
    int order;
    if (left.kind == TERM_NUMBER)
        order = COMPARE(left.number, right.number);
    else if (left.kind == TERM_STRING)
        order = strcmp(left.text, right.text);
    else if (equality)
        order = fnmatch(right.text, left.text, 0) != 0;
    else
        order = strverscmp(left.text, right.text);
    if (sign->text[0] == '!')
        *holds = order != 0;
    else if (order)
        *holds = sign->text[0] == (order < 0 ? '<' : '>');
    else
        *holds = sign->text[1] == '=';
    return NULL;
}

/* Leaves *cursor at the %? that follows. */
static struct error *evaluate(struct stap_chooser *chooser, const struct stap_token **cursor,
                              bool *result)
{
    *result = false;
    for (bool all = true;; ++*cursor) {
        bool holds = false;
        TRY(compare(chooser, cursor, &holds));
        all &= holds;
        if (stap_token_is(*cursor, "&&"))
            continue;
        *result |= all;
        all = true;
        if (!stap_token_is(*cursor, "||"))
            return stap_token_is(*cursor, "%?") ? NULL : stap_unexpected(*cursor, "'%?'");
    }
}

static struct error *choose(struct stap_chooser *chooser, const struct stap_token *at,
                            const struct stap_token *end, int depth)
{
    for (; at < end; at++) {
        if (stap_token_is(at, "@define")) {
            const struct stap_token *last = stap_skip_to(at, "%(", "%(");
            last = last < end ? stap_skip_to(last + 1, "%)", "%)") : end;
            for (; at < last && at + 1 < end; at++)
                VEC_PUSH(chooser->to, *at);
        }
        if (!stap_token_is(at, "%(")) {
            VEC_PUSH(chooser->to, *at);
            continue;
        }
        const struct stap_token *open = at++, *close = stap_skip_to(at, "%)", "%)");
        if (close >= end)
            return STAP_ERROR(open->place, "this %%( has no %%)");
        if (depth >= DEEPEST_CONDITIONAL)
            return STAP_ERROR(open->place, "conditionals nest more than %d deep", depth);
        bool holds;
        TRY(evaluate(chooser, &at, &holds));
        const struct stap_token *middle = stap_skip_to(at, "%:", "%)");
        TRY(holds ? choose(chooser, at + 1, middle, depth + 1)
                  : choose(chooser, middle + 1, close, depth + 1));
        at = close;
    }
    return NULL;
}

struct error *stap_choose_conditionals(stap_token_vec *tokens, struct stap_platform *platform,
                                       struct arena *arena)
{
    struct stap_chooser chooser = {.platform = platform, .arena = arena, .to = tokens};
    AUTO_VEC stap_token_vec from = STEAL_VEC(tokens);
    VEC_RESERVE(tokens, from.count);
    TRY(choose(&chooser, from.items, &VEC_LAST(&from), 0));
    VEC_PUSH(tokens, VEC_LAST(&from));
    return NULL;
}
