/* A place in a recording's order of events, and states that follow one another in that order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A time of 0 means that only the order in the stream is known. */
struct record_moment {
    uint64_t time;
    uint64_t position;
};

static inline bool moment_reached(struct record_moment change, struct record_moment now)
{
    return now.time && change.time != now.time ? change.time < now.time
                                               : change.position <= now.position;
}

/* How many of some changes `now` has reached. They are in order, `stride` bytes apart, and each
 * starts with its moment. `guess` is tried first. */
static inline size_t moments_reached(const void *changes, size_t count, size_t stride,
                                     struct record_moment now, size_t guess)
{
#define HAS_REACHED(index)                                                                         \
    moment_reached(*(const struct record_moment *)((const char *)changes + (index)*stride), now)
    size_t low = 0, high = count;
    if (guess <= count && (!guess || HAS_REACHED(guess - 1))) {
        if (guess == count || !HAS_REACHED(guess))
            return guess;
        low = guess + 1;
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (HAS_REACHED(middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
#undef HAS_REACHED
}

/* Changes are found by bisection, so one that came late counts as of the last. */
static inline struct record_moment moment_after(struct record_moment last, struct record_moment now)
{
    if (now.time >= last.time && moment_reached(last, now))
        return now;
    return (struct record_moment){last.time,
                                  last.position > now.position ? last.position : now.position};
}

/* The first member of a state, in a list that has the newest first. The lengths of the jumps are
 * those of skew binary numbers (Myers, 1983), so a search takes logarithmic time. */
struct timeline_entry {
    struct record_moment since;
    struct timeline_entry *older, *jump; /* the oldest jumps to itself */
    size_t depth;
};

/* Puts `entry` before `newest`, which may be NULL. If it came late, it replaces what followed it.
 */
static inline void timeline_add(struct timeline_entry *entry, struct timeline_entry *newest,
                                struct record_moment since)
{
    while (newest && newest->since.time > since.time)
        newest = newest->older;
    *entry = (struct timeline_entry){.since = since, .older = newest, .jump = entry};
    if (!newest)
        return;
    const struct timeline_entry *far = newest->jump;
    entry->depth = newest->depth + 1;
    entry->jump = newest->depth - far->depth == far->depth - far->jump->depth ? far->jump : newest;
}

/* The newest state that `moment` has reached or, if there is none, the oldest. */
static inline const void *timeline_at(const struct timeline_entry *entry,
                                      struct record_moment moment)
{
    while (entry && entry->older && !moment_reached(entry->since, moment))
        entry = moment_reached(entry->jump->since, moment) ? entry->older : entry->jump;
    return entry;
}
