/* Passes known values in every way that a probe must be able to read. They all derive from `seven`,
 * which the compiler cannot see through. */
#include <stdint.h>
#include <string.h>

#ifdef __clang__
#define PLAIN __attribute__((noinline))
#else
#define PLAIN __attribute__((noipa))
#endif
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define KEPT __attribute__((used))

struct order {
    int id;
    const char *name;
    unsigned small : 3, wide : 20;
    int negative : 5;
    char tag[8];
    short grid[2][3];
    union {
        long count;
        unsigned char low;
    };
    struct order *next;
};

struct pair {
    int first, second;
    long third;
};

struct __attribute__((packed)) tight {
    char pad;
    unsigned before : 5, across : 29;
};

struct large {
    long words[5];
};

enum colour {
    RED = -2,
    BLUE = 3
};

volatile int seven = 7;
long total = 1234567;
static unsigned short table[3] = {10, 20, 30};
KEPT char banner[] = "banner";
KEPT const char *motto = "motto";
KEPT struct pair origin = {1, -2, 3};
__thread int per_thread = 5;

PLAIN int handle(struct order *order, long number, unsigned char byte, enum colour colour)
{
    int doubled = order->id * 2;
    USE(doubled);
    total += number + byte + colour; /* line of doubled */
    USE(doubled);
    table[seven - 7]++;
    return -doubled;
}

PLAIN long by_value(struct pair pair, struct large large, int after)
{
    return pair.first + pair.second + pair.third + large.words[seven - 3] + after;
}

PLAIN long many(long a, long b, long c, long d, long e, long f, long g, long h, long ninth,
                int tenth)
{
    return a + b + c + d + e + f + g + h + ninth + tenth;
}

PLAIN void consume(void *pointer)
{
    USE(pointer);
}

/* Debug information puts `taken` in the frame, where it is only after the prologue. */
PLAIN void address_taken(int taken)
{
    consume(&taken);
    consume(&taken);
}

PLAIN void packed(struct tight *tight)
{
    USE(tight);
}

PLAIN double floating(double ratio, int after)
{
    return ratio * after;
}

PLAIN int constants(int input)
{
    const int answer = -42;
    int late;
    consume(&input); /* line of answer */
    late = seven * 3;
    USE(late); /* line of late */
    USE(late);
    return input + answer;
}

PLAIN struct order *successor(struct order *order)
{
    return order->next;
}

PLAIN int loop_first(int rounds)
{
    do {
        consume(NULL);
    } while (--rounds);
    return 0;
}

/* With optimisation, its first instruction is in the loop. */
PLAIN void all_loop(int rounds)
{
    do {
        seven = 7;
    } while (--rounds);
}

int main(void)
{
    struct order second = {.id = seven + 1, .name = "second"};
    struct order first = {
        seven,    "first", seven - 2, seven * 100000, -seven, "tag", {{1, 2, 3}, {4, 5, -6}},
        {0x1234}, &second};
    struct tight tight = {1, 3, seven * 10000000};
    USE(handle(&first, -seven * 1000000000L, 200, RED));
    USE(by_value((struct pair){seven, -seven, 99}, (struct large){{1, 2, 3, 4, seven}}, 11));
    USE(many(1, 2, 3, 4, 5, 6, 7, 8, seven * 9, -seven));
    address_taken(seven * 11);
    packed(&tight);
    USE((int)floating(seven / 2.0, 13));
    USE(constants(seven));
    USE(successor(&first));
    USE(loop_first(seven));
    USE(per_thread);
    return 0;
}
