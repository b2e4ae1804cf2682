#include "sched/lock_totals.h"

#include "sched/keywords.h"

struct error *lock_figures_parse(void *field, const char *text)
{
    static const char *const names[LOCK_FIGURE_COUNT] = {"contended", "wait_total", "wait_max",
                                                         "wait_min", "avg_wait"};
    struct lock_figures *figures = field;
    int found[LOCK_FIGURE_COUNT];
    TRY(parse_keywords(text, names, LOCK_FIGURE_COUNT, found, &figures->count));
    for (size_t i = 0; i < figures->count; i++)
        figures->items[i] = (enum lock_figure)found[i];
    return NULL;
}

void lock_totals_deinit(struct lock_totals *totals)
{
    VEC_FREE(&totals->rows);
    interner_deinit(&totals->keys);
    interner_deinit(&totals->texts);
    map_deinit(&totals->thread_names);
}

struct lock_row_key lock_totals_thread(struct lock_totals *totals, int32_t tid, const char *name)
{
    if (name)
        map_set_pointer(&totals->thread_names, (uint32_t)tid, lock_totals_text(totals, name));
    return (struct lock_row_key){.is_thread = true, .number = (uint32_t)tid};
}

void lock_totals_merge(struct lock_totals *totals, const struct lock_row_key *key,
                       const uint64_t more[LOCK_FIGURE_COUNT])
{
    uint32_t id = intern(&totals->keys, key, sizeof *key);
    if (id == totals->rows.count)
        VEC_PUSH(&totals->rows,
                 (struct lock_row){.key = *key, .figures[LOCK_WAIT_MIN] = UINT64_MAX});
    uint64_t *figures = totals->rows.items[id].figures;
    figures[LOCK_CONTENDED] += more[LOCK_CONTENDED];
    figures[LOCK_WAIT_TOTAL] += more[LOCK_WAIT_TOTAL];
    figures[LOCK_WAIT_MAX] = MAX(figures[LOCK_WAIT_MAX], more[LOCK_WAIT_MAX]);
    figures[LOCK_WAIT_MIN] = MIN(figures[LOCK_WAIT_MIN], more[LOCK_WAIT_MIN]);
}

void lock_totals_add(struct lock_totals *totals, const struct lock_row_key *key, uint64_t wait)
{
    lock_totals_merge(totals, key,
                      (uint64_t[LOCK_FIGURE_COUNT]){[LOCK_CONTENDED] = 1,
                                                    [LOCK_WAIT_TOTAL] = wait,
                                                    [LOCK_WAIT_MAX] = wait,
                                                    [LOCK_WAIT_MIN] = wait});
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct lock_row *a = first, *b = second;
    const struct lock_figures *order = context;
    int result = 0;
    for (size_t i = 0; !result && i <= order->count; i++) {
        enum lock_figure figure = i < order->count ? order->items[i] : LOCK_WAIT_TOTAL;
        result = COMPARE(b->figures[figure], a->figures[figure]);
    }
    return result;
}

void lock_totals_sort(struct lock_totals *totals, const struct lock_figures *order)
{
    VEC_FOREACH (row, &totals->rows) {
        row->figures[LOCK_AVERAGE_WAIT] =
            row->figures[LOCK_WAIT_TOTAL] / row->figures[LOCK_CONTENDED];
        if (row->key.is_thread)
            row->key.name = map_get_pointer(&totals->thread_names, row->key.number);
    }
    if (totals->rows.count)
        qsort_r(totals->rows.items, totals->rows.count, sizeof(struct lock_row), compare_rows,
                (void *)order);
}
