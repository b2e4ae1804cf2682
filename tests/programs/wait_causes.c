/* Waits for about 100 ms in each of the ways that its arguments name. Waiters are named await_,
 * and the functions that wake them end_. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define STAY() __asm__ volatile("") /* so that the call before it is no jump */
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

enum {
    NAP_US = 100000,
    QUEUED = 4
};

struct {
    long hits;
    struct {
        long size;
        pthread_mutex_t guard;
    } shards[4];
} cache;

static pid_t queued[QUEUED];
static int queued_count, reader, writer, decoys[2];
static long nap_us = NAP_US, second_hold_us;
static pthread_barrier_t ready;

static pthread_t start(void *(*run)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
    return thread;
}

/* Naps until a thread is asleep in a system call, with this first argument unless it is NULL. */
KEPT static void until_asleep(pid_t tid, const void *argument)
{
    char path[64], state = 0;
    void *first = NULL;
    for (; state != 'S' || (argument && first != argument); usleep(1000)) {
        sprintf(path, "/proc/self/task/%d/stat", tid);
        FILE *file = fopen(path, "r");
        CHECK(fscanf(file, "%*d %*s %c", &state) == 1 && fclose(file) == 0);
        sprintf(path, "/proc/self/task/%d/syscall", tid);
        file = fopen(path, "r");
        CHECK(fscanf(file, "%*d %p", &first) >= 0 && fclose(file) == 0);
    }
}

KEPT static void *await_cache(void *unused)
{
    queued[__atomic_fetch_add(&queued_count, 1, __ATOMIC_RELAXED)] = gettid();
    pthread_barrier_wait(&ready);
    pthread_mutex_lock(&cache.shards[2].guard); /* the waiter's line */
    if (!cache.hits++ && second_hold_us)
        usleep(second_hold_us);
    pthread_mutex_unlock(&cache.shards[2].guard);
    return NULL;
}

/* It ends in a jump to the unlock. */
KEPT void end_update(void)
{
    pthread_mutex_lock(&cache.shards[2].guard);
    pthread_barrier_wait(&ready);
    for (int i = 0; i < QUEUED; i++)
        until_asleep(queued[i], &cache.shards[2].guard);
    usleep(nap_us);
    pthread_mutex_unlock(&cache.shards[2].guard); /* the holder's line */
}

/* All but one of the waiters are woken by another waiter. */
static void contend(void)
{
    pthread_t threads[QUEUED];
    pthread_barrier_init(&ready, NULL, QUEUED + 1);
    for (int i = 0; i < QUEUED; i++)
        threads[i] = start(await_cache);
    end_update();
    for (int i = 0; i < QUEUED; i++)
        pthread_join(threads[i], NULL);
}

KEPT static void *end_descriptor(void *unused)
{
    until_asleep(getpid(), NULL);
    usleep(nap_us);
    CHECK(write(writer, &(uint64_t){1}, 8) == 8);
    return NULL;
}

/* Its callers lie beyond the reach of the kernel's dump. */
KEPT static void *end_from_afar(void *unused)
{
    volatile char large[100000];
    large[0] = 0;
    end_descriptor(unused);
    return large[0] ? unused : NULL;
}

KEPT static void await_read(void)
{
    CHECK(read(reader, &(uint64_t){0}, 8) == 8);
}

KEPT static void await_listed(void)
{
    struct pollfd list[] = {{decoys[0], POLLIN}, {reader, POLLIN}};
    CHECK(poll(list, 2, -1) == 1);
}

KEPT static void await_select(void)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(decoys[0], &set);
    FD_SET(reader, &set);
    CHECK(select(reader + 1, &set, NULL, NULL, NULL) == 1);
}

KEPT static void await_epoll(void)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, decoys[0], &event) == 0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, reader, &event) == 0);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
}

static void with_writer(void (*await)(void))
{
    pthread_t thread = start(end_descriptor);
    await();
    pthread_join(thread, NULL);
}

static void open_fifo(void)
{
    mkfifo("orders", 0600);
    CHECK((reader = writer = open("orders", O_RDWR)) >= 0);
}

