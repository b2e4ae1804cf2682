/* Stacks that unwinders get wrong. `stack_shapes SHAPE MILLISECONDS` spends that much CPU time in
 * one of them. Every function has one possible caller, so a test knows each sample's true stack. */
#define _GNU_SOURCE
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif
/* Keeps the call before it from becoming a jump, and `pointer`'s array alive. */
#define KEEP(pointer) ({ __asm__ volatile("" : : "r"(pointer) : "memory"); })

static long budget_ms, start_ms;

static inline __attribute__((always_inline)) long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) int has_time(void)
{
    return cpu_ms() - start_ms < budget_ms;
}

FUNCTION static void spin(long rounds)
{
    for (long i = 0; i < rounds; i++)
        KEEP(i);
}

FUNCTION static void burn(void)
{
    while (has_time())
        spin(2000000);
}

#define BIG_FRAME(name, size, work)                                                                \
    FUNCTION static void name(long rounds)                                                         \
    {                                                                                              \
        char array[size];                                                                          \
        array[0] = (char)rounds;                                                                   \
        KEEP(array);                                                                               \
        work;                                                                                      \
        KEEP(array);                                                                               \
    }
BIG_FRAME(frame_40k, 40 << 10, burn())
BIG_FRAME(frame_70k, 70 << 10, spin(rounds))
BIG_FRAME(frame_300k, 300 << 10, spin(rounds))
BIG_FRAME(frame_3m, 3 << 20, burn())

FUNCTION static void sparse(void)
{
    frame_40k(0);
    KEEP(0);
}

FUNCTION static void bottomless(void)
{
    frame_3m(0);
    KEEP(0);
}

FUNCTION static void nest(int depth) // NOLINT(misc-no-recursion)
{
    if (depth > 1)
        nest(depth - 1);
    else
        burn();
    KEEP(0);
}

FUNCTION static void deep(void)
{
    nest(900);
    KEEP(0);
}

FUNCTION static void deeper(void)
{
    nest(6000);
    KEEP(0);
}

FUNCTION static void one_part(void (*big)(long), long unit)
{
    big(unit);
    KEEP(0);
}

FUNCTION static void three_parts(void (*big)(long), long unit)
{
    big(3 * unit);
    KEEP(0);
}

/* So that the turns do not keep step with the sampling timer. */
static long varied(long turn)
{
    return 200000 + turn * 618034 % 1000003;
}

#define IN_TURN(name, big)                                                                         \
    FUNCTION static void name(void)                                                                \
    {                                                                                              \
        for (long i = 0; has_time(); i++) {                                                        \
            one_part(big, varied(i));                                                              \
            three_parts(big, varied(i));                                                           \
        }                                                                                          \
    }
IN_TURN(turns_70k, frame_70k)
IN_TURN(turns_300k, frame_300k)

FUNCTION static long frameless(long a)
{
    KEEP(a);
    return a + 1;
}

/* Nearly all prologue and epilogue. */
FUNCTION static long saver(long a, long b, long c, long d, long e, long f)
{
    long result = frameless(a);
    KEEP(a), KEEP(b), KEEP(c), KEEP(d), KEEP(e), KEEP(f);
    return result;
}

FUNCTION static long realigned(long a)
{
    _Alignas(64) char aligned[64];
    char *variable = alloca(a % 64 + 1);
    KEEP(aligned), KEEP(variable);
    long result = saver(a, 1, 2, 3, 4, 5);
    KEEP(aligned);
    return result;
}

FUNCTION static void edges(void)
{
    while (has_time())
        for (long i = 0; i < 200000; i++)
            KEEP(realigned(i));
}

/* Some CPUs never take an interrupt on a stub's one jump. So the pages below this function's, with
 * the stubs, are dropped, and the jump takes a page fault. */
FUNCTION __attribute__((aligned(4096))) static void through_stub(const char *text)
{
    extern char __executable_start[];
    madvise(__executable_start, (size_t)((char *)through_stub - __executable_start), MADV_DONTNEED);
    KEEP(strlen(text));
}

FUNCTION static void stubs(void)
{
    while (has_time())
        through_stub("");
}

