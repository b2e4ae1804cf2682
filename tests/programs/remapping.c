/* Different code at one address, over time. Built with -DWORK=name -shared it is a library.
 *     remapping load A.so B.so     runs each library's work, unloading it before the next
 *     remapping exec PROGRAM       works, then becomes PROGRAM
 *     remapping reuse A B          runs the two programs, one after the other, under one pid */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#define FRAME 64
#endif

void WORK(void);
void entry(void);

/* The builds differ in frame size, so one's unwind rules lead nowhere in the other. */
__attribute__((noinline)) void WORK(void)
{
    volatile char frame[FRAME];
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (int i = 0; i < 500000; i++)
            frame[i % 64] = 1;
    (void)frame[0];
}

__attribute__((noinline)) void entry(void)
{
    WORK();
    __asm__ volatile("");
}

static int load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*run)(void) = library ? (void (*)(void))dlsym(library, "entry") : NULL;
    if (!run)
        return 1;
    printf("%p\n", (void *)run);
    run();
    return dlclose(library);
}

/* Any pid if `pid` is 0. */
static pid_t run_as(pid_t pid, const char *program)
{
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = pid ? (__u64)&pid : 0, .set_tid_size = pid != 0};
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child == 0)
        _exit(execl(program, program, NULL));
    return child < 0 ? child : waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "load") == 0)
        return load(argv[2]) || load(argv[3]);
    if (argc == 4 && strcmp(argv[1], "reuse") == 0)
        return run_as(run_as(0, argv[2]), argv[3]) < 0 ? 77 : 0;
    entry();
    return argc == 3 ? execl(argv[2], argv[2], NULL) : 0;
}
