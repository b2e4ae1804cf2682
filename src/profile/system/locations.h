/* Each distinct place in the code exists once, so its symbol, name, lines and inlined frames are
 * worked out once, when first asked for. Any thread may call any function, and what is returned
 * lasts until the set is destroyed. */
#pragma once

#include "binary/binary.h"

#include <stdatomic.h>

enum code_level {
    LEVEL_USER,
    LEVEL_KERNEL,
    LEVEL_GUEST_USER,
    LEVEL_GUEST_KERNEL,
    LEVEL_HYPERVISOR,
};

enum function_kind {
    FUNCTION_SYMBOL,
    FUNCTION_INLINED,
    FUNCTION_UNNAMED, /* one address that has no symbol */
    FUNCTION_LABEL,   /* not code: why a stack was cut, or what a thread waited for */
};

struct code_function {
    uint32_t id; /* 0, 1, 2... */
    enum function_kind kind;
    enum code_level level;
    struct binary *binary;       /* NULL for a label or an unmapped address */
    const struct symbol *symbol; /* only for FUNCTION_SYMBOL */
    const char *raw_name;        /* NULL for FUNCTION_UNNAMED */
    uint64_t offset;             /* only for FUNCTION_UNNAMED */
    _Atomic(char *) name;        /* see function_name() */
};

/* A function, and a line in it where that is known and was asked for. */
struct code_frame {
    const struct code_function *function;
    const char *file; /* equal paths are equal pointers */
    unsigned line;
};

struct frame_list {
    size_t count;
    struct code_frame frames[]; /* innermost first; the last is never inlined */
};

struct code_location {
    uint32_t id; /* 0, 1, 2... */
    enum code_level level;
    struct binary *binary; /* NULL for a label or an unmapped address */
    uint64_t offset;       /* inside the instruction; the address itself without a binary */
    const char *label;     /* or NULL */
    _Atomic(const struct code_function *) function;
    _Atomic(const struct frame_list *) frames;
};

/* What makes two functions the same. */
enum function_identity {
    SAME_SYMBOL,
    SAME_NAMES, /* its own and its binary's, to merge recordings of different builds */
    SAME_NAME,  /* its own as it is shown, less a clone's suffix, to compare builds */
};

ALLOCATOR struct location_set *locations_create(enum function_identity identity);
void locations_destroy(struct location_set *locations);
DEFINE_AUTO(struct location_set, locations_destroy)

const struct code_location *locations_get(struct location_set *locations, struct binary *binary,
                                          uint64_t offset, enum code_level level);
const struct code_location *locations_label(struct location_set *locations, const char *label);

/* The same in this set as in an earlier one of the same catalog. Its binary is kept there. */
const struct code_location *locations_adopt(struct location_set *locations,
                                            const struct code_location *earlier);
struct code_frame locations_adopt_frame(struct location_set *locations, struct code_frame earlier);

/* The real function, not one inlined into it. */
const struct code_function *location_function(struct location_set *locations,
                                              const struct code_location *location);
/* One frame or more. This reads debug information. */
const struct frame_list *location_frames(struct location_set *locations,
                                         const struct code_location *location);

/* Demangled; an unnamed function is its offset, as "0x0000000000001234". Untrusted text. */
const char *function_name(const struct code_function *function);
/* binary_name(), or "[unknown]". */
const char *function_binary_name(const struct code_function *function);
/* The same for any binary, but one name for all JIT code, whose pids differ from run to run. */
const char *binary_stable_name(const struct binary *binary);
/* perf's mark for the level: '.', 'k', 'u', 'g' or 'H'. */
char code_level_mark(enum code_level level);
