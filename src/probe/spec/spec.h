/* The probe, argument and line syntax of perf-probe(1), widened so that C++, Rust and Go names need
 * no escapes: "::" and whatever stands in brackets belong to the name. Nothing is looked up here.
 */
#pragma once

#include "base/arena.h"

enum {
    SPEC_MAX_LENGTH = 65536,
    SPEC_MAX_TEXT = 1792,     /* so that a hit stays below the 2,048 bytes of older kernels */
    SPEC_MAX_ARGUMENTS = 128, /* the kernel's limit */
};

enum point_kind {
    POINT_ENTRY,   /* NAME[@SRC] */
    POINT_RETURN,  /* NAME[@SRC]%return */
    POINT_OFFSET,  /* NAME[@SRC]+OFFS */
    POINT_LINE,    /* NAME[@SRC]:LINE, where NAME is a function or a file */
    POINT_PATTERN, /* NAME[@SRC];PTN, likewise */
    POINT_ADDRESS, /* 0xADDRESS */
    POINT_NAMED,   /* %[GROUP:]NAME or sdt_GROUP:NAME, a marker or a cached probe */
};

struct probe_point {
    enum point_kind kind;
    const char *name;    /* without its escapes */
    const char *glob;    /* the name with them, if it has wildcards; else NULL */
    const char *source;  /* after @, or NULL */
    const char *pattern; /* POINT_PATTERN */
    const char *group;   /* POINT_NAMED, or NULL */
    uint64_t number;     /* the offset, line or address */
    bool exact;          /* it names an instruction; NAME+0 does too, though it is an entry */
};

enum argument_kind {
    ARGUMENT_VARIABLE,
    ARGUMENT_RETVAL,
    ARGUMENT_VARS,
    ARGUMENT_PARAMS,
    ARGUMENT_RAW, /* in the kernel's own syntax: %di, @jiffies, +8(%sp), $stack2, \42 */
};

struct access_step {
    enum {
        STEP_DOT,
        STEP_ARROW,
        STEP_INDEX
    } kind;
    const char *member;
    int64_t index;
};

struct probe_argument {
    enum argument_kind kind;
    const char *text;  /* as typed */
    const char *label; /* NAME=, or NULL */
    const char *base;  /* the variable, or the raw fetch */
    struct access_step *steps;
    size_t step_count;
    const char *type;  /* or NULL */
    size_t text_limit; /* the N of :stringN, or 0 */
    bool user_memory;
};

struct probe_spec {
    const char *text;
    const char *group, *event; /* each may be NULL */
    struct probe_point point;
    struct probe_argument *arguments;
    size_t argument_count;
};

MUST_USE struct error *probe_spec_parse(const char *text, struct arena *arena,
                                        struct probe_spec *spec);
/* For --latency, where a function's entry may come with $retval. */
MUST_USE struct error *probe_spec_parse_call(const char *text, struct arena *arena,
                                             struct probe_spec *spec);

struct line_spec {
    struct probe_point point; /* the name and the source */
    uint64_t first, last;     /* `last` is UINT64_MAX if the range is open */
};

MUST_USE struct error *line_spec_parse(const char *text, struct arena *arena,
                                       struct line_spec *spec);

/* `name` with the escapes that make it parse as a function's name. */
const char *spec_escape_name(const char *name, struct arena *arena);
/* Whether `name` parses as a function's name as it stands. */
bool spec_takes_name(const char *name);

/* A name that the kernel accepts for a group, an event or a field. */
bool is_identifier(const char *text);

/* In spec_argument.c. */
bool argument_wants_text(const struct probe_argument *argument);
MUST_USE struct error *probe_argument_parse(const char *text, struct arena *arena,
                                            struct probe_argument *argument);
