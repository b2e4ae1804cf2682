#include "capture/ring/lost_intervals.h"

#include "base/sort.h"

enum {
    MOST_GAPS = 1 << 16
};

void lost_intervals_deinit(struct lost_intervals *lost)
{
    VEC_FREE(&lost->sorted);
}

void lost_intervals_add(struct lost_intervals *lost, uint64_t from, uint64_t to)
{
    LOCK_SCOPE(&lost->lock);
    to = MAX(to, lost->latest);
    for (; lost->sorted.count && VEC_LAST(&lost->sorted).to >= from; lost->sorted.count--)
        from = MIN(from, VEC_LAST(&lost->sorted).from);
    if (lost->sorted.count == MOST_GAPS) {
        struct lost_interval *all = lost->sorted.items;
        all[MOST_GAPS / 2].from = all[0].from;
        lost->sorted.count = MOST_GAPS / 2;
        memmove(all, all + MOST_GAPS / 2, lost->sorted.count * sizeof *all);
    }
    VEC_PUSH(&lost->sorted, (struct lost_interval){from, to});
    lost->latest = to;
}

bool lost_intervals_overlap(struct lost_intervals *lost, uint64_t from, uint64_t to)
{
    if (lost->latest <= from || !to)
        return false;
    LOCK_SCOPE(&lost->lock);
    size_t begun =
        count_at_most(lost->sorted.items, lost->sorted.count, sizeof(struct lost_interval), to - 1);
    return begun && lost->sorted.items[begun - 1].to > from;
}
