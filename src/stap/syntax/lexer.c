#include "stap/syntax/lexer.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>

struct stap_lexer {
    const char *at, *end;
    struct stap_place place; /* of the token being read */
    bool in_argument;        /* whose tokens all have the place of its $N */
    bool spaced;
    const string_vec *arguments;
    struct arena *arena;
    stap_token_vec *tokens;
};

static void lex_all(struct stap_lexer *lexer);

static void add(struct stap_lexer *lexer, enum stap_token_kind kind, const char *text)
{
    VEC_PUSH(lexer->tokens,
             (struct stap_token){
                 .kind = kind, .spaced = lexer->spaced, .text = text, .place = lexer->place});
    lexer->spaced = false;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static void lex_word(struct stap_lexer *lexer, enum stap_token_kind kind)
{
    const char *start = lexer->at++;
    while (is_word_character(*lexer->at))
        lexer->at++;
    add(lexer, kind, arena_copy(lexer->arena, start, (size_t)(lexer->at - start)));
}

static char escaped_character(const char **at)
{
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    char first = *(*at)++;
    const char *letter = strchr(letters, first);
    if (letter)
        return meanings[letter - letters];
    bool hex = first == 'x' && isxdigit((unsigned char)**at);
    if (!hex && (first < '0' || first > '7'))
        return first;
    char digits[4] = {0}, *end;
    *at -= !hex;
    memcpy(digits, *at, strnlen(*at, hex ? 2 : 3));
    long value = strtol(digits, &end, hex ? 16 : 8);
    *at += end - digits;
    return (char)value;
}

static void lex_string(struct stap_lexer *lexer)
{
    const char *at = lexer->at + 1, *close = at;
    while (*close && *close != '"' && *close != '\n')
        close += *close == '\\' && close[1] ? 2 + (close[1] == '\r' && close[2] == '\n') : 1;
    lexer->at = close + (*close == '"');
    if (*close != '"') {
        add(lexer, STAP_TOKEN_INVALID, "this string has no closing quote on its line");
        return;
    }
    char *text = arena_alloc(lexer->arena, (size_t)(close - at) + 1), *to = text;
    while (at < close) {
        if (*at++ != '\\')
            *to++ = at[-1];
        else if (*at == '\n' || text_after(at, "\r\n"))
            at = strchr(at, '\n') + 1;
        else
            *to++ = escaped_character(&at);
    }
    add(lexer, STAP_TOKEN_STRING, text);
}

/* $1, @1, $# and @#. */
static void lex_argument(struct stap_lexer *lexer)
{
    bool quoted = *lexer->at++ == '@';
    size_t count = lexer->arguments->count;
    if (*lexer->at == '#') {
        lexer->at++;
        add(lexer, quoted ? STAP_TOKEN_STRING : STAP_TOKEN_NUMBER,
            arena_printf(lexer->arena, "%zu", count));
        return;
    }
    char *end;
    unsigned long number = strtoul(lexer->at, &end, 10);
    lexer->at = end;
    if (lexer->in_argument) {
        add(lexer, STAP_TOKEN_INVALID, "an argument cannot refer to another");
    } else if (number < 1 || number > count) {
        add(lexer, STAP_TOKEN_INVALID,
            arena_printf(lexer->arena, "the script needs argument %lu, but was given %zu", number,
                         count));
    } else if (quoted) {
        add(lexer, STAP_TOKEN_STRING, lexer->arguments->items[number - 1]);
    } else {
        struct stap_lexer inner = *lexer;
        inner.at = lexer->arguments->items[number - 1];
        inner.end = strchr(inner.at, '\0');
        inner.in_argument = true;
        lex_all(&inner);
        lexer->spaced = false;
    }
}

/* Passes what two characters open and `close` ends. */
static bool skip_enclosed(struct stap_lexer *lexer, const char *close, const char *complaint)
{
    const char *found = strstr(lexer->at + 2, close);
    lexer->at = found ? found + 2 : lexer->end;
    if (!found)
        add(lexer, STAP_TOKEN_INVALID, complaint);
    return found;
}

static void lex_operator(struct stap_lexer *lexer)
{
    static const char operators[][4] = {"(",   ")",   ",",   "{",  "}",  "[",  "]",  ";",  "<<<",
                                        "<<=", ">>=", ">>>", "==", "!=", "<=", ">=", "=~", "!~",
                                        "&&",  "||",  "++",  "--", "->", "<<", ">>", "+=", "-=",
                                        "*=",  "/=",  "%=",  "&=", "|=", "^=", ".=", "%(", "%?",
                                        "%:",  "%)",  "=",   ".",  "+",  "-",  "*",  "/",  "%",
                                        "&",   "|",   "^",   "~",  "!",  "<",  ">",  "?",  ":"};
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        const char *rest =
            operators[i][0] == *lexer->at ? text_after(lexer->at, operators[i]) : NULL;
        if (rest) {
            lexer->at = rest;
            add(lexer, STAP_TOKEN_OPERATOR, operators[i]);
            return;
        }
    }
    unsigned char stray = (unsigned char)*lexer->at++;
    add(lexer, STAP_TOKEN_INVALID,
        arena_printf(lexer->arena, isgraph(stray) ? "stray %c" : "stray byte 0x%02x", stray));
}

