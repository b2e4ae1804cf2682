#include "capture/gaps.h"

#include "base/sort.h"

enum {
    MOST_GAPS = 1 << 16
};

void gaps_deinit(struct gaps *gaps)
{
    VEC_FREE(&gaps->sorted);
}

void gaps_add(struct gaps *gaps, uint64_t from, uint64_t to)
{
    LOCK_SCOPE(&gaps->lock);
    to = MAX(to, gaps->latest);
    for (; gaps->sorted.count && VEC_LAST(&gaps->sorted).to >= from; gaps->sorted.count--)
        from = MIN(from, VEC_LAST(&gaps->sorted).from);
    if (gaps->sorted.count == MOST_GAPS) {
        struct gap *all = gaps->sorted.items;
        all[MOST_GAPS / 2].from = all[0].from;
        gaps->sorted.count = MOST_GAPS / 2;
        memmove(all, all + MOST_GAPS / 2, gaps->sorted.count * sizeof *all);
    }
    VEC_PUSH(&gaps->sorted, (struct gap){from, to});
    gaps->latest = to;
}

bool gaps_between(struct gaps *gaps, uint64_t from, uint64_t to)
{
    if (gaps->latest <= from || !to)
        return false;
    LOCK_SCOPE(&gaps->lock);
    size_t begun =
        count_at_most(gaps->sorted.items, gaps->sorted.count, sizeof(struct gap), to - 1);
    return begun && gaps->sorted.items[begun - 1].to > from;
}
