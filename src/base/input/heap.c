#include "base/input/heap.h"

#include "base/file.h"
#include "base/parallel.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

/* A guest may give its free huge pages back to the host, and keep the small ones. Each fresh huge
 * page then costs the host's faults, and a run takes a quarter longer on them. */
static bool host_takes_huge_pages(void)
{
    enum {
        HUGE_ORDER = 9
    };
    int64_t order =
        file_read_number(0, "/sys/module/page_reporting/parameters/page_reporting_order");
    return order > 0 && order <= HUGE_ORDER;
}

void heap_prepare_for_reading(void)
{
    enum {
        HUGE_HEAP = 64 << 20,
        OWN_MAPPING = 8 << 20, /* a larger vector grows without a copy, and leaves no hole */
        USUAL_PAD = 128 << 10,
        WORKERS_PER_ARENA =
            4, /* only the first arena gets huge pages, and workers allocate little */
    };
    if (host_takes_huge_pages())
        return;
    mallopt(M_ARENA_MAX, (int)(parallel_workers() + WORKERS_PER_ARENA - 1) / WORKERS_PER_ARENA);
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP);
    /* One request that the heap has no room for extends it by the pad. */
    mallopt(M_TOP_PAD, HUGE_HEAP);
    char *before = sbrk(0);
    void *volatile extension = malloc(HUGE_PAGE);
    free(extension);
    madvise(before, (size_t)((char *)sbrk(0) - before), MADV_HUGEPAGE);
    mallopt(M_TOP_PAD, USUAL_PAD);
}
