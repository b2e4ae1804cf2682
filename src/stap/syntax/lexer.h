/* Text to tokens. The script's arguments are put in here, since they may stand for any tokens. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "stap/syntax/source.h"

enum stap_token_kind {
    STAP_TOKEN_END,
    STAP_TOKEN_WORD, /* a name or a keyword, also after $ or @ */
    STAP_TOKEN_NUMBER,
    STAP_TOKEN_STRING, /* `text` has its escapes worked out */
    STAP_TOKEN_OPERATOR,
    STAP_TOKEN_EMBEDDED, /* %{ C %} */
    /* `text` says what is wrong, which is no error if the preprocessor drops the token. */
    STAP_TOKEN_INVALID,
};

struct stap_token {
    enum stap_token_kind kind;
    bool spaced; /* it does not touch the token before it */
    const char *text;
    struct stap_place place;
};

typedef VEC(struct stap_token) stap_token_vec;

/* Appends the tokens, and one of the kind STAP_TOKEN_END. */
void stap_lex(const struct stap_source *source, const string_vec *arguments, struct arena *arena,
              stap_token_vec *tokens);

/* Whether it is this word or operator. */
static inline bool stap_token_is(const struct stap_token *token, const char *text)
{
    return token->text[0] == text[0] &&
           (token->kind == STAP_TOKEN_WORD || token->kind == STAP_TOKEN_OPERATOR) &&
           strcmp(token->text, text) == 0;
}

/* As C spells them. Those from 2^63 up wrap around. */
MUST_USE bool stap_parse_number(const char *text, int64_t *number);
/* "expected WHAT, but found ...", or what is wrong with an invalid token. */
ERROR_CONSTRUCTOR struct error *stap_unexpected(const struct stap_token *token, const char *what);
