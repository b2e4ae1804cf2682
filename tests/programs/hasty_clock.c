/* For LD_PRELOAD: a second passes at each look at a clock, so that any work is long. */
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    static _Atomic time_t seconds;
    *now = (struct timespec){.tv_sec = ++seconds};
    return 0;
}