static void open_connection(void *address, socklen_t size)
{
    int family = ((struct sockaddr *)address)->sa_family, listener = socket(family, SOCK_STREAM, 0);
    reader = socket(family, SOCK_STREAM, 0);
    CHECK(bind(listener, address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, address, &size) == 0 && connect(reader, address, size) == 0);
    CHECK((writer = accept(listener, NULL, NULL)) >= 0);
}

KEPT static void await_timer(void)
{
    usleep(nap_us);
    STAY();
}

KEPT static void await_disk(void)
{
    static _Alignas(4096) char block[4096];
    int fd = open("journal", O_WRONLY | O_CREAT | O_DIRECT, 0600);
    for (int i = 0; i < 100; i++)
        CHECK(pwrite(fd, block, sizeof block, 0) == sizeof block);
}

static pthread_mutex_t queue_guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_jobs = PTHREAD_COND_INITIALIZER;

KEPT static void *await_job(void *unused)
{
    pthread_mutex_lock(&queue_guard);
    for (;;)
        pthread_cond_wait(&has_jobs, &queue_guard);
}

static sem_t orders, answers;

KEPT static void next_job(void)
{
    CHECK(sem_wait(&orders) == 0);
}

KEPT static void await_answer(void)
{
    CHECK(sem_wait(&answers) == 0);
}

static void *serve(void *unused)
{
    next_job();
    usleep(nap_us);
    sem_post(&answers);
    return unused;
}

static void ask(void)
{
    sem_init(&orders, 0, 0);
    sem_init(&answers, 0, 0);
    start(serve);
    usleep(2 * nap_us);
    sem_post(&orders);
    await_answer();
}

KEPT static void await_for_ever(void)
{
    pthread_mutex_lock(&cache.shards[1].guard);
    pthread_mutex_lock(&cache.shards[1].guard);
    STAY();
}

static void *get_stuck(void *unused)
{
    await_for_ever();
    return unused;
}

KEPT static void *sprint(void *unused)
{
    struct timespec used = {0};
    while (used.tv_nsec < 2500000 && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    return unused;
}

static void run(const char *way)
{
    if (!strcmp(way, "long")) {
        nap_us = 1200000;
    } else if (!strcmp(way, "relay")) {
        nap_us = 2000000;
        second_hold_us = 700000;
        contend();
    } else if (!strcmp(way, "mutex")) {
        contend();
    } else if (!strcmp(way, "fifo")) {
        open_fifo();
        with_writer(await_read);
    } else if (!strcmp(way, "afar")) {
        reader = writer = eventfd(0, 0);
        pthread_t thread = start(end_from_afar);
        await_read();
        pthread_join(thread, NULL);
    } else if (!strcmp(way, "select")) {
        reader = writer = eventfd(0, 0);
        with_writer(await_select);
    } else if (!strcmp(way, "poll")) {
        struct sockaddr_un address = {AF_UNIX, "backend.sock"};
        open_connection(&address, sizeof address);
        with_writer(await_listed);
    } else if (!strcmp(way, "epoll")) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        open_connection(&address, sizeof address);
        printf("port %d\n", ntohs(address.sin_port));
        with_writer(await_epoll);
    } else if (!strcmp(way, "stdin")) {
        puts("reading");
        fflush(stdout);
        reader = 0;
        await_read();
    } else if (!strcmp(way, "timer")) {
        await_timer();
    } else if (!strcmp(way, "disk")) {
        await_disk();
    } else if (!strcmp(way, "sprints")) {
        for (int i = 0; i < 20; i++)
            pthread_join(start(sprint), NULL);
    } else if (!strcmp(way, "ask")) {
        ask();
    } else if (!strcmp(way, "abandon")) {
        start(get_stuck);
        usleep(3 * nap_us);
    } else if (!strcmp(way, "workers")) {
        for (int i = 0; i < 8; i++)
            start(await_job);
    } else {
        CHECK(!strcmp(way, "deadlock"));
        await_for_ever();
    }
}

int main(int count, char **ways)
{
    CHECK(pipe(decoys) == 0);
    while (*++ways)
        run(*ways);
    return 0;
}
