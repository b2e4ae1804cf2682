/* Installed as `perf` for perf's shell tests. It is the workloads that they ask perf itself for,
 * and answers their questions about how perf was built. Every other command line goes to sonde,
 * through a link named perf. The tests look for the names of the workloads' functions and threads.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

static const char sonde[] = "/usr/local/lib/sonde/perf";
static volatile sig_atomic_t done;
static volatile unsigned long sink;

static void finish(int signal)
{
    done = signal;
}

static void finish_after(const char *seconds)
{
    long us = (long)(1e6 * (seconds ? atof(seconds) : 1));
    signal(SIGALRM, finish);
    signal(SIGINT, finish);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {us / 1000000, us % 1000000}}, NULL);
}

NAMED void noploop(char **arguments)
{
    prctl(PR_SET_NAME, "perf-noploop");
    finish_after(arguments[0]);
    while (!done)
        continue;
}

NAMED void test_loop(void)
{
    while (!done)
        continue;
}

NAMED void *thfunc(void *result)
{
    test_loop();
    return result;
}

/* SECONDS THREADS, of which the main thread is one. */
static void thloop(char **arguments)
{
    int count = arguments[0] && arguments[1] ? atoi(arguments[1]) : 2;
    pthread_t threads[count];
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, thfunc, NULL);
    finish_after(arguments[0]);
    test_loop();
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

NAMED void brstack_bench(void)
{
    sink++;
}

NAMED void brstack(char **arguments)
{
    for (long turns = arguments[0] ? atol(arguments[0]) : 10000000; turns > 0; turns--)
        brstack_bench();
}

/* The call fails. The test knows its arguments. */
static void landlock(char **arguments)
{
    static const char rule[16];
    syscall(SYS_landlock_add_rule, 11, 1, rule, 45);
}

static void inlineloop(char **arguments);

static int run_workload(char **words)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } workloads[] = {{"noploop", noploop},
                     {"thloop", thloop},
                     {"brstack", brstack},
                     {"landlock", landlock},
                     {"inlineloop", inlineloop}};
    for (size_t i = 0; *words && i < sizeof workloads / sizeof *workloads; i++)
        if (!strcmp(*words, workloads[i].name)) {
            workloads[i].run(words + 1);
            return 0;
        }
    fprintf(stderr, "the stand-in has no workload '%s'\n", *words);
    return 1;
}

/* A test skips if the answer is no, so it is yes wherever sonde does that job. */
static int has_feature(char **words)
{
    static const char features[] =
        " bpf dwarf libbpf-strings libdw-dwarf-unwind libelf libtraceevent ";
    char word[100];
    while (words[1])
        words++;
    snprintf(word, sizeof word, " %s ", *words);
    return strstr(features, word) != NULL;
}

static int starts_with(char **words, const char *first, const char *second)
{
    return words[0] && words[1] && !strcmp(words[0], first) && !strcmp(words[1], second);
}

int main(int argc, char **argv)
{
    char **words = argv + 1;
    if (starts_with(words, "test", "-w"))
        return run_workload(words + 2);
    if (starts_with(words, "test", "-vv")) /* to list perf's own symbols */
        return execlp("nm", "nm", "/usr/local/bin/perf", NULL);
    if (starts_with(words, "check", "feature") || starts_with(words, "check", "-q"))
        return !has_feature(words);
    execv(sonde, argv);
    perror(sonde);
    return 127;
}

/* The test wants the inlined code in lines 20 to 29 of this file, and its caller in the next ten.
 */
#line 20 "inlineloop.c"
static inline __attribute__((always_inline)) void spin_inline(void)
{
    while (!done)
        sink++;
}
#line 30
NAMED static void inlineloop(char **arguments)
{
    finish_after(arguments[0]);
    spin_inline();
}
