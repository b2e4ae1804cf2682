/* The table of `lock contention`: waits for locks, added up by whatever the rows stand for. */
#pragma once

#include "base/intern.h"

enum lock_figure {
    LOCK_CONTENDED,
    LOCK_WAIT_TOTAL,
    LOCK_WAIT_MAX,
    LOCK_WAIT_MIN,
    LOCK_AVERAGE_WAIT,
    LOCK_FIGURE_COUNT,
};

struct lock_figures {
    enum lock_figure items[LOCK_FIGURE_COUNT];
    size_t count;
};

/* For an option whose field is a struct lock_figures: "contended,wait_total". */
MUST_USE struct error *lock_figures_parse(void *figures, const char *text);

enum lock_grouping {
    LOCKS_BY_CALLER,
    LOCKS_BY_THREAD,
    LOCKS_BY_ADDRESS,
    LOCKS_BY_OWNER,
};

/* What a row stands for. Texts come from lock_totals_text(), and what does not apply is zero. */
struct lock_row_key {
    const char *type;
    const char *name;   /* of the caller, the thread or the lock */
    const char *stack;  /* a line for each frame */
    uint64_t is_thread; /* its name is filled in when the rows are sorted */
    uint64_t number;    /* the thread's id or the lock's address */
};

struct lock_row {
    struct lock_row_key key;
    uint64_t figures[LOCK_FIGURE_COUNT];
};

/* A zeroed one is empty. */
struct lock_totals {
    VEC(struct lock_row) rows;
    struct interner keys, texts;
    struct map thread_names; /* the latest, by tid */
};

void lock_totals_deinit(struct lock_totals *totals);

static inline const char *lock_totals_text(struct lock_totals *totals, const char *text)
{
    return intern_copy(&totals->texts, text);
}

/* A thread keeps its row when it is renamed. `name` may be NULL if it was given before. */
struct lock_row_key lock_totals_thread(struct lock_totals *totals, int32_t tid, const char *name);

/* One wait, and the figures of several. */
void lock_totals_add(struct lock_totals *totals, const struct lock_row_key *key, uint64_t wait);
void lock_totals_merge(struct lock_totals *totals, const struct lock_row_key *key,
                       const uint64_t more[LOCK_FIGURE_COUNT]);
/* The largest first, by these figures and then by the total wait. Nothing can be added after it. */
void lock_totals_sort(struct lock_totals *totals, const struct lock_figures *order);
