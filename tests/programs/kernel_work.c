/* Work for the scripts that watch the kernel: kernel_work SECONDS JOB...
 *
 * It does each job, and stays for SECONDS more, so that a script's timer can report. What a test
 * cannot know beforehand goes to the standard error, as lines of "@NAME VALUE". It belongs in a
 * guest, since it changes devices and uses the whole machine's memory. */
#include "kernel_work.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

enum {
    PAGE = 4096,
    HUGE_PAGE = 2 << 20,
    MADVISE_COLLAPSE = 25,
};

static char block[1 << 16] __attribute__((aligned(PAGE)));

/* With open(2) itself, which the C library no longer calls. */
static int open_file(const char *path, int flags)
{
#ifdef SYS_open
    return (int)syscall(SYS_open, path, flags, 0644);
#else
    return open(path, flags, 0644);
#endif
}

/* 1 MB each way, in 16 calls. */
static void files(void)
{
    char name[] = "data.tar.gz", missing[] = "missing";
    int fd = CHECKED(open_file(name, O_RDWR | O_CREAT));
    struct stat status;
    for (int i = 0; i < 16; i++)
        CHECKED(write(fd, block, sizeof block));
    lseek(fd, 0, SEEK_SET);
    for (int i = 0; i < 16; i++)
        CHECKED(read(fd, block, sizeof block));
    CHECKED(fchmod(fd, 0640));
    CHECKED(fstat(fd, &status));
    for (int i = 0; i < 3; i++)
        ioctl(fd, FIONREAD, &(int){0});
    close(fd);
    for (int i = 0; i < 30; i++)
        open_file(missing, O_RDONLY);
    tell("fd", fd);
    tell("ino", (long)status.st_ino);
    tell("major", major(status.st_dev));
    tell("minor", minor(status.st_dev));
}

static void calls(void)
{
    for (int i = 0; i < 777; i++)
        syscall(SYS_getpgid, 0);
}

/* Of the disk that the test has made: 8 reads that skip 56 sectors each, then 4 writes. */
static void disk(void)
{
    int fd = CHECKED(open("/dev/nullb0", O_RDWR | O_DIRECT));
    for (int i = 0; i < 8; i++)
        CHECKED(pread(fd, block, PAGE, i * 8 * PAGE));
    for (int i = 0; i < 4; i++)
        CHECKED(pwrite(fd, block, 2 * PAGE, (57 + 2 * i) * PAGE));
}

/* Writes to a file that must be flushed, so that io_submit() itself sleeps. */
static void submit(void)
{
    aio_context_t context = 0;
    int fd = CHECKED(open("submitted", O_WRONLY | O_CREAT | O_DSYNC, 0644));
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                           .aio_fildes = (uint32_t)fd,
                           .aio_buf = (uintptr_t)block,
                           .aio_nbytes = PAGE};
    CHECKED(syscall(SYS_io_setup, 8, &context));
    for (int i = 0; i < 8; i++)
        CHECKED(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}));
}

/* The kernel waits for a completion, while a grace period passes. */
static void await(void)
{
    for (int i = 0; i < 10; i++)
        CHECKED(syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0));
}

static void naps(void)
{
    for (int i = 0; i < 5; i++)
        nap(30);
    for (int i = 0; i < 3; i++)
        poll(NULL, 0, 1);
}

__attribute__((noipa)) void burn(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}
static const int hot_line = __LINE__ - 3;

/* Half a second in user space. */
static void spin(void)
{
    struct timespec start, now;
    tell("hot_line", hot_line);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        burn();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 500);
}

static void move_to(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    CHECKED(sched_setaffinity(0, sizeof set, &set));
}

static void hop(void)
{
    for (int i = 0; i < 7; i++)
        move_to(i % 2);
}

static pid_t start_child(void (*work)(void))
{
    pid_t child = CHECKED(fork());
    if (!child) {
        work();
        _exit(3);
    }
    tell("child", child);
    return child;
}

static void become_true(void)
{
    char path[] = "/bin/true", name[] = "true", word[] = "word";
    nap(30);
    execv(path, (char *[]){name, word, NULL});
}

static void spawn(void)
{
    waitpid(start_child(become_true), NULL, 0);
}

static void ignore(int signal)
{
    (void)signal;
}

static void wait_for_ever(void)
{
    for (;;)
        pause();
}