static void lex_all(struct stap_lexer *lexer)
{
    while (lexer->at < lexer->end) {
        unsigned char first = (unsigned char)lexer->at[0], second = (unsigned char)lexer->at[1];
        if (!lexer->in_argument)
            lexer->place.offset = (uint32_t)(lexer->at - lexer->place.source->text);
        if (isspace(first)) {
            lexer->at++;
            lexer->spaced = true;
        } else if (first == '#' || (first == '/' && second == '/')) {
            lexer->at = strchrnul(lexer->at, '\n');
        } else if (first == '/' && second == '*') {
            lexer->spaced = skip_enclosed(lexer, "*/", "this comment has no end");
        } else if (first == '%' && second == '{') {
            if (skip_enclosed(lexer, "%}", "this %{ has no %}"))
                add(lexer, STAP_TOKEN_EMBEDDED, "%{");
        } else if ((first == '$' || first == '@') && (second == '#' || isdigit(second))) {
            lex_argument(lexer);
        } else if (first == '"') {
            lex_string(lexer);
        } else if (first == '@' || is_word_character((char)first)) {
            lex_word(lexer, isdigit(first) ? STAP_TOKEN_NUMBER : STAP_TOKEN_WORD);
        } else {
            lex_operator(lexer);
        }
    }
}

void stap_lex(const struct stap_source *source, const string_vec *arguments, struct arena *arena,
              stap_token_vec *tokens)
{
    const char *after_mark = text_after(source->text, "\xef\xbb\xbf");
    struct stap_lexer lexer = {.at = after_mark ? after_mark : source->text,
                               .end = source->text + source->size,
                               .place = {.source = source},
                               .arguments = arguments,
                               .arena = arena,
                               .tokens = tokens};
    lex_all(&lexer);
    lexer.place.offset = (uint32_t)source->size;
    while (lexer.place.offset && isspace((unsigned char)source->text[lexer.place.offset - 1]))
        lexer.place.offset--;
    add(&lexer, STAP_TOKEN_END, "");
}

bool stap_parse_number(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = (int64_t)strtoull(text, &end, 0);
    return !errno && end != text && !*end;
}

struct error *stap_unexpected(const struct stap_token *token, const char *what)
{
    switch (token->kind) {
    case STAP_TOKEN_INVALID:
        return STAP_ERROR(token->place, "%s", token->text);
    case STAP_TOKEN_EMBEDDED:
        return STAP_ERROR(token->place,
                          "embedded C is not supported, since it needs guru mode\n"
                          "a script cannot change the system that it watches, or run code in it");
    case STAP_TOKEN_END:
        return STAP_ERROR(token->place, "expected %s, but the text ends here", what);
    case STAP_TOKEN_STRING:
        return STAP_ERROR(token->place, "expected %s, but found a string", what);
    default:
        return STAP_ERROR(token->place, "expected %s, but found '%s'", what, token->text);
    }
}
