/* Two threads that each count in their own part of one cache line. With an argument, it only prints
 * the addresses of some members. */
#include <pthread.h>
#include <stdio.h>

typedef struct {
    int flags;
    volatile long count;
} slot;

struct {
    volatile long hits, misses;
    slot slots[2];
    short grid[2][3];
} stats __attribute__((aligned(64)));

struct {
    _Alignas(64) long head;
    long tail;
} queue = {.head = 1};

static void *count(void *counter)
{
    for (long i = 0; i < 100000000; i++)
        ++*(volatile long *)counter;
    return NULL;
}

int main(int argc, char **argv)
{
    static long calls[2];
    if (argc > 1) {
        printf("%p stats.hits\n%p stats.misses\n", &stats.hits, &stats.misses);
        printf("%p stats.slots[1].count\n%p stats.grid[1][2]\n", &stats.slots[1].count,
               &stats.grid[1][2]);
        printf("%p queue.tail+0x4\n%p [1]\n", (char *)&queue.tail + 4, &calls[1]);
        return 0;
    }
    pthread_t other;
    pthread_create(&other, NULL, count, (void *)&stats.misses);
    count((void *)&stats.hits);
    return pthread_join(other, NULL);
}
