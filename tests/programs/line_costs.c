/* Its page faults and its time fall on different lines of one function. */
#include <string.h>
#include <sys/mman.h>

enum {
    PAGES = 3000
};

long total;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long x)
{
    return (x * 0x9e3779b97f4a7c15 >> 7) * x * x * x; /* TIME */
}

__attribute__((noinline)) size_t work(volatile char *pages);
size_t work(volatile char *pages)
{
    unsigned long value = 3;
    for (long i = 0; i < PAGES; i++)
        pages[i * 4096] = 0; /* FAULTS */
    for (long i = 0; i < 20000000; i++)
        value = mix(value + 1); /* CALLER */
    total = (long)value;
    return strlen((const char *)pages);
}

int main(void)
{
    char *pages =
        mmap(NULL, PAGES * 4096L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * 4096L, MADV_NOHUGEPAGE);
    return (int)work(pages);
}
