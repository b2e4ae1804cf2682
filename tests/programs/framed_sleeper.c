/* Sleeps for good under two frames with locals. */
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) int inner(int index)
{
    volatile char room[200] = {0};
    puts("ready");
    fflush(stdout);
    return pause() + room[index];
}

__attribute__((noinline)) int outer(int index)
{
    volatile char room[40] = {0};
    return inner(index) + room[index];
}

int main(int count, char **words)
{
    (void)words;
    return outer(count) + 1;
}
