/* Shapes of code in which the compiler hides where a call begins. Each function counts its own
 * calls, and the program prints "NAME CALLS". */
#include <stdio.h>

#define APART __attribute__((noinline))
/* clang-format off */
#define FUNCTIONS(X) \
    X(threaded) X(drain) X(skip_blanks) X(unrolled) X(unrolled_test) X(paired) X(dispatched) \
    X(halves) X(countdown) X(ping) X(pong) X(tree) X(left_twin) X(right_twin) X(scaled)
/* clang-format on */
#define COUNTER(name) volatile long name##_calls;
FUNCTIONS(COUNTER)

struct lamp {
    int forced, colour;
};

volatile int sink, rounds = 60;
int inputs[64], outputs[64];

APART static int red(void)
{
    return sink;
}

APART static int green(void)
{
    return sink + 7;
}

/* Its caller has tested `colour` on some paths, which then jump into the middle of it. */
static int threaded(const struct lamp *lamp)
{
    if (lamp->colour == 0)
        return red() + 1;
    return green() * 3;
}

APART int light(const struct lamp *lamp, const char *name)
{
    sink = lamp->forced || (lamp->colour != 0 && name[1]);
    return threaded(lamp) + 5;
}

/* Its first instruction is in the loop. */
APART void drain(volatile int *level)
{
    do {
        sink = 1;
    } while (--*level > 0);
}

static inline const volatile char *skip_blanks(const volatile char *text)
{
    while (*text == ' ')
        text++;
    return text;
}

static inline void unrolled(int value)
{
    sink ^= value;
}

static inline void unrolled_test(int value)
{
    if (sink & value)
        red();
}

static inline int paired(int value)
{
    paired_calls++;
    return value * 3;
}

static inline void dispatched(int value)
{
    dispatched_calls++;
    sink = value;
}

APART void dispatch(int value)
{
    switch (value % 7) {
    case 0:
        sink += 2;
        /* fall through */
    case 1:
        dispatched(green());
        break;
    case 2:
        sink *= 5;
        break;
    case 3:
        dispatched(sink + 1);
        sink -= 3;
        break;
    case 4:
        sink <<= 1;
        break;
    case 5:
        sink |= red();
        break;
    }
}

/* gcc splits it after the test, and one caller is known to pass that. */
static void halves(int wanted, int value)
{
    if (__builtin_expect(!wanted, 1))
        return;
    for (int i = 0; i < sink % 2; i++) {
        if (rounds < 0)
            printf("%d %d %d\n", value, i, sink);
        if (rounds < -1)
            printf("%d %d %d %d\n", value, i, sink, rounds);
    }
    if (rounds < -2)
        printf("%d %d %d\n", value, sink, rounds);
}

APART void use_halves(int value)
{
    halves(value & 1, value);
    halves(value & 2, sink);
    halves(1, value);
    halves_calls += 3;
}

APART int countdown(int left, int total)
{
    countdown_calls++;
    if (left <= 0)
        return total;
    return countdown(left - 1, total + sink);
}

int pong(int left);

int ping(int left)
{
    ping_calls++;
    return left ? pong(left - 1) : 1;
}

int pong(int left)
{
    pong_calls++;
    return left ? ping(left - 1) : 0;
}

/* This recursion stays. */
APART void tree(int depth)
{
    tree_calls++;
    for (int i = 0; i < depth; i++)
        tree(depth - 1);
    sink = depth;
}

APART static int left_twin(int value)
{
    return value * value + sink * 13;
}

APART static int right_twin(int value)
{
    return value * value + sink * 13;
}

extern __typeof__(tree) forest __attribute__((alias("tree")));

static inline void scaled(int index)
{
    outputs[index] = inputs[index] * 9 + 1;
}

APART void scale_all(int count)
{
    for (int i = 0; i < count; i++)
        scaled(i);
    scaled_calls += count;
}

APART void four_times(int value)
{
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        unrolled(value + i);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        unrolled_test(value << i);
    unrolled_calls += 4;
    unrolled_test_calls += 4;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < rounds; i++) {
        sink = light(&(struct lamp){i % 10 == 0, i % 3}, argv[0]);
        threaded_calls++;
        drain(&(int){i % 5});
        drain_calls++;
        sink = (unsigned char)*skip_blanks(&"    word"[i % 5]);
        skip_blanks_calls++;
        four_times(i);
        sink = paired(i) + paired(sink);
        dispatch(i);
        use_halves(i);
        sink = countdown(i % 4, 0) + ping(i % 6);
        tree(i % 3);
        sink = left_twin(i) + right_twin(i) + right_twin(sink);
        left_twin_calls++;
        right_twin_calls += 2;
        inputs[i] = sink;
        scale_all(i);
        sink = outputs[i / 2];
    }
#define PRINT(name) printf("%s %ld\n", #name, name##_calls);
    FUNCTIONS(PRINT)
    return 0;
}
