/* generations DEPTH ROUNDS: the process DEPTH forks down calls tick() once after each of its ROUNDS
 * children has come and gone. All have one CPU to themselves, so the kernel switches straight
 * from one to another. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int ticks;

__attribute__((noinline)) void tick(void)
{
    ticks++;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    int alive[2];
    if (pipe(alive))
        return 1;
    /* A parent that slept would keep its child's events safe, so only the first one stays. */
    for (int depth = 0; depth < atoi(argv[1]); depth++)
        if (fork())
            return depth ? 0 : close(alive[1]) + (int)read(alive[0], &(char){0}, 1);
    for (int round = atoi(argv[2]); round; round--) {
        if (!fork())
            _exit(usleep(1000));
        wait(NULL);
        tick();
    }
    return 0;
}
