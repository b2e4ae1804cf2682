/* `foreign_libc main|thread` sorts, so that the C library's frames lie between its own. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    COUNT = 20000
};

static int compare(const void *a, const void *b)
{
    for (volatile int i = 0; i < 100; i++)
        continue;
    return *(const int *)a - *(const int *)b;
}

__attribute__((noipa)) static void *work(void *argument)
{
    static int numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i * 7919 % COUNT;
    qsort(numbers, COUNT, sizeof *numbers, compare);
    return argument;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc == 2 && strcmp(argv[1], "thread") == 0)
        return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
    return work(NULL) != NULL;
}
