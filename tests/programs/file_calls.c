/* Makes system calls whose arguments and results are known, in an empty folder. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *miss(void *name)
{
    (void)open(name, O_RDONLY);
    return NULL;
}

static void ignore(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    if (strcmp(argv[argc - 1], "stop") == 0)
        return 0;
    static char path[3001];
    for (int i = 0; i < 100; i++) { /* a late reader would see only the last name */
        (void)snprintf(path, sizeof path, "missing-%d", i);
        miss(path);
    }
    memset(path, '/', sizeof path - 1);
    memcpy(path, "missing-long", strlen("missing-long")); /* NOLINT: the slashes follow */
    miss(path);

    int fd = open("made", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    if (write(fd, "missing-untouched", 18) != 18 || pwrite(fd, "/proc/self/exe", 15, 4096) != 15 ||
        rename("made", "moved \"\033") != 0)
        return 1;
    miss(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0)); /* a page that is not mapped in yet */

    pthread_t thread;
    pthread_create(&thread, NULL, miss, "missing-in-thread");
    pthread_join(thread, NULL);
    if (fork() == 0) {
        miss("missing-in-child");
        execl(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 4096), "again", "stop", NULL);
        _exit(1);
    }
    wait(NULL);

    (void)signal(SIGUSR1, ignore);
    (void)raise(SIGUSR1);
    nanosleep(&(struct timespec){0, 30000000}, NULL);
    return 7;
}
