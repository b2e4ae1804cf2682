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
    for (int depth = atoi(argv[1]); depth; depth--)
        if (fork())
            return wait(NULL) < 0;
    for (int round = atoi(argv[2]); round; round--) {
        if (!fork())
            _exit(usleep(round % 4 * 250));
        wait(NULL);
        tick();
    }
    return 0;
}
