#include "sched/lock_query.h"

#include "base/text.h"

bool lock_query_has_lock(const struct lock_query *query, uint64_t address, const char *name)
{
    VEC_FOREACH (word, &query->locks) {
        char *end;
        uint64_t number = strtoull(*word, &end, 16);
        const char *rest = text_after(name, *word);
        if ((!*end && number == address) || (rest && (!*rest || strchr("+.[", *rest))))
            return true;
    }
    return !query->locks.count;
}

bool lock_query_has_function(const struct lock_query *query, const char *name)
{
    VEC_FOREACH (part, &query->functions)
        if (strstr(name, *part))
            return true;
    return false;
}
