/* hopping_seeks COUNT: seeks descriptor 100 to each offset in turn, so that a call's result is its
 * own argument, and moves to the next CPU now and then. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int fd = dup2(open(argv[0], O_RDONLY), 100), cpu = 0;
    for (long offset = 0, count = atol(argv[1]); offset < count; offset++) {
        if (lseek(fd, offset, SEEK_SET) != offset)
            return 1;
        if (offset % 500 == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu++ % sysconf(_SC_NPROCESSORS_ONLN), &one);
            sched_setaffinity(0, sizeof one, &one);
        }
    }
    return 0;
}
