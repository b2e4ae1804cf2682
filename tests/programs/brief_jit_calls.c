/* Generates outer(), which calls inner() in a loop. inner() is all prologue and epilogue. It prints
 * the name of its perf map. x86-64 only. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    INNER = 32
};

/* push %rbp; mov %rsp,%rbp; 1: call inner; dec %rdi; jnz 1b; pop %rbp; ret */
static const char outer[] = "\x55\x48\x89\xe5\xe8\x17\0\0\0\x48\xff\xcf\x75\xf6\x5d\xc3";
/* sqrtsd; push %rbp; mov %rsp,%rbp; sqrtsd; pop %rbp; sqrtsd; ret */
static const char inner[] =
    "\xf2\x0f\x51\xc0\x55\x48\x89\xe5\xf2\x0f\x51\xc0\x5d\xf2\x0f\x51\xc0\xc3";

int main(void)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || code == MAP_FAILED)
        return 1;
    memcpy(code, outer, sizeof outer);
    memcpy(code + INNER, inner, sizeof inner);
    (void)fprintf(map, "%lx 20 outer\n%lx 20 inner\n", (long)code, (long)code + INNER);
    (void)fclose(map);
    while (clock() < CLOCKS_PER_SEC / 5)
        ((void (*)(long))code)(100000);
    return puts(path) < 0 || fflush(stdout) != 0 || getchar() == 0;
}
