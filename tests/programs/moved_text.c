/* Puts an anonymous copy in place of its code, as programs do to get huge pages: of all of it, or
 * with the argument "page" of the page that holds spin(). Then it says so, and spins for a while
 * each time that it reads a line. Built as a library, it moves the library's code. */
#define _GNU_SOURCE
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static uintptr_t start, end;

static __attribute__((noinline)) void spin(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

static int find_text(struct dl_phdr_info *file, size_t size, void *unused)
{
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        start = file->dlpi_addr + part->p_vaddr;
        end = start + part->p_memsz;
        if (part->p_type == PT_LOAD && (uintptr_t)spin - start < part->p_memsz)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    dl_iterate_phdr(find_text, NULL);
    if (argc > 1 && !strcmp(argv[1], "page"))
        end = (start = (uintptr_t)spin) + 1;
    uintptr_t page = (uintptr_t)getpagesize();
    start &= -page;
    size_t size = (end - start + page - 1) & -page;
    int any = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *copy = mmap(NULL, size, any, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, (void *)start, size);
    __builtin___clear_cache(copy, copy + size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED ||
        mprotect((void *)start, size, PROT_READ | PROT_EXEC) != 0)
        return 1;
    while (puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF)
        for (clock_t until = clock() + CLOCKS_PER_SEC / 8; clock() < until;)
            spin();
    return 0;
}
