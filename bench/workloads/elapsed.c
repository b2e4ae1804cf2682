/* Runs a command and prints its seconds, so that a recorder's start and finish are not among them.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    double start = now();
    if (argc > 1 && fork() == 0)
        _exit(execvp(argv[1], argv + 1));
    int status;
    if (wait(&status) < 0 || status != 0)
        return 1;
    printf("%f\n", now() - start);
    return 0;
}
