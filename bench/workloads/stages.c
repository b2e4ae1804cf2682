/* Three stages, whose costs in percent of the usual are its arguments. */
#include <stdlib.h>

#define STAGE(name)                                                                                \
    __attribute__((noipa)) static void name(long steps)                                            \
    {                                                                                              \
        for (unsigned long value = 3; steps--; value = value * value + 1)                          \
            __asm__ volatile("" : "+r"(value));                                                    \
    }

STAGE(parse)
STAGE(render)
STAGE(audit)

int main(int count, char **words)
{
    for (int round = 0; count == 4 && round < 1000; round++) {
        parse(6000 * strtol(words[1], NULL, 10));
        render(4000 * strtol(words[2], NULL, 10));
        audit(100 * strtol(words[3], NULL, 10));
    }
    return count != 4;
}
