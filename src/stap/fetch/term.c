#include "stap/fetch/term.h"

#include "base/text.h"

void terms_deinit(struct hit_terms *terms)
{
    VEC_FREE(&terms->all);
    map_deinit(&terms->by_hash);
    arena_deinit(&terms->arena);
}

static int64_t order(enum stap_operator op, int64_t a, int64_t b)
{
    switch (op) {
    case STAP_EQUAL:
        return a == b;
    case STAP_NOT_EQUAL:
        return a != b;
    case STAP_LESS:
        return a < b;
    case STAP_LESS_EQUAL:
        return a <= b;
    case STAP_GREATER:
        return a > b;
    default:
        return a >= b;
    }
}

static uint64_t compute(enum stap_operator op, uint64_t a, uint64_t b)
{
    switch (op) {
    case STAP_ADD:
        return a + b;
    case STAP_SUBTRACT:
        return a - b;
    case STAP_MULTIPLY:
        return a * b;
    case STAP_DIVIDE:
        return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case STAP_REMAINDER:
        return b == UINT64_MAX ? 0 : (uint64_t)((int64_t)a % (int64_t)b);
    case STAP_SHIFT_LEFT:
        return a << (b & 63);
    case STAP_SHIFT_RIGHT:
        return (uint64_t)((int64_t)a >> (b & 63));
    case STAP_SHIFT_RIGHT_UNSIGNED:
        return a >> (b & 63);
    case STAP_BIT_AND:
        return a & b;
    case STAP_BIT_OR:
        return a | b;
    case STAP_BIT_XOR:
        return a ^ b;
    case STAP_NEGATE:
        return -a;
    case STAP_COMPLEMENT:
        return ~a;
    case STAP_NOT:
        return !a;
    default:
        return (uint64_t)order(op, (int64_t)a, (int64_t)b);
    }
}

bool term_compute(enum stap_operator op, int64_t a, int64_t b, int64_t *result)
{
    if (!b && (op == STAP_DIVIDE || op == STAP_REMAINDER))
        return false;
    *result = (int64_t)compute(op, (uint64_t)a, (uint64_t)b);
    return true;
}

static unsigned own_needs(const struct hit_term *term)
{
    switch (term->kind) {
    case TERM_WANT:
        return (unsigned)term->number;
    case TERM_WALL_TIME:
        return NEEDS_HANDLER;
    case TERM_COMM:
    case TERM_PARENT:
        return NEEDS_HANDLER | NEEDS_NAMES;
    case TERM_STACK:
        return NEEDS_HANDLER | NEEDS_SAMPLE |
               (term->number ? NEEDS_USER_STACK | NEEDS_MAPPINGS : NEEDS_KERNEL_STACK);
    case TERM_SAMPLED_IP ... TERM_FIELD_TEXT:
        return NEEDS_HANDLER | NEEDS_SAMPLE;
    case TERM_REGISTER:
        return NEEDS_REGISTERS;
    case TERM_ARGUMENT ... TERM_COUNTER:
        return NEEDS_PROGRAM;
    case TERM_LOAD ... TERM_BYTES:
        return NEEDS_PROGRAM | (term->space == SPACE_KERNEL ? 0 : NEEDS_USER_MEMORY);
    default:
        return 0;
    }
}

static unsigned needs_of(const struct hit_term *term)
{
    if (term->kind == TERM_ENTRY)
        return NEEDS_ENTRY | (term->a->needs & NEEDS_HANDLER);
    return own_needs(term) | (term->a ? term->a->needs : 0) | (term->b ? term->b->needs : 0);
}

static bool is_number(const struct hit_term *term)
{
    return term && term->kind == TERM_NUMBER;
}

static const struct hit_term *fold(struct hit_terms *terms, const struct hit_term *term)
{
    const struct hit_term *a = term->a, *b = term->b;
    int64_t result;
    if (term->kind != TERM_UNARY && term->kind != TERM_BINARY)
        return NULL;
    if (is_number(a) && (!b || is_number(b)) &&
        term_compute(term->op, a->number, b ? b->number : 0, &result))
        return term_leaf(terms, TERM_NUMBER, result);
    if (!is_number(b))
        return NULL;
    if (!b->number && (term->op == STAP_ADD ||
                       (term->op >= STAP_SHIFT_LEFT && term->op <= STAP_SHIFT_RIGHT_UNSIGNED)))
        return a;
    if (term->op == STAP_ADD && a->kind == TERM_BINARY && a->op == STAP_ADD && is_number(a->b))
        return term_with(terms, a->a, STAP_ADD,
                         (int64_t)((uint64_t)a->b->number + (uint64_t)b->number));
    return NULL;
}

