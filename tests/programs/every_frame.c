/* A short run through many kinds of frame, for single_step. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

__attribute__((noinline)) static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

__attribute__((noinline)) static void realigned(int count)
{
    _Alignas(64) int numbers[16] = {5, 3, 9, count};
    char *text = alloca((size_t)count + 64);
    qsort(numbers, 16, sizeof *numbers, compare);
    KEEP(snprintf(text, 64, "%d %g", numbers[15], count / 3.0));
}

__attribute__((noinline)) static void large(int count)
{
    char array[3000];
    KEEP(array);
    realigned(count);
    KEEP(array);
}

static void handler(int number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    large(number);
    KEEP(&now);
}

int main(void)
{
    signal(SIGUSR1, handler);
    return raise(SIGUSR1);
}
