/* A workload for the interactive views. The main thread computes in `early` and then in `late`,
 * for equal times. With an argument, a second thread of that name computes in `aside`. Only
 * `touch_pages` takes many page faults. $ROUNDS repeats it all. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#define KEPT __attribute__((noipa))

enum {
    PAGES = 2000,
    PAGE_BYTES = 4096
};

static volatile unsigned long sink;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value)
{
    unsigned long a = sink | 1000003, b = sink | 999983;
    return value * value % a % b; /* the inlined line </script><!-- 幅広 */
}

KEPT static void churn(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        unsigned long value = 3;
        for (int i = 0; i < 50000; i++)
            value = scramble(value) + 1; /* the hot line */
        sink = value & 1;
    }
}

KEPT static void recurse(int depth, double seconds)
{
    if (depth)
        recurse(depth - 1, seconds);
    else
        churn(seconds);
    sink = 0;
}

KEPT static void early(void)
{
    churn(0.1);
    sink = 0;
}

KEPT static void late(void)
{
    recurse(3, 0.1);
    sink = 0;
}

KEPT static void touch_pages(void)
{
    size_t size = (size_t)PAGES * PAGE_BYTES;
    volatile char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += PAGE_BYTES)
        pages[at] = 1; /* the faulting line */
    munmap((void *)pages, size);
}

KEPT static void *aside(void *name)
{
    prctl(PR_SET_NAME, name);
    churn(0.05);
    return NULL;
}

int main(int argc, char **argv)
{
    for (long rounds = getenv("ROUNDS") ? strtol(getenv("ROUNDS"), NULL, 10) : 1; rounds--;) {
        early();
        late();
        touch_pages();
        pthread_t thread;
        if (argc > 1 && pthread_create(&thread, NULL, aside, argv[1]) == 0)
            pthread_join(thread, NULL);
    }
    return 0;
}
