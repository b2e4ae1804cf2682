/* Takes FIRST page faults in first() and SECOND in second(). */
#ifndef FIRST
#define FIRST 1000
#define SECOND 3000
#endif

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char *fresh_pages(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

__attribute__((noinline)) static void first(size_t page)
{
    volatile char *memory = fresh_pages(FIRST * page);
    for (size_t i = 0; i < FIRST; i++)
        memory[i * page] = 1;
}

__attribute__((noinline)) static void second(size_t page)
{
    volatile char *memory = fresh_pages(SECOND * page);
    for (size_t i = 0; i < SECOND; i++)
        memory[i * page] = 2;
}

int main(void)
{
    first((size_t)getpagesize());
    second((size_t)getpagesize());
    return 0;
}
