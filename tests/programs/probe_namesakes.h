/* Included by two files, so that each has a static `total` of its own. */
#include <sys/sdt.h>

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

static volatile long total = 111 * PART;

static inline __attribute__((always_inline)) void NAMED(inner, PART)(void)
{
    __asm__ volatile("nop" : : "r"(total));
}

__attribute__((noinline)) void NAMED(outer, PART)(void)
{
    static volatile long calls = 10 * PART;
    DTRACE_PROBE1(namesakes, total, total);
    total += calls++ - 10 * PART;
}

/* With link-time optimisation, this is inlined into another file's code. */
void NAMED(travels, PART)(void)
{
    NAMED(inner, PART)();
}
