/* Each function here runs exactly 1,000 times, however the compiler copies and splits it. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

struct settings {
    int scale, unused[8];
};

volatile unsigned sink;
volatile int never;
volatile int hundred = 100;

__attribute__((cold)) APART static void complain(int value)
{
    fprintf(stderr, "%d\n", value);
}

/* Its head is inlined, and the rest becomes split.part.0. */
static int split(int value)
{
    if (__builtin_expect(value % 5 != 0, 1))
        return value;
    for (int i = 0; i < 3; i++) {
        if (never)
            printf("%d %d\n", value, i);
        if (never > 1)
            printf("%d %d %d\n", value, i, sink);
        sink += value * i;
    }
    if (never > 2)
        printf("%d %d %d %d\n", value, sink, never, hundred);
    return sink;
}
int (*volatile split_pointer)(int) = split;

/* Becomes cloned.constprop.0, with a .cold part. */
APART static int cloned(const struct settings *settings, int factor, int value)
{
    if (value % 100 == 99) {
        if (never)
            complain(value);
        if (never > 1)
            abort();
    }
    return sink += settings->scale * factor + value;
}

static inline __attribute__((always_inline)) void inlined(int value)
{
    sink += value; /* line of inlined */
}

static inline void unrolled(int value)
{
    sink ^= value;
}

/* Becomes scalar.isra.0. */
APART static int scalar(const struct settings *settings, int value)
{
    return sink += settings->scale + value;
}

APART int outside(const struct settings *settings, int value)
{
    return scalar(settings, value) + scalar(settings + 1, value);
}

APART int lines(int value)
{
    if (value & 1)
        sink++;
    inlined(cloned(&(struct settings){hundred}, 3, value)); /* line of a call */
    switch (value % 5) {
    case 0:
        return 11 + sink;
    case 1:
        sink = 5;
        break;
    case 2:
        sink *= 7;
        break;
    case 3:
        sink -= 9;
        break;
    case 4:
        sink <<= 1;
        break;
    }
    return sink;
}

APART static int first_caller(int value)
{
    return split(value) + split(value + 1);
}

APART static int second_caller(int value)
{
    return split(value * 5) + split_pointer(value);
}

APART static void four_times(int value)
{
#if !defined(__clang__)
#pragma GCC unroll 4
#else
#pragma nounroll
#endif
    for (int i = 0; i < 4; i++)
        unrolled(value + i);
}

APART int recurse(int depth)
{
    int below = depth ? recurse(depth - 1) : 0;
    sink = below;
    return below + 1;
}

int main(void)
{
    for (int i = 0; i < hundred * 10; i++)
        lines(i);
    for (int i = 0; i < hundred * 10 / 4; i++) {
        sink = first_caller(i) + second_caller(i);
        four_times(i);
        struct settings three[3] = {{i}, {hundred}, {never}};
        sink = outside(three, i) + outside(three + 1, i);
    }
    return recurse(hundred * 10 - 1) != 1000;
}
