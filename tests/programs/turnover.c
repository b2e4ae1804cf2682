/* What a busy host does to a profiler, on demand. It reads lines of "KIND COUNT", and answers each
 * with the number of calls of getppid() so far, of which every process makes one.
 *
 *     processes N   runs itself N times
 *     binaries N    runs and deletes N new builds of itself, of SIZE bytes each
 *     idle N        the same, but they are only mapped and never run
 *     jits N        forks N children that generate code and list it in their perf maps
 *     grow N        lists its own generated code N more times, as code_0, code_1..., and runs it
 *     spread N      lists N more functions that never run, each at an address of its own
 *
 *     turnover SIZE */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

static long calls, serial;

static void check(int holds)
{
    if (!holds)
        exit(1);
}

static long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noinline)) void guest_work(void)
{
    for (long end = cpu_time() + 3000000; cpu_time() < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static void reap(void)
{
    int status;
    check(wait(&status) > 0 && status == 0);
    calls++;
}

static void run(const char *path, const char *task)
{
    if (fork() == 0)
        _exit(execl(path, path, task, NULL));
    reap();
}

static void make_build(const char *path, long size)
{
    static char image[1 << 20];
    static const char note[] = "\4\0\0\0\x14\0\0\0\3\0\0\0GNU";
    int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0755);
    ssize_t length = read(from, image, sizeof image);
    char *id = memmem(image, (size_t)length, note, sizeof note);
    check(id != NULL);
    memcpy(id + sizeof note, &serial, sizeof serial);
    check(write(to, image, (size_t)length) == length && ftruncate(to, length + size) == 0);
    close(from);
    close(to);
}

static void use_build(long size, int runs)
{
    char path[32];
    (void)snprintf(path, sizeof path, "./build%ld", ++serial);
    make_build(path, size);
    if (runs) {
        run(path, "work");
    } else {
        int fd = open(path, O_RDONLY);
        check(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);
        close(fd);
    }
    /* An older one, since a profiler needs a moment to open it. */
    (void)snprintf(path, sizeof path, "./build%ld", serial - 50);
    unlink(path);
}

static void generate(long names, long nanoseconds)
{
    static char *code;
    static long listed;
    if (!code || !names) {
        code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
        memcpy(code, loop, sizeof loop);
        __builtin___clear_cache(code, code + sizeof loop);
    }
    char path[32];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, names && listed ? "a" : "w");
    do
        (void)fprintf(map, "%lx %zx code_%ld\n", (unsigned long)code, sizeof loop, listed++);
    while (--names > 0);
    check(fclose(map) == 0);
    for (long end = cpu_time() + nanoseconds; cpu_time() < end;)
        ((void (*)(long))code)(200000);
}

static void spread(long names)
{
    static unsigned long address = 1UL << 32;
    char path[32];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "a");
    for (; names > 0; names--, address += 16)
        (void)fprintf(map, "%lx 10 a_function_that_never_runs_%lx\n", address, address);
    check(fclose(map) == 0);
}

static void run_jit(void)
{
    pid_t child = fork();
    if (!child) {
        generate(0, 3000000);
        _exit(getppid() < 0);
    }
    reap();
    char path[32];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", child);
    unlink(path);
}

int main(int argc, char **argv)
{
    check(argc == 2);
    if (strcmp(argv[1], "work") == 0)
        guest_work();
    if (*argv[1] > '9')
        return getppid() < 0;
    char line[64], *rest;
    while ((rest = fgets(line, sizeof line, stdin))) {
        const char *kind = strsep(&rest, " ");
        long count = strtol(rest, NULL, 10);
        if (*kind == 'g')
            generate(count, 20000000);
        if (*kind == 's')
            spread(count);
        for (; !strchr("gs", *kind) && count > 0; count--) {
            if (*kind == 'p')
                run(argv[0], "nothing");
            else if (*kind == 'j')
                run_jit();
            else
                use_build(strtol(argv[1], NULL, 10), *kind == 'b');
        }
        printf("%ld\n", calls);
        (void)fflush(stdout);
    }
    (void)snprintf(line, sizeof line, "/tmp/perf-%d.map", getpid());
    unlink(line);
    return 0;
}
