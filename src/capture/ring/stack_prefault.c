#include "capture/ring/stack_prefault.h"

#include "base/clock.h"
#include "event/sampling_terms.h"

#include <sys/uio.h>

/* Pages can go away again, and threads do, so what was tried is forgotten now and then. */
#define MEMORY_NS (250 * NS_PER_MS)

enum {
    SMALLEST_PAGE = 4096,
    MOST_PAGES = LARGEST_STACK_DUMP / SMALLEST_PAGE + 2
};

void stack_prefault_deinit(struct stack_prefault *prefault)
{
    map_deinit(&prefault->tried);
}

void stack_prefault_pages(struct stack_prefault *prefault, pid_t tid, uint64_t from, uint64_t to,
                          uint64_t time)
{
    if (time > prefault->since + MEMORY_NS) {
        map_clear(&prefault->tried);
        prefault->since = time;
    }
    /* The copy may give up a few bytes before the page that it cannot read. */
    uint64_t page = (from + SMALLEST_PAGE / 16) / SMALLEST_PAGE;
    if ((*map_at(&prefault->tried, hash_u64(page) ^ (uint32_t)tid))++)
        return;
    struct iovec pages[MOST_PAGES];
    size_t count = 0;
    for (; page * SMALLEST_PAGE < to && count < MOST_PAGES; page++)
        pages[count++] = (struct iovec){(void *)(uintptr_t)(page * SMALLEST_PAGE), 1};
    char bytes[MOST_PAGES];
    (void)process_vm_readv(tid, &(struct iovec){bytes, count}, 1, pages, count, 0);
}
