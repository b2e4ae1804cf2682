/* Works for 50 ms and then sleeps for 300 ms, twice. */
#include <time.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void work(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
        for (int i = 0; i < 100000; i++)
            sink++;
    }
}

__attribute__((noipa)) static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    sink = 0;
}

int main(void)
{
    for (int round = 0; round < 2; round++) {
        work();
        nap();
    }
    return 0;
}