static void signals(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    for (int i = 0; i < 3; i++)
        kill(getpid(), SIGUSR1);
    pid_t child = start_child(wait_for_ever);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* Three waits of 20 ms, on a word that could be shared. */
static void futexes(void)
{
    int fd = CHECKED(open("lock", O_RDWR | O_CREAT, 0644));
    CHECKED(ftruncate(fd, PAGE));
    int *words = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    for (int i = 0; i < 3; i++)
        syscall(SYS_futex, words + 4, FUTEX_WAIT, 0, &(struct timespec){0, 20000000});
    tell("lock", (long)(words + 4));
}

static char *map_pages(size_t size, int flags)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    CHECKED(memory == MAP_FAILED ? -1 : 0);
    return memory;
}

static void faults(void)
{
    volatile char *memory = map_pages(40 * PAGE, MAP_PRIVATE);
    for (int i = 0; i < 40; i++)
        memory[i * PAGE] = 1;
    munmap((char *)memory, 40 * PAGE);
    tell("memory", (long)memory);
    /* 1 TB */
    CHECKED(mmap(NULL, 1L << 40, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED ? -1
                                                                                               : 0);
}

/* One is put together from small pages, two are cleared, and a child copies one of those. */
static void huge_pages(void)
{
    char *small = map_pages(2 * HUGE_PAGE, MAP_PRIVATE);
    small += -(uintptr_t)small & (HUGE_PAGE - 1);
    madvise(small, HUGE_PAGE, MADV_NOHUGEPAGE);
    memset(small, 1, HUGE_PAGE);
    madvise(small, HUGE_PAGE, MADV_HUGEPAGE);
    CHECKED(madvise(small, HUGE_PAGE, MADVISE_COLLAPSE));
    volatile char *huge = map_pages(2 * HUGE_PAGE, MAP_PRIVATE | MAP_HUGETLB);
    huge[0] = huge[HUGE_PAGE] = 1;
    pid_t child = CHECKED(fork());
    if (!child) {
        huge[0] = 2;
        _exit(0);
    }
    tell("child", child);
    waitpid(child, NULL, 0);
}

/* 256 pages enter the page cache, and leave it. */
static void cache(void)
{
    int fd = CHECKED(open("cached", O_RDWR | O_CREAT | O_TRUNC, 0644));
    for (int i = 0; i < 16; i++)
        CHECKED(write(fd, block, sizeof block));
    CHECKED(ftruncate(fd, 0));
}

static void exhaust(void)
{
    CHECKED(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}));
    while (dup(2) >= 0)
        ;
    nap(20);
}

/* The kernel reads its variable of that name. */
static void watch(void)
{
    int fd = CHECKED(open("/proc/sys/kernel/panic_on_oops", O_RDONLY));
    CHECKED(read(fd, block, 16));
}

struct pair {
    int left, right;
};

__attribute__((noipa)) int inner(struct pair *pair, int milliseconds)
{
    if (milliseconds < 0)
        return -22;
    if (milliseconds)
        nap(milliseconds);
    return pair->left + pair->right;
}

__attribute__((noipa)) int outer(int milliseconds)
{
    return inner(&(struct pair){3, 4}, milliseconds) + 1;
}

static void functions(void)
{
    outer(0);
    outer(30);
    outer(-1);
}

/* The last call takes far longer than any other. */
static void outlier(void)
{
    for (int i = 0; i < 110; i++)
        outer(0);
    outer(2000);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*work)(void);
    } jobs[] = {
#define JOB(name) {#name, name}
        JOB(files),   JOB(calls),     JOB(disk),    JOB(submit),     JOB(await),   JOB(naps),
        JOB(spin),    JOB(hop),       JOB(spawn),   JOB(signals),    JOB(futexes), JOB(faults),
        JOB(cache),   JOB(exhaust),   JOB(watch),   JOB(huge_pages), JOB(outlier), JOB(functions),
        JOB(streams), JOB(datagrams), JOB(devices), JOB(flood),      JOB(silence), JOB(audit),
        JOB(vectors), JOB(heap),      JOB(masks),   JOB(bad_stack),  JOB(keys),
    };
    tell("pid", getpid());
    memset(block, 'x', sizeof block);
    for (int i = 2; i < argc; i++) {
        size_t job = 0;
        while (strcmp(jobs[job].name, argv[i]) != 0)
            CHECKED(++job < sizeof jobs / sizeof *jobs ? 0 : -1);
        jobs[job].work();
    }
    tell("done", 1);
    if (atoi(argv[1]))
        usleep((useconds_t)atoi(argv[1]) * 1000000);
}
