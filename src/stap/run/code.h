/* The instructions of the interpreter. They name registers, which are the slots of a frame: the
 * routine's locals, and then temporaries. Types are settled, so nothing is checked as they run. */
#pragma once

#include "stap/run/iterator.h"
#include "stap/run/regex.h"

/* a, b and c are registers unless the comment says otherwise; b... is a run of them. */
enum stap_opcode {
    /* Those below this are the operators on numbers: a = b OP c. */
    STAP_DO_CONSTANT = STAP_PLUS, /* a = `value` */
    STAP_DO_MOVE,                 /* a = b */
    STAP_DO_COMPARE_STRINGS,      /* a = b `op` c */
    STAP_DO_CONCATENATE,          /* a = b . c */
    STAP_DO_MATCH,                /* a = b =~ `regex` */
    STAP_DO_JUMP,                 /* to instruction c */
    STAP_DO_JUMP_IF,              /* if a */
    STAP_DO_JUMP_UNLESS,
    STAP_DO_LOOP, /* a jump that counts as an action */

    STAP_DO_READ,    /* a = `read` */
    STAP_DO_CHOOSE,  /* a = the read of `fetch` whose operands are b... */
    STAP_DO_BUILTIN, /* a = `builtin`(b...) */
    STAP_DO_CALL,    /* a = `code`(b...) */
    STAP_DO_RETURN,  /* a */
    STAP_DO_NEXT,    /* on to the overload `code` */
    STAP_DO_END,
    STAP_DO_PRINT,  /* b... by `format` */
    STAP_DO_SPRINT, /* a = the same */

    /* The rest work on `store`, whose keys are b... */
    STAP_DO_LOAD,       /* a = it */
    STAP_DO_UPDATE,     /* a = it `op`= c; with `postfix`, a is the old value */
    STAP_DO_SET_STRING, /* a = it `op`= c */
    STAP_DO_ACCUMULATE, /* it <<< c */
    STAP_DO_CONTAINS,   /* a = whether it has the slice whose wild keys are the bits of c */
    STAP_DO_DELETE,     /* that slice */
    STAP_DO_STATISTIC,  /* a = the statistic numbered c */
    STAP_DO_BUCKET,     /* a = the count of bucket c */
    STAP_DO_HISTOGRAM,  /* prints it, or with c puts its text in a */
    STAP_DO_ITERATE,    /* a = an iterator, by `loop`, over the slice or the histogram */
    STAP_DO_LIMIT,      /* iterator a stops after b */
    STAP_DO_STEP,       /* b... = the next of iterator a; at the end, to instruction c */
};

struct stap_loop {
    struct stap_store *store;
    struct stap_order order;
    bool of_histogram;
};

struct stap_instruction {
    uint8_t opcode;
    uint8_t op;
    bool postfix;
    uint32_t a, b, c;
    union {
        union stap_value value;
        const regex_t *regex;
        const struct stap_read *read;
        const struct stap_fetch *fetch;
        const struct stap_builtin *builtin;
        const struct stap_code *code;
        const struct stap_format *format;
        struct stap_store *store;
        const struct stap_loop *loop;
    };
};

/* An error from `start` up to `end` goes on at `handler`, with its text in `message`. */
struct stap_catch {
    uint32_t start, end, handler, message;
};

struct stap_code {
    VEC(struct stap_instruction) instructions;
    VEC(struct stap_place) places;  /* of each instruction */
    VEC(struct stap_catch) catches; /* inner ones first */
    union stap_value *initial;      /* of the locals */
    uint32_t parameter_count, local_count, frame_size;
};