static bool are_equal(const struct hit_term *x, const struct hit_term *y)
{
    return x->kind == y->kind && x->op == y->op && x->space == y->space && x->number == y->number &&
           x->a == y->a && x->b == y->b && text_equals_nullable(x->text, y->text);
}

const struct hit_term *term_make(struct hit_terms *terms, struct hit_term term)
{
    const struct hit_term *found = fold(terms, &term);
    if (found)
        return found;
    const uint64_t parts[] = {key_pair(term.kind, term.op << 8 | term.space), (uint64_t)term.number,
                              (uintptr_t)term.a, (uintptr_t)term.b,
                              term.text ? hash_text(term.text) : 0};
    uint64_t key = hash_bytes(parts, sizeof parts);
    for (; (found = map_get_pointer(&terms->by_hash, key)); key++)
        if (are_equal(found, &term))
            return found;
    term.id = (uint32_t)terms->all.count;
    term.needs = needs_of(&term);
    term.text = term.text ? arena_strdup(&terms->arena, term.text) : NULL;
    found = arena_copy(&terms->arena, &term, sizeof term);
    VEC_PUSH(&terms->all, found);
    map_set_pointer(&terms->by_hash, key, found);
    return found;
}

const struct hit_term *term_leaf(struct hit_terms *terms, enum hit_term_kind kind, int64_t number)
{
    return term_make(terms, (struct hit_term){.kind = kind, .number = number});
}

const struct hit_term *term_text(struct hit_terms *terms, const char *text)
{
    return term_make(terms, (struct hit_term){.kind = TERM_TEXT, .text = text});
}

const struct hit_term *term_binary(struct hit_terms *terms, const struct hit_term *a,
                                   enum stap_operator op, const struct hit_term *b)
{
    return term_make(terms, (struct hit_term){.kind = TERM_BINARY, .op = op, .a = a, .b = b});
}

const struct hit_term *term_with(struct hit_terms *terms, const struct hit_term *a,
                                 enum stap_operator op, int64_t number)
{
    return term_binary(terms, a, op, term_leaf(terms, TERM_NUMBER, number));
}

const struct hit_term *term_load(struct hit_terms *terms, const struct hit_term *address,
                                 unsigned size, enum stap_space space)
{
    return term_make(
        terms, (struct hit_term){.kind = TERM_LOAD, .space = space, .number = size, .a = address});
}

const struct hit_term *term_bits(struct hit_terms *terms, const struct hit_term *word,
                                 unsigned shift, unsigned bits, bool is_signed)
{
    if (!is_signed && !shift && word->kind == TERM_LOAD && word->number * 8 == bits)
        return word;
    return term_with(terms, term_with(terms, word, STAP_SHIFT_LEFT, 64 - shift - bits),
                     is_signed ? STAP_SHIFT_RIGHT : STAP_SHIFT_RIGHT_UNSIGNED, 64 - bits);
}

static const struct hit_term *without_entries(struct hit_terms *terms, const struct hit_term *term)
{
    if (!term || !(term->needs & NEEDS_ENTRY))
        return term;
    if (term->kind == TERM_ENTRY)
        return term->a;
    struct hit_term plain = *term;
    plain.a = without_entries(terms, term->a);
    plain.b = without_entries(terms, term->b);
    return term_make(terms, plain);
}

const struct hit_term *term_on_entry(struct hit_terms *terms, const struct hit_term *term)
{
    if (term->kind == TERM_NUMBER || term->kind == TERM_TEXT)
        return term;
    return term_make(terms,
                     (struct hit_term){.kind = TERM_ENTRY, .a = without_entries(terms, term)});
}

const struct hit_term *term_join(struct hit_terms *terms, const struct hit_term *a,
                                 const struct hit_term *b)
{
    if (a->kind == TERM_TEXT && b->kind == TERM_TEXT)
        return term_text(terms, arena_printf(&terms->arena, "%s%s", a->text, b->text));
    return term_make(terms, (struct hit_term){.kind = TERM_JOIN, .a = a, .b = b});
}

const struct hit_term *term_format(struct hit_terms *terms, const struct hit_term *term,
                                   char letter)
{
    return term_make(terms, (struct hit_term){.kind = TERM_FORMAT, .number = letter, .a = term});
}

bool term_is_text(const struct hit_term *term)
{
    switch (term->kind) {
    case TERM_ENTRY:
        return term_is_text(term->a);
    case TERM_TEXT:
    case TERM_FORMAT ... TERM_CHOICE:
    case TERM_COMM:
    case TERM_FIELD_TEXT:
    case TERM_STACK:
    case TERM_STRING:
    case TERM_BYTES:
        return true;
    default:
        return false;
    }
}

void terms_add(hit_term_vec *list, const struct hit_term *term)
{
    VEC_FOREACH (known, list)
        if (*known == term)
            return;
    VEC_PUSH(list, term);
}
