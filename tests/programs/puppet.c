/* Does exactly what it is told, so that a recording of it has a known answer. The orders are its
 * arguments, or lines of its input, each of which it answers with a line:
 *
 *     first N, second N   N page faults in that function, called by obey(), called by main()
 *     spin MS             CPU time; nap MS: sleep. Both answer with the nanoseconds that passed.
 *     calls N             write(-1, NULL, I) for each I below N
 *     child N, thread N   `second N` in a new process or thread
 *     threads N           N threads that wait for `each`
 *     each N              `second N` in each of those threads, which then end
 *     churn N             N threads that start short-lived threads for ever
 *     processes N         N runs of this program, one after another, each with `first 3`
 *     exit N
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

enum {
    MOST_THREADS = 4096,
    THREAD_STACK = 1 << 17
};

static pthread_t waiting[MOST_THREADS];
static long waiting_count, faults_each;
static pthread_barrier_t go;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* One page, given back each time, so that any number of faults takes no memory. */
#define FAULTING(name, value)                                                                      \
    static KEPT void name(volatile char *page, long count)                                         \
    {                                                                                              \
        for (long i = 0; i < count; i++) {                                                         \
            *page = value;                                                                         \
            madvise((void *)page, 1, MADV_DONTNEED);                                               \
        }                                                                                          \
    }
FAULTING(first, 1)
FAULTING(second, 2)

static volatile char *new_page(void)
{
    return mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static KEPT long spin(long ms)
{
    long start = now(CLOCK_MONOTONIC), end = now(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 200000; i++)
            continue;
    return now(CLOCK_MONOTONIC) - start;
}

static KEPT long nap(long ms)
{
    long start = now(CLOCK_MONOTONIC);
    usleep((useconds_t)ms * 1000);
    return now(CLOCK_MONOTONIC) - start;
}

static KEPT void *run_second(void *count)
{
    second(new_page(), *(long *)count);
    return NULL;
}

static KEPT void *await_order(void *unused)
{
    pthread_barrier_wait(&go);
    second(new_page(), faults_each);
    return NULL;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    if (pthread_create(&thread, &attributes, run, argument) != 0)
        abort();
    return thread;
}

static void *live_briefly(void *unused)
{
    usleep(1000);
    return NULL;
}

static void *churn(void *unused)
{
    for (;;)
        pthread_join(start(live_briefly, NULL), NULL);
    return NULL;
}

static void run_processes(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            close(STDOUT_FILENO);
            execl("/proc/self/exe", "puppet", "first", "3", NULL);
            _exit(1);
        }
        wait(NULL);
    }
}

static void obey_about_tasks(const char *order, long count)
{
    if (!strcmp(order, "child")) {
        if (fork() == 0)
            _exit(run_second(&count) != NULL);
        wait(NULL);
    } else if (!strcmp(order, "thread")) {
        pthread_join(start(run_second, &count), NULL);
    } else if (!strcmp(order, "threads")) {
        pthread_barrier_init(&go, NULL, (unsigned)count + 1);
        for (waiting_count = 0; waiting_count < count; waiting_count++)
            waiting[waiting_count] = start(await_order, NULL);
    } else if (!strcmp(order, "each")) {
        faults_each = count;
        pthread_barrier_wait(&go);
        while (waiting_count)
            pthread_join(waiting[--waiting_count], NULL);
    } else if (!strcmp(order, "churn")) {
        while (count--)
            start(churn, NULL);
    } else if (!strcmp(order, "processes")) {
        run_processes(count);
    } else {
        exit((int)count);
    }
}

static KEPT void obey(const char *order, long count)
{
    long answer = 0;
    if (!strcmp(order, "first"))
        first(new_page(), count);
    else if (!strcmp(order, "second"))
        second(new_page(), count);
    else if (!strcmp(order, "spin"))
        answer = spin(count);
    else if (!strcmp(order, "nap"))
        answer = nap(count);
    else if (!strcmp(order, "calls"))
        for (long i = 0; i < count; i++)
            syscall(SYS_write, -1, NULL, i);
    else
        obey_about_tasks(order, count);
    printf("%s %ld\n", order, answer);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2)
        obey(argv[i], strtol(argv[i + 1], NULL, 10));
    char line[64];
    while (argc == 1 && fgets(line, sizeof line, stdin)) {
        char *rest = line;
        const char *order = strsep(&rest, " ");
        obey(order, rest ? strtol(rest, NULL, 10) : 0);
    }
    return 0;
}
