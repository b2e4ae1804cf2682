/* cpu_of COMMAND...: runs the command, and prints its CPU time in nanoseconds. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int status;
    struct rusage usage;
    if (!fork()) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execv(argv[1], argv + 1);
        _exit(127);
    }
    if (wait3(&status, 0, &usage) < 0 || status)
        return 1;
    printf("cpu %ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
                            (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
    return 0;
}
