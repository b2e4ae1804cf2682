#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LEAST_POPULATED = 128 << 10,
    MOST_POPULATED = 4 << 20
};

static void *or_exit(void *memory)
{
    if (!memory) {
        (void)fputs("sonde: out of memory\n", stderr);
        _exit(1);
    }
    return memory;
}

static void advise(void *memory, size_t size, int advice)
{
    size_t misalignment = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - misalignment, size + misalignment, advice);
}

/* Large tables are read at random, which on small pages costs a page-table walk nearly each time.
 * And one fault takes the place of 512. */
static void *on_huge_pages(void *memory, size_t wanted)
{
    if (wanted >= HUGE_PAGE)
        advise(memory, malloc_usable_size(memory), MADV_HUGEPAGE);
    return memory;
}

void *xmalloc(size_t size)
{
    return on_huge_pages(or_exit(malloc(MAX(size, 1))), size);
}

void *xcalloc(size_t count, size_t size)
{
    return on_huge_pages(or_exit(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    bool is_new = !memory;
    memory =
        on_huge_pages(or_exit(reallocarray(memory, MAX(count, 1), MAX(size, 1))), count * size);
    /* An array that starts out large is about to be filled, and one call costs less than faults. */
    if (is_new && count * size >= LEAST_POPULATED && count * size <= MOST_POPULATED)
        advise(memory, count * size, MADV_POPULATE_WRITE);
    return memory;
}

void *xmemdup(const void *memory, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
    return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t limit)
{
    return or_exit(strndup(text, limit));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = NULL;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
