#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_exit(void *memory)
{
    if (!memory) {
        (void)fputs("sonde: out of memory\n", stderr);
        _exit(1);
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_exit(malloc(MAX(size, 1)));
}

/* Large tables are read at random, which on small pages costs a page-table walk nearly each time.
 */
static void *on_huge_pages(void *memory, size_t wanted)
{
    if (wanted >= HUGE_PAGE) {
        size_t size = malloc_usable_size(memory);
        size_t misalignment = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - misalignment, size + misalignment, MADV_HUGEPAGE);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return on_huge_pages(or_exit(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return on_huge_pages(or_exit(reallocarray(memory, MAX(count, 1), MAX(size, 1))), count * size);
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
