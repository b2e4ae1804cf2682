/* What scripts probe. Each mode does a known number of things with known values. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifndef NO_MARKERS
#include <sys/sdt.h>
#endif

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

struct order {
    int id;
    long price;
    char name[8];
    unsigned flags : 3;
    int change : 4;
    struct order *next;
    int sizes[7];
    struct {
        short row;
        char shelf;
    } place;
};

int served = 7;
static volatile long sink;

KEPT long serve(struct order *order, int item, char *reply)
{
    long total = order->price + item;
    served++;
    strcpy(reply, "served");
#ifndef NO_MARKERS
    DTRACE_PROBE2(shop, sold, total, order->sizes[item]);
#endif
    order->id++; /* the statement */
    return total;
}

KEPT long descend(long depth)
{
    long below = depth ? descend(depth - 1) : 0;
    sink = below;
    return below + depth;
}

KEPT long spread(long a, long b, long c, long d, long e, long f, long g, long h, int i)
{
    return sink = a + b + c + d + e + f + g + h + i;
}

KEPT void touch(long pages)
{
    long size = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, pages * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i * size] = 1;
}

KEPT void spin(void)
{
    struct timespec used = {0};
    while (used.tv_nsec < 150000000 && !used.tv_sec) {
        for (int i = 0; i < 1000000; i++)
            sink++;
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    }
}

KEPT void *seek(void *count)
{
    for (long i = 0; i < (long)count; i++)
        syscall(SYS_lseek, -5, i, 0);
    return NULL;
}

static void serve_orders(void)
{
    struct order last = {.id = 9};
    struct order first = {1, -2, "tea", 5, -3, &last, {10, 11, 12, 13}, {4, 'z'}};
    char reply[16];
    for (int item = 0; item < 3; item++) {
        strcpy(reply, "waiting");
        serve(&first, item, reply);
    }
    sink = descend(4) + spread(1, 2, 3, 4, 5, 6, 7, 8, -9);
}

static void use_files(void)
{
    char path[] = "made \"here\"", missing[] = "missing", text[] = "one\ntwo", back[8] = "";
    int fd = openat(AT_FDCWD, path, O_RDWR | O_CREAT, 0640);
    dup2(fd, 77);
    sink = write(77, text, 7);
    lseek(77, 4, SEEK_SET);
    sink = read(77, back, 1234 % 8 + 1);
    sink = openat(AT_FDCWD, missing, O_RDONLY);
}

static void make_family(long count)
{
    pthread_t thread;
    pthread_create(&thread, NULL, seek, (void *)count);
    pid_t child = fork();
    seek((void *)count);
    if (!child)
        _exit(3);
    waitpid(child, NULL, 0);
    pthread_join(thread, NULL);
}

int main(int count, char **words)
{
    long number = count > 2 ? atol(words[2]) : 0;
    if (!strcmp(words[1], "orders"))
        serve_orders();
    if (!strcmp(words[1], "files"))
        use_files();
    if (!strcmp(words[1], "family"))
        make_family(number);
    if (!strcmp(words[1], "touch"))
        touch(number);
    if (!strcmp(words[1], "allocate")) {
        void *volatile block = calloc(number, 1);
        free(block);
    }
    if (!strcmp(words[1], "spin"))
        spin();
    if (!strcmp(words[1], "wait") && getchar())
        seek((void *)number);
    return 0;
}
