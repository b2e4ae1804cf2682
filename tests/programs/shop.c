/* The program of docs/guides.md: it prices orders, which takes CPU time, and saves them, which
 * sleeps. With an argument, it goes on until it is killed. */
#include <time.h>

#ifndef TAX_STEPS
#define TAX_STEPS 1
#endif

struct order {
    long id;
    const char *name;
};

static volatile long total;

__attribute__((noipa)) void price(const struct order *order)
{
    for (long step = 0; step < 8000000; step++)
        total += order->id;
}

__attribute__((noipa)) void tax(void)
{
    for (long step = 0; step < TAX_STEPS; step++)
        total--;
}

__attribute__((noipa)) void save(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 4000000}, NULL);
}

__attribute__((noipa)) void handle(const struct order *order)
{
    price(order);
    tax();
    save();
    total++;
}

int main(int argc, char **argv)
{
    for (long id = 0; id < 30 || argc > 1; id++)
        handle(&(struct order){id, id % 3 ? "pear" : "apple"});
    return 0;
}
