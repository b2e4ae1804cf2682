/* Frees all that it allocates but 7 blocks of 100 bytes from leaky(). It also passes a list to
 * walk(), and tries to open a file that is not there. */
#include <fcntl.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline, noclone))

struct link {
    long value;
    struct link *next;
};

void *volatile block;
volatile long sum;

KEPT void tidy(size_t size)
{
    block = malloc(size);
    block = realloc(block, 2 * size);
    free(block);
    block = calloc(3, size);
    free(block);
}

KEPT void leaky(void)
{
    block = malloc(100);
}

KEPT void walk(struct link *first, struct link *other, int round)
{
    for (; first; first = first->next)
        sum += first->value + other->value + round;
}

int main(void)
{
    for (int i = 0; i < 70; i++) {
        tidy(1000 + i);
        if (i % 10 == 0)
            leaky();
    }
    struct link third = {3}, second = {2, &third}, first = {1, &second}, other = {50};
    for (int round = 0; round < 3; round++) {
        walk(&first, &other, round);
        third.value *= 10;
    }
    return open("/no/such/file", O_RDONLY) >= 0;
}
