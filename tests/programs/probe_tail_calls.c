/* With optimisation, most of these functions end in a jump to another. */
#include <stdlib.h>

#define APART __attribute__((noipa))

volatile int one = 1;

APART static int inner(int value)
{
    return value + one;
}

APART int outer(int value)
{
    return inner(value * 2);
}

APART static int choose(int value)
{
    switch (value) {
    case 0:
        return inner(4) * 3;
    case 1:
        return one;
    case 2:
        return one * 7;
    case 3:
        return inner(one) - 9;
    case 4:
        return one << 3;
    default:
        return 0;
    }
}

APART int to_switch(int value)
{
    return choose(value + one);
}

APART static int apply(int (*callback)(int), int value)
{
    return callback(value) + one;
}

APART int each(int (*callback)(int), int value)
{
    one = 1;
    return callback(value);
}

APART int each_indirectly(int (*callback)(int), int value)
{
    return apply(callback, value);
}

APART int to_library(int value)
{
    return abs(value) ? rand() : value;
}

static int count_on(int value);

APART static int count_step(int value)
{
    return value ? count_on(value - 1) : 0;
}

APART static int count_on(int value)
{
    return count_step(value) + one;
}

APART int countdown(int value)
{
    return count_step(value);
}

APART static long caller(void)
{
    return (long)__builtin_return_address(0);
}

APART long to_caller(void)
{
    return caller();
}

#ifdef __x86_64__
__attribute__((naked, noinline)) static void switch_stack(void)
{
    __asm__("mov %rsp, (%rdi); mov (%rsi), %rsp; ret");
}

APART void to_other_stack(void)
{
    switch_stack();
}
#endif

APART int with_cold_part(int value)
{
    if (value == 77)
        abort();
    return inner(value) * one;
}

#ifndef LIBRARY
int main(void)
{
    return outer(one * 21) != 43 || to_switch(one) != 7 || with_cold_part(one) != 2;
}
#endif
