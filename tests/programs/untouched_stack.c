/* Spins in a frame whose lowest pages are not in memory. Build it without stack probes. */
#include <stdint.h>
#include <sys/mman.h>

enum {
    PAGE = 1 << 16 /* the largest of any kernel */
};

static uintptr_t lowest;

__attribute__((noinline)) static void spin(void)
{
    char room[4 * PAGE];
    lowest = (uintptr_t)room;
    for (long i = 0; i < 500000; i++)
        __asm__ volatile("" : : "r"(room));
}

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        spin();
        madvise((void *)(lowest / PAGE * PAGE - PAGE), 3 * PAGE, MADV_DONTNEED);
    }
    return 0;
}
