#include "capture/ring/lost_intervals.h"

#include "base/sort.h"

enum {
    MOST_GAPS = 1 << 16
};

void lost_intervals_deinit(struct lost_intervals *lost_intervals)
{
    VEC_FREE(&lost_intervals->sorted);
}

void lost_intervals_add(struct lost_intervals *lost_intervals, uint64_t from, uint64_t to)
{
    LOCK_SCOPE(&lost_intervals->lock);
    to = MAX(to, lost_intervals->latest);
    for (; lost_intervals->sorted.count && VEC_LAST(&lost_intervals->sorted).to >= from;
         lost_intervals->sorted.count--)
        from = MIN(from, VEC_LAST(&lost_intervals->sorted).from);
    if (lost_intervals->sorted.count == MOST_GAPS) {
        struct lost_interval *all = lost_intervals->sorted.items;
        all[MOST_GAPS / 2].from = all[0].from;
        lost_intervals->sorted.count = MOST_GAPS / 2;
        memmove(all, all + MOST_GAPS / 2, lost_intervals->sorted.count * sizeof *all);
    }
    VEC_PUSH(&lost_intervals->sorted, (struct lost_interval){from, to});
    lost_intervals->latest = to;
}

bool lost_intervals_overlap(struct lost_intervals *lost_intervals, uint64_t from, uint64_t to)
{
    if (lost_intervals->latest <= from || !to)
        return false;
    LOCK_SCOPE(&lost_intervals->lock);
    size_t begun = count_at_most(lost_intervals->sorted.items, lost_intervals->sorted.count,
                                 sizeof(struct lost_interval), to - 1);
    return begun && lost_intervals->sorted.items[begun - 1].to > from;
}
