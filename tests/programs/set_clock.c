/* For LD_PRELOAD: the date is a day ahead once a file called a-day-later exists. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME && access("a-day-later", F_OK) == 0)
        now->tv_sec += 86400;
    return result;
}
