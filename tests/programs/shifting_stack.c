/* Alternates quickly between main;wide;inner;leaf and main;narrow;leaf, whose frames all differ in
 * size, so that a stack does not fit the registers of another moment. */
#include <time.h>

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define FUNCTION(name, bytes, call)                                                                \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        char frame[bytes];                                                                         \
        for (int i = 0; i < 200; i++)                                                              \
            KEEP(frame);                                                                           \
        call;                                                                                      \
        KEEP(frame);                                                                               \
    }

FUNCTION(leaf, 200, (void)0)
FUNCTION(inner, 72, leaf())
FUNCTION(wide, 520, inner())
FUNCTION(narrow, 24, leaf())

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (int i = 0; i < 10000; i++) {
            wide();
            narrow();
        }
    }
    return 0;
}
