/* Computes in `before` until SIGUSR1, and then in `after`, until it is ended. */
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t switched;
static volatile unsigned long sink;

static void on_signal(int number)
{
    switched = number;
}

__attribute__((noipa)) static void before(void)
{
    while (!switched)
        sink++;
}

__attribute__((noipa)) static void after(void)
{
    while (switched)
        sink += 2;
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    puts("ready");
    fflush(stdout);
    before();
    after();
    return 0;
}
