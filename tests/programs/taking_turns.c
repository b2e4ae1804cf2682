/* Two threads, "ping" and "pong", wake each other ROUNDS times while "spinner" competes for their
 * CPUs. Each prints what the kernel counted for it: NAME TID RUN_NS WAIT_NS TURNS. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int rounds, to_ping[2], to_pong[2];
static atomic_bool finished;

static void tell(const char *name)
{
    char line[128] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    printf("%s %d %s", name, gettid(), line);
}

__attribute__((noinline)) static void await_turn(const int *pipe_ends)
{
    char token;
    if (read(pipe_ends[0], &token, 1) != 1)
        exit(1);
}

static void pass_turn(const int *pipe_ends)
{
    for (volatile int i = 0; i < 400000; i++)
        continue;
    if (write(pipe_ends[1], "", 1) != 1)
        exit(1);
}

static void *ping(void *unused)
{
    prctl(PR_SET_NAME, "ping");
    for (int i = 0; i < rounds; i++) {
        usleep(200);
        pass_turn(to_pong);
        await_turn(to_ping);
    }
    finished = 1;
    tell("ping");
    return NULL;
}

static void *pong(void *unused)
{
    prctl(PR_SET_NAME, "pong");
    for (int i = 0; i < rounds; i++) {
        await_turn(to_pong);
        pass_turn(to_ping);
    }
    tell("pong");
    return NULL;
}

static void *spinner(void *unused)
{
    prctl(PR_SET_NAME, "spinner");
    while (!finished)
        continue;
    tell("spinner");
    return NULL;
}

int main(int argc, char **argv)
{
    void *(*roles[])(void *) = {ping, pong, spinner};
    pthread_t threads[3];
    rounds = argc > 1 ? atoi(argv[1]) : 100;
    if (pipe(to_ping) || pipe(to_pong))
        return 1;
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, roles[i], NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
