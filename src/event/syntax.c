#include "event/syntax.h"

#include "base/out.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

enum {
    CONTEXT_BYTES = 100 /* shown on each side of the caret */
};

static const char spaces[] = " \t\r\n";

static size_t put_piece(struct out *out, const char *from, const char *to)
{
    AUTO_FREE char *piece = xstrndup(from, to - from);
    out_text(out, piece);
    return text_width(piece);
}

struct error *syntax_point(const struct event_scanner *scanner, struct event_token word,
                           struct error *error)
{
    if (!error)
        return NULL;
    const char *start = word.at;
    while (start > scanner->text && start[-1] != '\n' && word.at - start < CONTEXT_BYTES)
        start--;
    const char *end = word.at + MIN(strcspn(word.at, "\r\n"), CONTEXT_BYTES);
    const char *word_end = MIN(word.at + word.size, end);

    AUTO(out_deinit) struct out out = {0};
    size_t first_line = strcspn(error->message, "\n");
    out_bytes(&out, error->message, first_line);
    out_string(&out, "\n    ");
    size_t indent = put_piece(&out, start, word.at);
    size_t width = put_piece(&out, word.at, word_end);
    put_piece(&out, word_end, end);
    out_printf(&out, "\n    %*s^", (int)indent, "");
    out_repeat(&out, '~', (ptrdiff_t)width - 1);
    out_string(&out, error->message + first_line);
    free(error->message);
    error->message = out_take(&out);
    return error;
}

struct error *syntax_error(const struct event_scanner *scanner, struct event_token word,
                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    return syntax_point(scanner, word, error_usage("%s", message));
}

struct error *syntax_expected(const struct event_scanner *scanner, const char *what)
{
    return syntax_error(scanner, (struct event_token){.at = scanner->at},
                        "bad event syntax: expected %s", what);
}

bool scan_space(struct event_scanner *scanner)
{
    size_t size = strspn(scanner->at, spaces);
    bool breaks = memchr(scanner->at, '\n', size) != NULL;
    scanner->at += size;
    return breaks;
}

bool scan_char(struct event_scanner *scanner, char character)
{
    bool is_next = *scanner->at == character;
    scanner->at += is_next;
    return is_next;
}

struct event_token scan_word(struct event_scanner *scanner, size_t size)
{
    struct event_token word = {
        .text = arena_copy(scanner->arena, scanner->at, size), .at = scanner->at, .size = size};
    scanner->at += size;
    return word;
}

struct event_token scan_letters(struct event_scanner *scanner)
{
    size_t size = 0;
    while (isalpha((unsigned char)scanner->at[size]))
        size++;
    return scan_word(scanner, size);
}

/* `size` characters of an unquoted word, from `start`. */
static struct event_token word_part(struct arena *arena, struct event_token word, size_t start,
                                    size_t size)
{
    return (struct event_token){
        .text = arena_copy(arena, word.text + start, size), .at = word.at + start, .size = size};
}

struct event_token word_cut_last(struct arena *arena, struct event_token *word)
{
    const char *colon = strrchr(word->text, ':');
    if (!colon)
        return (struct event_token){0};
    size_t before = colon - word->text;
    struct event_token last = word_part(arena, *word, before + 1, word->size - before - 1);
    *word = word_part(arena, *word, 0, before);
    return last;
}

struct error *word_number(const struct event_scanner *scanner, struct event_token word,
                          uint64_t *value)
{
    if (parse_u64(word.text, value))
        return NULL;
    return syntax_error(scanner, word,
                        "bad number '%s': expected up to 64 bits, in decimal or after 0x",
                        word.text);
}

/* A quote may have a backslash before it, as it does when a header's command line is pasted into
 * other quotes. */
static struct error *scan_value(struct event_scanner *scanner, struct event_token *value)
{
    const char *start = scanner->at;
    size_t escape = *start == '\\';
    if (start[escape] != '\'' && start[escape] != '"') {
        size_t size = strcspn(start, ",/");
        while (size && strchr(spaces, start[size - 1]))
            size--;
        *value = scan_word(scanner, size);
        return size ? NULL : syntax_expected(scanner, "a value after '='");
    }
    const char *inside = start + escape + 1;
    const char *close = memmem(inside, strlen(inside), start, escape + 1);
    if (!close)
        return syntax_error(scanner, (struct event_token){.at = start},
                            "bad event syntax: expected this quote to be closed");
    scanner->at = close + escape + 1;
    *value = (struct event_token){.text = arena_copy(scanner->arena, inside, close - inside),
                                  .at = start,
                                  .size = scanner->at - start};
    return NULL;
}

static struct error *scan_term(struct event_scanner *scanner, struct event_term *term)
{
    term->key = scan_word(scanner, strcspn(scanner->at, "=,/{}'\" \t\r\n"));
    if (!term->key.size)
        return syntax_expected(scanner, "a parameter, or '/' to end them");
    scan_space(scanner);
    if (scan_char(scanner, '=')) {
        scan_space(scanner);
        TRY(scan_value(scanner, &term->value));
        scan_space(scanner);
    }
    return NULL;
}

static struct error *scan_terms(struct event_scanner *scanner, struct event_syntax *event)
{
    AUTO_VEC VEC(struct event_term) terms = {0};
    for (scan_space(scanner); !scan_char(scanner, '/'); scan_space(scanner)) {
        TRY(scan_term(scanner, VEC_ADD(&terms)));
        if (!scan_char(scanner, ',') && *scanner->at != '/')
            return syntax_expected(scanner, "',' or the '/' that ends the parameters");
    }
    event->has_terms = true;
    event->term_count = terms.count;
    if (terms.count)
        event->terms =
            arena_copy(scanner->arena, terms.items, terms.count * sizeof(struct event_term));
    scan_char(scanner, ':');
    event->modifiers = scan_letters(scanner);
    return NULL;
}

/* A probe point's arguments may hold anything, and a breakpoint's length follows a slash. */
static size_t head_size(const char *text)
{
    bool is_breakpoint = strncasecmp(text, "mem:", 4) == 0, in_argument = false, quoted = false;
    const char *at = text;
    for (; *at; at++) {
        if (in_argument && *at == '"')
            quoted = !quoted;
        if (!quoted && (*at == '(' || *at == ')'))
            in_argument = *at == '(';
        bool is_length = is_breakpoint && *at == '/' && isdigit((unsigned char)at[1]);
        if (!in_argument && !is_length && strchr(",/{} \t\r\n", *at))
            break;
    }
    return at - text;
}

struct error *scan_event(struct event_scanner *scanner, struct event_syntax *event)
{
    const char *start = scanner->at;
    *event = (struct event_syntax){.head = scan_word(scanner, head_size(start))};
    if (!event->head.size)
        return syntax_expected(scanner, "an event");
    if (scan_char(scanner, '/'))
        TRY(scan_terms(scanner, event));
    size_t size = scanner->at - start;
    event->whole = (struct event_token){
        .text = arena_copy(scanner->arena, start, size), .at = start, .size = size};
    return NULL;
}
