#include "profile/system/vanished_threads.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>

bool thread_has_vanished(const struct vanished_threads *before, struct vanished_threads *now,
                         const struct recording *recording, int32_t tid, uint64_t latest)
{
    const struct perf_event_attr *attr = &recording->events.items[0]->attr.base;
    if (tid <= 0 || !attr->use_clockid || kill(tid, 0) == 0 || errno != ESRCH)
        return false;
    uint64_t missed_at = map_get(&before->missed_at, (uint32_t)tid);
    if (missed_at && missed_at < latest)
        return true;
    *map_at(&now->missed_at, (uint32_t)tid) = missed_at ? missed_at : clock_ns(attr->clockid);
    return false;
}