FUNCTION static void read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    KEEP(&now);
}

FUNCTION static void vdso(void)
{
    while (has_time())
        for (long i = 0; i < 20000; i++)
            read_clock();
}

FUNCTION static void read_zeros(int fd)
{
    static char zeros[1 << 20];
    KEEP(read(fd, zeros, sizeof zeros));
}

FUNCTION static void kernel(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    while (has_time())
        read_zeros(fd);
}

FUNCTION static void handler(int number)
{
    burn();
    KEEP(number);
}

FUNCTION static void interrupted(int flags)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    KEEP(raise(SIGUSR1));
}

FUNCTION static void signalled(void)
{
    interrupted(0);
    KEEP(0);
}

static void *new_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

FUNCTION static void alternate(void)
{
    sigaltstack(&(stack_t){.ss_sp = new_pages(1 << 17), .ss_size = 1 << 17}, NULL);
    interrupted(SA_ONSTACK);
    KEEP(0);
}

FUNCTION static void *thread_body(void *argument)
{
    sparse();
    KEEP(argument);
    return NULL;
}

FUNCTION static void threads(void)
{
    pthread_t ids[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&ids[i], NULL, thread_body, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(ids[i], NULL);
}

FUNCTION static void coroutine_body(void)
{
    sparse();
    KEEP(0);
}

static void run_on(void *stack, void (*body)(void))
{
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 18};
    inner.uc_link = &outer;
    makecontext(&inner, body, 0);
    swapcontext(&outer, &inner);
}

FUNCTION static void coroutine(void)
{
    run_on(new_pages(1 << 18), coroutine_body);
}

FUNCTION static void heap_body(void)
{
    while (has_time())
        frame_70k(2000000);
}

/* Nothing tells where a stack in the middle of a large mapping ends. */
FUNCTION static void heap_coroutine(void)
{
    run_on(memset(new_pages(64 << 20), 1, 1 << 20), heap_body);
}

FUNCTION static void write_some(long rounds)
{
    KEEP(write(-1, "abc", (size_t)rounds));
}

FUNCTION static void writers(void)
{
    for (long i = 0; i < budget_ms; i++) {
        one_part(write_some, 1);
        three_parts(write_some, 1);
    }
}

/* Code in anonymous memory that keeps a frame pointer and calls its first argument. */
FUNCTION static void jit(void)
{
#ifdef __x86_64__
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
                                         0xec, 0x30, 0xff, 0xd7, 0xc9, 0xc3};
#else
    static const unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#endif
    char *page = memcpy(new_pages(4096), code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(burn);
    KEEP(0);
}

/* Overwrites its return address, so that nothing leads to its caller. */
FUNCTION static void smashed(void)
{
    ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x1234;
    burn();
    _exit(0);
}

/* One page fault for each unit of the budget. */
FUNCTION static void faults(void)
{
    volatile char *page = new_pages(4096);
    for (long i = 0; i < budget_ms; i++) {
        *page = 1;
        madvise((char *)page, 4096, MADV_DONTNEED);
    }
}

/* One call of `frameless` for each unit of the budget. */
FUNCTION static void calls(void)
{
    for (long i = 0; i < budget_ms; i++)
        KEEP(frameless(i));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        {"sparse", sparse},
        {"bottomless", bottomless},
        {"deep", deep},
        {"deeper", deeper},
        {"turns_70k", turns_70k},
        {"turns_300k", turns_300k},
        {"edges", edges},
        {"stubs", stubs},
        {"vdso", vdso},
        {"kernel", kernel},
        {"signalled", signalled},
        {"alternate", alternate},
        {"threads", threads},
        {"coroutine", coroutine},
        {"jit", jit},
        {"smashed", smashed},
        {"faults", faults},
        {"calls", calls},
        {"writers", writers},
        {"heap_coroutine", heap_coroutine},
    };
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            budget_ms = strtol(argv[2], NULL, 10);
            start_ms = cpu_ms();
            shapes[i].run();
            return 0;
        }
    }
    fputs("usage: stack_shapes SHAPE MILLISECONDS\n", stderr);
    return 2;
}
