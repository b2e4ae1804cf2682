/* Threads that contend for locks of the kernel: a "mapper" holds the address space's semaphore for
 * long, while "faulter"s want it too, and "writer"s share one file, whose position has a mutex. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LARGE = 8 << 20,
    SMALL = 4096
};

static int rounds, file;
static atomic_bool finished;

static void map_and_unmap(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED || munmap(memory, size))
        exit(1);
}

static void *mapper(void *unused)
{
    prctl(PR_SET_NAME, "mapper");
    for (int i = 0; i < rounds; i++)
        map_and_unmap(LARGE);
    finished = 1;
    return NULL;
}

static void *faulter(void *unused)
{
    prctl(PR_SET_NAME, "faulter");
    while (!finished) {
        map_and_unmap(SMALL);
        usleep(500);
    }
    return NULL;
}

static void *writer(void *unused)
{
    static const char block[1 << 20];
    prctl(PR_SET_NAME, "writer");
    while (!finished) {
        if (write(file, block, sizeof block) < 0 || lseek(file, 0, SEEK_SET) < 0)
            exit(1);
        usleep(100);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    void *(*roles[])(void *) = {writer, writer, faulter, faulter, mapper};
    pthread_t threads[5];
    char path[] = "kernel_locks.XXXXXX";
    rounds = argc > 1 ? atoi(argv[1]) : 10;
    file = mkstemp(path);
    if (file < 0 || unlink(path))
        return 1;
    for (int i = 0; i < 5; i++)
        pthread_create(&threads[i], NULL, roles[i], NULL);
    for (int i = 0; i < 5; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
