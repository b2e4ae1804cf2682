/* The main thread exits, and another calls tick() for each byte of its input and answers it. */
#include <pthread.h>
#include <unistd.h>

static pthread_t leader;

__attribute__((noinline)) void tick(char byte)
{
    (void)!write(1, &byte, 1);
}

static void *serve(void *unused)
{
    pthread_join(leader, NULL);
    (void)!write(1, "\n", 1);
    for (char byte; read(0, &byte, 1) == 1;)
        tick(byte);
    return unused;
}

int main(void)
{
    pthread_t worker;
    leader = pthread_self();
    pthread_create(&worker, NULL, serve, NULL);
    pthread_exit(NULL);
}
