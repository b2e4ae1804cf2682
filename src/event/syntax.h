/* The shape of event text, apart from what its names mean, and errors that point into it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* A piece of the text. */
struct event_token {
    const char *text; /* a copy, without quotes; NULL if the piece is absent */
    const char *at;   /* where it stands */
    size_t size;
};

struct event_term {
    struct event_token key, value;
};

/* HEAD, or HEAD/TERMS/MODIFIERS. Modifiers after a colon are part of the head, since only the
 * names tell cycles:k from a tracepoint. */
struct event_syntax {
    struct event_token whole, head, modifiers;
    bool has_terms;
    const struct event_term *terms;
    size_t term_count;
};

struct event_scanner {
    const char *text; /* all of it */
    const char *at;
    struct arena *arena;
};

/* Returns whether the space held a line break. */
bool scan_space(struct event_scanner *scanner);
/* Takes the character if it is next. */
bool scan_char(struct event_scanner *scanner, char character);
struct event_token scan_word(struct event_scanner *scanner, size_t size);
struct event_token scan_letters(struct event_scanner *scanner);
MUST_USE struct error *scan_event(struct event_scanner *scanner, struct event_syntax *event);

/* Cuts `word` at its last colon and returns what followed, or an absent word if it has none. */
struct event_token word_cut_last(struct arena *arena, struct event_token *word);

/* Decimal, or hexadecimal after 0x. */
MUST_USE struct error *word_number(const struct event_scanner *scanner, struct event_token word,
                                   uint64_t *value);

/* Adds the text, with a caret under `word`, after the error's first line. NULL stays NULL. */
MUST_USE struct error *syntax_point(const struct event_scanner *scanner, struct event_token word,
                                    struct error *error);
ERROR_CONSTRUCTOR PRINTF_LIKE(3) struct error *syntax_error(const struct event_scanner *scanner,
                                                            struct event_token word,
                                                            const char *format, ...);
/* "expected WHAT", at the scanner's place. */
ERROR_CONSTRUCTOR struct error *syntax_expected(const struct event_scanner *scanner,
                                                const char *what);
