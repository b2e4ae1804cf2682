/* touch_pages COUNT: takes exactly COUNT page faults in touch(). */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) void touch(volatile char *memory, long count, long page_size)
{
    for (long i = 0; i < count; i++)
        memory[i * page_size] = 1;
}

int main(int argc, char **argv)
{
    long count = atol(argv[argc - 1]), page_size = getpagesize();
    size_t size = (size_t)(count * page_size);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    touch(memory, count, page_size);
    return 0;
}
