/* Generates first() and then second() at one address. Each calls back into spin(), and the second
 * runs three times as long. It writes a perf map or a jitdump, as its argument says, prints the
 * file's name, and waits for the end of its input. SUFFIX in the environment ends both names, and
 * with TWICE the code is in a memfd that is mapped once to write and once to run, "private" or
 * "shared". With PAUSE it also prints the name and reads a character between the two. */
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
enum {
    MACHINE = EM_AARCH64
};
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xf1000421, 0x54ffffe1,
                                0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
enum {
    MACHINE = EM_X86_64
};
/* push %rbp; mov %rsp,%rbp; 1: dec %rsi; jnz 1b; call *%rdi; pop %rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xce,
                               0x75, 0xfb, 0xff, 0xd7, 0x5d, 0xc3};
#endif

static FILE *file;

static void put(uint64_t value, size_t size)
{
    (void)fwrite(&value, size, 1, file);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void put_record(uint32_t kind, size_t size)
{
    put(kind, 4);
    put(16 + size, 4);
    put(now(), 8);
}

static void dump_function(const char *name, uint64_t address, uint32_t line)
{
    static const char source[] = "toy.src";
    put_record(2, 32 + sizeof source);
    put(address, 8);
    put(1, 8);
    put(address, 8);
    put(line, 8);
    (void)fwrite(source, sizeof source, 1, file);

    put_record(0, 40 + strlen(name) + 1 + sizeof code);
    put((uint64_t)getpid(), 4);
    put((uint64_t)getpid(), 4);
    put(address, 8);
    put(address, 8);
    put(sizeof code, 8);
    put(line, 8);
    (void)fwrite(name, strlen(name) + 1, 1, file);
    (void)fwrite(code, sizeof code, 1, file);
}

static void spin(void)
{
    for (volatile int i = 0; i < 20000; i++)
        ;
}

static __attribute__((noinline)) void call_generated(void *address, clock_t duration)
{
    for (clock_t until = clock() + duration; clock() < until;)
        ((void (*)(void (*)(void), long))address)(spin, 400000);
}

int main(int argc, char **argv)
{
    int dump = argc > 1 && !strcmp(argv[1], "dump");
    char path[64];
    (void)snprintf(path, sizeof path, dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    file = fopen(path, "w+");
    void *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *writable = memory;
    if (getenv("TWICE")) {
        int fd = memfd_create("code", 0);
        if (ftruncate(fd, 8192) != 0)
            return 1;
        writable = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 4096);
        int sharing = strcmp(getenv("TWICE"), "private") ? MAP_SHARED : MAP_PRIVATE;
        memory = mmap(NULL, 4096, PROT_READ | PROT_EXEC, sharing, fd, 4096);
    }
    if (!file || memory == MAP_FAILED)
        return 1;
    if (dump) {
        uint32_t header[] = {0x4a695444, 1, 40, MACHINE, 0, (uint32_t)getpid()};
        (void)fwrite(header, sizeof header, 1, file);
        put(now(), 8);
        put(0, 8);
        if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
            return 1;
    }
    memcpy(writable, code, sizeof code);
    __builtin___clear_cache(memory, (char *)memory + sizeof code);
    for (uint32_t round = 0; round < 2; round++) {
        char name[64];
        const char *suffix = getenv("SUFFIX");
        (void)snprintf(name, sizeof name, "%s%s", round ? "second" : "first", suffix ? suffix : "");
        if (dump)
            dump_function(name, (uintptr_t)memory, 10 + round);
        else
            (void)fprintf(file, "%lx %zx %s\n", (unsigned long)memory, sizeof code, name);
        (void)fflush(file);
        call_generated(memory, (1 + 2 * round) * CLOCKS_PER_SEC / 20);
        if (!round && getenv("PAUSE") && (puts(path) < 0 || fflush(stdout) != 0 || !getchar()))
            return 1;
    }
    return puts(path) < 0 || fflush(stdout) != 0 || getchar() == 0;
}
