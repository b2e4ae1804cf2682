/* generations DEPTH ROUNDS: the process DEPTH forks down calls tick() once after each of its ROUNDS
 * children has come and gone. All share one CPU, so that each switches straight to its kin. */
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
