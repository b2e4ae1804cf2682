/* What a read comes to once its names are resolved: arithmetic and loads over what a hit offers.
 * Equal terms are one object, so a value that several handlers read is fetched once. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "stap/read.h"

enum hit_term_kind {
    TERM_NUMBER,
    TERM_TEXT,
    TERM_UNARY,
    TERM_BINARY,
    TERM_FORMAT, /* `a`, shown as the letter `number` says: d, u, x, c or s; "?" if it failed */
    TERM_JOIN,   /* two texts */
    TERM_CHOICE, /* the text `b` if `a` is not zero, else an empty one */
    TERM_ENTRY,  /* `a` as it was on entry */

    /* Every hit has these. */
    TERM_PID,
    TERM_TID,
    TERM_CPU,
    TERM_TIME,
    TERM_WALL_TIME,
    TERM_COMM,
    TERM_PARENT,
    TERM_WANT, /* 0, but it has the needs in `number` */

    /* Only the event's own sample has these. */
    TERM_SAMPLED_IP,
    TERM_USER_REGISTER, /* by its bit in sample_regs_user */
    TERM_USER_MODE,
    TERM_FIELD,      /* of the tracepoint's format, by name; with `a`, that element of it */
    TERM_FIELD_TEXT, /* likewise */
    TERM_STACK,      /* the user's if `number` is 1 */

    /* A sample or a program gives these. */
    TERM_REGISTER, /* a word of struct pt_regs */
    TERM_SYSCALL_NUMBER,
    TERM_SYSCALL_ARGUMENT,
    TERM_SYSCALL_RESULT,

    /* Only a program gives these. */
    TERM_ARGUMENT, /* of a tracepoint */
    TERM_TASK,
    TERM_USER_IDS, /* the gid above the uid */
    TERM_COUNTER,
    TERM_LOAD,   /* `number` bytes at `a` */
    TERM_STRING, /* at `a`, of at most `b` bytes with its zero, and never more than `number` */
    TERM_BYTES,  /* likewise, in hexadecimal */
};

enum stap_space {
    SPACE_KERNEL,
    SPACE_USER,
    SPACE_EITHER, /* the address tells */
};

enum stap_need {
    NEEDS_SAMPLE = 1 << 0,
    NEEDS_PROGRAM = 1 << 1,
    NEEDS_REGISTERS = 1 << 2,
    NEEDS_ENTRY = 1 << 3,
    NEEDS_HANDLER = 1 << 4, /* no program can compute it, so it cannot be an address */
    NEEDS_KERNEL_STACK = 1 << 5,
    NEEDS_USER_STACK = 1 << 6,
    NEEDS_MAPPINGS = 1 << 7,
    NEEDS_NAMES = 1 << 8, /* of tasks */
    NEEDS_USER_MEMORY = 1 << 9,
};

struct hit_term {
    enum hit_term_kind kind;
    enum stap_operator op;
    enum stap_space space;
    int64_t number;
    const char *text;
    const struct hit_term *a, *b;

    /* The pool fills these in. */
    uint32_t id;
    unsigned needs; /* with those of its operands, but for those of an entry's */
};
typedef VEC(const struct hit_term *) hit_term_vec;

/* A zeroed pool is empty. */
struct hit_terms {
    hit_term_vec all; /* by id */
    struct map by_hash;
    struct arena arena;
};

void terms_deinit(struct hit_terms *terms);

/* The pool's own copy. Constants are folded. */
const struct hit_term *term_make(struct hit_terms *terms, struct hit_term term);
const struct hit_term *term_leaf(struct hit_terms *terms, enum hit_term_kind kind, int64_t number);
const struct hit_term *term_text(struct hit_terms *terms, const char *text);
const struct hit_term *term_binary(struct hit_terms *terms, const struct hit_term *a,
                                   enum stap_operator op, const struct hit_term *b);
/* The same with a number on the right. */
const struct hit_term *term_with(struct hit_terms *terms, const struct hit_term *a,
                                 enum stap_operator op, int64_t number);
const struct hit_term *term_load(struct hit_terms *terms, const struct hit_term *address,
                                 unsigned size, enum stap_space space);
/* `bits` of a word, from `shift` on. */
const struct hit_term *term_bits(struct hit_terms *terms, const struct hit_term *word,
                                 unsigned shift, unsigned bits, bool is_signed);
const struct hit_term *term_on_entry(struct hit_terms *terms, const struct hit_term *term);
const struct hit_term *term_join(struct hit_terms *terms, const struct hit_term *a,
                                 const struct hit_term *b);
const struct hit_term *term_format(struct hit_terms *terms, const struct hit_term *term,
                                   char letter);

bool term_is_text(const struct hit_term *term);
/* Appends it, unless it is there. */
void terms_add(hit_term_vec *list, const struct hit_term *term);
/* False for a division by zero. A unary operator ignores `b`. */
MUST_USE bool term_compute(enum stap_operator op, int64_t a, int64_t b, int64_t *result);
