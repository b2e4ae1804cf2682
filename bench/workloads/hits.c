/* hits COUNT: calls handle() that many times, with 16 different kinds. */
#include <stdlib.h>

__attribute__((noinline)) long handle(long kind)
{
    __asm__ volatile("" : "+r"(kind));
    return kind + 1;
}

int main(int argc, char **argv)
{
    for (long i = 0, count = atol(argv[argc - 1]); i < count; i++)
        handle(i % 16);
    return 0;
}
