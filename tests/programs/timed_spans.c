/* Calls that end in other functions, and spans between two places. Each writes to "bounds" its n,
 * and the nanoseconds that it took as seen from inside and from outside. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef NO_MARKERS
#define DTRACE_PROBE(...)
#define DTRACE_PROBE1(...)
#else
#include <sys/sdt.h>
#endif

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum {
    CALLS = 12
};

static long inside[CALLS], outside[CALLS];
static jmp_buf escape;
volatile int escapes, sink;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

APART int last(int n)
{
    long start = now();
    usleep(1000 + 500 * n);
    if (escapes)
        longjmp(escape, 1);
    inside[n] = now() - start;
    return n % 3 - 1;
}

APART int middle(int n)
{
    sink = n;
    return last(n);
}

APART int only_jumps(int n)
{
    return middle(n);
}

APART int sometimes_jumps(int n)
{
    return n % 2 ? middle(n) : -1;
}

APART int odd(int n, int left);

APART int even(int n, int left)
{
    return left ? odd(n, left - 1) : last(n);
}

APART int odd(int n, int left)
{
    sink = left;
    return even(n, left - 1);
}

APART void submit(int n)
{
    sink = n;
}

APART void complete(int job, int status)
{
    sink = job + status;
}

static void *complete_backwards(void *unused)
{
    for (int n = CALLS; n--;) {
        usleep(500);
        inside[n] += now();
        complete(n, n % 2);
        outside[n] += now();
    }
    complete(CALLS, 0);
    return NULL;
}

static void queue_jobs(void)
{
    for (int n = 0; n < CALLS; n++) {
        outside[n] = -now();
        submit(n);
        inside[n] = -now();
    }
    submit(-1);
    pthread_t other;
    pthread_create(&other, NULL, complete_backwards, NULL);
    pthread_join(other, NULL);
}

static void *mark(void *number)
{
    int n = (int)(long)number;
    long start = now();
    DTRACE_PROBE1(spans, begin, n);
    last(n);
    DTRACE_PROBE(spans, end);
    outside[n] = now() - start;
    return NULL;
}

/* Every third call never returns, and then its callee is called directly at the same depth. */
static void jump_about(void)
{
    for (volatile int n = 0; n < CALLS; n++) {
        long start = now();
        escapes = n % 3 == 2;
        if (!setjmp(escape))
            sink = only_jumps(n);
        outside[n] = now() - start;
        if (escapes) {
            escapes = 0;
            sink = middle(n);
        }
    }
}

int main(int argc, char **argv)
{
    pthread_t threads[CALLS];
    if (strcmp(argv[1], "queue") == 0)
        queue_jobs();
    if (strcmp(argv[1], "only_jumps") == 0)
        jump_about();
    for (long n = 0; n < CALLS && strcmp(argv[1], "marks") == 0; n++)
        pthread_create(&threads[n], NULL, mark, (void *)n);
    for (int n = 0; n < CALLS && strcmp(argv[1], "marks") == 0; n++)
        pthread_join(threads[n], NULL);
    FILE *bounds = fopen("bounds", "w");
    for (int n = 0; n < CALLS; n++) {
        long start = now();
        if (strcmp(argv[1], "sometimes_jumps") == 0)
            sink = sometimes_jumps(n);
        else if (strcmp(argv[1], "even") == 0)
            sink = even(n, 4);
        fprintf(bounds, "%d %ld %ld\n", n, inside[n], outside[n] ? outside[n] : now() - start);
    }
    return fclose(bounds);
}
