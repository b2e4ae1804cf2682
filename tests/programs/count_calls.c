/* Linked into a program that is built with -finstrument-functions, it counts the calls of each
 * function and writes "OFFSET COUNT" lines to the file $CALL_COUNTS. */
#include <stdio.h>
#include <stdlib.h>

#define UNCOUNTED __attribute__((no_instrument_function))

extern const char __executable_start[];
static unsigned long counts[1 << 23];

UNCOUNTED void __cyg_profile_func_enter(const char *function, const void *caller)
{
    size_t offset = (size_t)(function - __executable_start);
    if (offset < sizeof counts / sizeof *counts)
        counts[offset]++;
}

UNCOUNTED void __cyg_profile_func_exit(const void *function, const void *caller)
{
}

UNCOUNTED __attribute__((destructor)) static void write_counts(void)
{
    const char *path = getenv("CALL_COUNTS");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file)
        return;
    for (size_t offset = 0; offset < sizeof counts / sizeof *counts; offset++)
        if (counts[offset])
            fprintf(file, "%zu %lu\n", offset, counts[offset]);
    fclose(file);
}
