/* The syntax tree. Statements and expressions are one kind of node, so that one walk serves both.
 * The checker works on copies, and fills in their last fields. */
#pragma once

#include "base/arena.h"
#include "stap/read.h"
#include "stap/syntax/format.h"
#include "stap/syntax/source.h"

/* The comments list the children, of which those in brackets may be NULL. */
enum stap_node_kind {
    STAP_NODE_NUMBER,    /* `number` */
    STAP_NODE_STRING,    /* `text` */
    STAP_NODE_SYMBOL,    /* the variable `name` */
    STAP_NODE_ELEMENT,   /* of the array `name`: keys, where a NULL is a * */
    STAP_NODE_IN,        /* element */
    STAP_NODE_UNARY,     /* `op`: operand */
    STAP_NODE_BINARY,    /* `op`: left, right */
    STAP_NODE_TERNARY,   /* condition, then, else */
    STAP_NODE_ASSIGN,    /* `op`: symbol or element, value. x++ is a `postfix` x += 1 */
    STAP_NODE_MATCH,     /* against `text`: subject */
    STAP_NODE_CALL,      /* of `name`: arguments */
    STAP_NODE_PRINT,     /* by `name`, with `text` as format or delimiter: values */
    STAP_NODE_STATISTIC, /* `statistic`: symbol or element */
    STAP_NODE_HISTOGRAM, /* `shape`: symbol or element */
    STAP_NODE_BUCKET,    /* histogram, index */
    /* A `read_kind` of `name` in the module `text`: [operand], steps, where each is a member or
     * an index. */
    STAP_NODE_CONTEXT,
    STAP_NODE_MEMBER,     /* `name` */
    STAP_NODE_ENTRY,      /* expression */
    STAP_NODE_DEFINED,    /* expression */
    STAP_NODE_PROBEWRITE, /* of `name` */
    STAP_NODE_FETCH,      /* what the checker makes of a context or a fetched call: operands */

    STAP_NODE_BLOCK, /* statements */
    STAP_NODE_IF,    /* condition, then, [else] */
    STAP_NODE_FOR,   /* [start], [condition], [step], body */
    /* Array, slice or histogram; [limit]; [value]; body; keys. */
    STAP_NODE_FOREACH,
    STAP_NODE_TRY,    /* body, [symbol], catch */
    STAP_NODE_DELETE, /* symbol or element */
    STAP_NODE_RETURN, /* [value] */
    STAP_NODE_BREAK,
    STAP_NODE_CONTINUE,
    STAP_NODE_NEXT,
};

enum {
    STAP_FOR_START,
    STAP_FOR_CONDITION,
    STAP_FOR_STEP,
    STAP_FOR_BODY,
};

enum {
    STAP_FOREACH_OVER,
    STAP_FOREACH_LIMIT,
    STAP_FOREACH_VALUE,
    STAP_FOREACH_BODY,
    STAP_FOREACH_KEYS,
};

enum stap_statistic {
    STAP_COUNT,
    STAP_SUM,
    STAP_MIN,
    STAP_MAX,
    STAP_AVG,
    STAP_VARIANCE,
    STAP_STATISTIC_COUNT
};

extern const char *const stap_statistic_names[STAP_STATISTIC_COUNT];

/* That of @hist_log has no interval. */
struct stap_histogram_shape {
    int64_t start, stop, interval;
};

struct stap_order {
    int direction; /* 1, -1, or 0 for the order of insertion */
    int column;    /* 0 for the value, or a key's number from 1 */
    enum stap_statistic statistic;
};

struct stap_node {
    enum stap_node_kind kind;
    uint32_t height;
    struct stap_place place;
    const struct stap_file *file; /* whose private names it sees */
    struct stap_node **children;
    size_t count;
    const char *name, *text;
    union {
        int64_t number;
        struct {
            enum stap_operator op;
            bool postfix;
        };
        enum stap_statistic statistic;
        const struct stap_histogram_shape *shape;
        const struct stap_format *format; /* of printf and sprintf; else NULL */
        struct stap_order order;
        struct {
            enum stap_read_kind read_kind;
            bool global, address_of;
            uint8_t pretty;
        };
    };

    bool reached;
    struct stap_typing *typing;
    struct stap_variable *variable;
    struct stap_routine *callee;
    const struct stap_builtin *builtin;
    struct stap_fetch *fetch;
};

struct stap_parameter {
    const char *name;
    enum stap_type type;
    struct stap_place place;
};

struct stap_function {
    const char *name;
    struct stap_place place;
    const struct stap_file *file;
    bool is_private;
    enum stap_type type;
    struct stap_parameter *parameters;
    size_t parameter_count;
    int64_t priority;
    struct stap_node *body;
};

struct stap_global {
    const char *name;
    struct stap_place place;
    const struct stap_file *file;
    bool is_private, wraps;
    int64_t size;              /* or 0 */
    struct stap_node *initial; /* or NULL */
};

/* A point as a probe lists it. */
struct stap_point_use {
    struct stap_point point;
    struct stap_place place;
    bool optional, sufficient;
    struct stap_node *condition; /* or NULL */
};

struct stap_probe {
    const struct stap_file *file;
    struct stap_point_use *names; /* which make it an alias */
    size_t name_count;
    struct stap_point_use *points;
    size_t point_count;
    struct stap_node *body;     /* an alias's prologue, which may be NULL */
    struct stap_node *epilogue; /* or NULL */
};

struct stap_file {
    const struct stap_source *source;
    VEC(struct stap_global *) globals;
    VEC(struct stap_function *) functions;
    VEC(struct stap_probe *) probes;
};

void stap_file_deinit(struct stap_file *file);

/* With `count` children that are NULL, and the place and file of `like`. */
struct stap_node *stap_node_new(struct arena *arena, enum stap_node_kind kind,
                                const struct stap_node *like, size_t count);
/* NULL stays NULL. */
struct stap_node *stap_node_copy(struct arena *arena, const struct stap_node *node);
/* Whether the test holds for the node or any below it. */
bool stap_node_any(const struct stap_node *node, bool (*test)(const struct stap_node *, void *),
                   void *context);
bool stap_node_contains(const struct stap_node *node, enum stap_node_kind kind);
/* Whether the node assigns to, or deletes, the variable that is its child of that number. */
bool stap_node_writes(const struct stap_node *node, size_t child);
/* Whether that child is a statement, whose value nothing uses. */
bool stap_node_has_statement(const struct stap_node *node, size_t child);
/* Whether an element has a * among its keys. */
bool stap_node_is_slice(const struct stap_node *node);

/* sprint and its like. */
static inline bool stap_print_gives_string(const struct stap_node *node)
{
    return node->name[0] == 's';
}

/* -p1: as a script that means the same. */
void stap_file_print(struct out *out, const struct stap_file *file);
