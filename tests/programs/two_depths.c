/* Works in shallow(), just below main(), and then as long in deep(), 50 calls further down. With an
 * argument, it first moves to the first CPU, and then to the second for deep(). Build it with -O0.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <time.h>

static volatile long work;

#define WORK_UNTIL(milliseconds)                                                                   \
    while (clock() < (milliseconds) * (CLOCKS_PER_SEC / 1000))                                     \
        for (int i = 0; i < 1000000; i++)                                                          \
    work++

static void move_to(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void shallow(void)
{
    WORK_UNTIL(100);
}

static void deep(void)
{
    WORK_UNTIL(200);
}

static void descend(int levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        deep();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        move_to(0);
    shallow();
    if (argc > 1)
        move_to(1);
    descend(50);
    return 0;
}
