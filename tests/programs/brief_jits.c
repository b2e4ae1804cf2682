/* Has as many children at a time as its argument says. Each generates code, lists it as child_N in
 * its perf map, runs it, prints the map's name and waits for the end of its input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
static const unsigned code[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const unsigned char code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

static int generate(int number)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    char *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || memory == MAP_FAILED)
        return 1;
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);
    (void)fprintf(map, "%lx %zx child_%d\n", (unsigned long)memory, sizeof code, number);
    (void)fclose(map);
    for (clock_t until = clock() + CLOCKS_PER_SEC / 250; clock() < until;)
        ((void (*)(long))memory)(200000);
    return puts(path) < 0 || fflush(stdout) != 0 || getchar() == 0;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < strtol(argv[argc - 1], NULL, 10); i++)
        if (fork() == 0)
            return generate(i);
    while (wait(NULL) > 0)
        ;
    return 0;
}
