/* Spends its time in a static function, under two inlined calls. -DHOT=name renames it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef HOT
#define HOT hot_static
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner_inline(unsigned long i)
{
    sink = sink * 31 + i;
}

static inline __attribute__((always_inline)) void outer_inline(void)
{
    for (unsigned long i = 0; i < 100000; i++)
        inner_inline(i);
}

__attribute__((noinline)) int exported_neighbour(const char *text)
{
    return (int)strlen(text) + puts(text);
}

static __attribute__((noinline)) void HOT(clock_t until)
{
    while (clock() < until)
        outer_inline();
}

/* With a second argument it then waits for a line of input. */
int main(int argc, char **argv)
{
    HOT((argc > 1 ? strtol(argv[1], NULL, 10) : 100) * (CLOCKS_PER_SEC / 1000));
    exported_neighbour("done");
    return argc > 2 && fflush(stdout) == 0 && getchar() == 0;
}
