/* Preloaded, it makes a run of `touch ran` take exactly two seconds, which pass as the file
 * appears. */
#define _GNU_SOURCE
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){.tv_sec = access("ran", F_OK) == 0 ? 102 : 100};
    return 0;
}
