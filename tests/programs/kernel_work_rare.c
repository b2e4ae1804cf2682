/* The jobs of kernel_work for the less common probe points. */
#include "kernel_work.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#ifdef __x86_64__
#include <sys/io.h>
#endif

/* 70 bytes are written in three parts, and 30 are read back in two. */
void vectors(void)
{
    char bytes[64] = "";
    struct iovec parts[] = {{bytes, 10}, {bytes, 20}, {bytes, 40}};
    int fd = CHECKED(open("vectors", O_RDWR | O_CREAT | O_TRUNC, 0644));
    CHECKED(writev(fd, parts, 3));
    CHECKED(preadv(fd, parts, 2, 5));
    CHECKED(ftruncate(fd, 0));
}

/* It grows by seven pages, of which a child copies the first. */
void heap(void)
{
    CHECKED(sbrk((intptr_t)(-(uintptr_t)sbrk(0) & 4095)) == (void *)-1 ? -1 : 0);
    volatile char *start = sbrk(7 * 4096);
    *start = 1;
    pid_t child = CHECKED(fork());
    if (!child) {
        *start = 2;
        _exit(0);
    }
    waitpid(child, NULL, 0);
    tell("heap", (long)start);
}

/* SIGUSR2 is blocked, and then comes from tkill, tgkill and a timer. */
void masks(void)
{
    sigset_t set;
    timer_t timer;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    sigprocmask(SIG_BLOCK, &set, NULL);
    CHECKED(syscall(SYS_tkill, getpid(), SIGUSR2));
    CHECKED(syscall(SYS_tgkill, getpid(), getpid(), SIGUSR2));
    CHECKED(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGUSR2}, &timer));
    CHECKED(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL));
    nap(20);
    sigpending(&set);
    tell("set", (long)&set);
}

/* A child has no stack for its handler, so the kernel kills it. */
void bad_stack(void)
{
    pid_t child = CHECKED(fork());
    if (!child) {
        stack_t stack = {.ss_size = 1 << 16};
        stack.ss_sp = mmap(NULL, stack.ss_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        sigaltstack(&stack, NULL);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = _exit, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGALRM);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    tell("victim", child);
}

/* The guest's keyboard controller repeats the codes of a, b, Enter and the left arrow, which is
 * held for a while. */
void keys(void)
{
#ifdef __x86_64__
    enum {
        DATA = 0x60,
        COMMAND = 0x64,
        AS_IF_TYPED = 0xd2
    };
    static const unsigned char codes[] = {0x1e, 0x9e, 0x30, 0xb0, 0x1c,
                                          0x9c, 0xe0, 0x4b, 0xe0, 0xcb};
    CHECKED(ioperm(DATA, COMMAND - DATA + 1, 1));
    for (size_t i = 0; i < sizeof codes; i++) {
        outb(AS_IF_TYPED, COMMAND);
        outb(codes[i], DATA);
        nap(codes[i] == 0x4b ? 500 : 30);
    }
#endif
}
