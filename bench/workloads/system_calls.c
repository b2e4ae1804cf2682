/* Makes a million cheap system calls, and prints its CPU time in nanoseconds. */
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    for (int i = 0; i < 500000; i++) {
        syscall(SYS_getppid);
        syscall(SYS_lseek, -1, 0, 0);
    }
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("cpu %ld\n", used.tv_sec * 1000000000 + used.tv_nsec);
    return 0;
}
