/* Where a value can have come from: one of a few reads of the hit, or something that the hit cannot
 * know. Origins never change, and last as long as their table. */
#pragma once

#include "stap/check/checker.h"

enum {
    STAP_MOST_CHOICES = 64
};

enum stap_obstacle {
    STAP_FROM_GLOBAL,
    STAP_FROM_LOOP,
    STAP_FROM_RECURSION,
    STAP_FROM_COMPUTATION,
    STAP_FROM_MANY,
    STAP_FROM_REFUSAL,
};

struct stap_origin {
    size_t count; /* 0 if it is unknown */
    enum stap_obstacle obstacle;
    const struct stap_node *culprit;
    struct stap_read *reads[];
};

/* The reads of one handler, each once. */
struct stap_read_table {
    struct stap_checker *checker;
    struct stap_instance *instance;
    struct interner keys;
    VEC(struct stap_read_entry {
        struct stap_read *read;
        struct error *error;
    })
    entries;
    struct arena origins;
};

void stap_read_table_deinit(struct stap_read_table *table);
/* The one read like this, bound to the site. If the site cannot give it: NULL, and an error that
 * stays the table's. */
struct stap_read *stap_read_intern(struct stap_read_table *table, const struct stap_read *like,
                                   const struct error **error);
/* As it was on entry to the function. */
struct stap_read *stap_read_at_entry(struct stap_read_table *table, struct stap_read *read,
                                     const struct error **error);

static inline bool stap_read_is_constant(const struct stap_read *read)
{
    return read->kind == STAP_READ_NUMBER || read->kind == STAP_READ_STRING;
}

const struct stap_origin *stap_origin_of(struct stap_read_table *table, struct stap_read *read);
const struct stap_origin *stap_origin_number(struct stap_read_table *table, int64_t number);
const struct stap_origin *stap_origin_string(struct stap_read_table *table, const char *text);
const struct stap_origin *stap_origin_unknown(struct stap_read_table *table,
                                              enum stap_obstacle obstacle,
                                              const struct stap_node *culprit);
/* Either of the two, of which one may be NULL. It is `a` itself if `b` adds nothing. */
const struct stap_origin *stap_origin_join(struct stap_read_table *table,
                                           const struct stap_origin *a, const struct stap_origin *b,
                                           const struct stap_node *at);
/* The result of the node's operator. `right` is NULL for a unary one. */
const struct stap_origin *stap_origin_operate(struct stap_read_table *table,
                                              const struct stap_node *node,
                                              const struct stap_origin *left,
                                              const struct stap_origin *right);

enum {
    STAP_MAY_BE_FALSE = 1,
    STAP_MAY_BE_TRUE = 2,
    STAP_MAY_BE_EITHER = 3
};

unsigned stap_origin_truth(const struct stap_origin *origin);
/* 0, 1 or both. */
const struct stap_origin *stap_origin_boolean(struct stap_read_table *table, unsigned truth);

/* fetches.c */

/* How a context expression or a fetched call was come to. */
struct stap_fetch_context {
    const struct stap_node *call; /* the script's, which led into a built-in tapset; or NULL */
    bool at_entry;
    bool *undefined; /* under @defined: set instead of refusing */
};

/* Adds the reads that the node may stand for to node->fetch, or a refusal. `operands` has an origin
 * for each child that is a value. */
const struct stap_origin *stap_fetch_node(struct stap_read_table *table,
                                          const struct stap_fetch_context *context,
                                          struct stap_node *node,
                                          const struct stap_origin **operands, size_t count);
