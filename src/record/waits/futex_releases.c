#include "record/waits/futex_releases.h"

#include "base/sort.h"

enum {
    MOST_RELEASES = 4096, /* of one futex, on which some thread may wait for ever */
    NAME_SIZE = 16
};

struct futex_release {
    uint64_t time;
    struct kept_party {
        struct wait_party party;
        char name[NAME_SIZE];
        uint64_t chain[];
    } * kept;
};

struct waited_futex {
    size_t waiters;
    VEC(struct futex_release) releases;
};

static void drop_oldest(struct waited_futex *futex, size_t count)
{
    struct futex_release *items = futex->releases.items;
    for (size_t i = 0; i < count; i++)
        free(items[i].kept);
    VEC_DROP_FIRST(&futex->releases, count);
}

static void futex_destroy(struct waited_futex *futex)
{
    drop_oldest(futex, futex->releases.count);
    VEC_FREE(&futex->releases);
    free(futex);
}

void futex_releases_deinit(struct futex_releases *releases)
{
    MAP_FOREACH (slot, &releases->futexes)
        futex_destroy(map_slot_pointer(slot));
    map_deinit(&releases->futexes);
}

/* Processes that share a futex have mostly inherited its mapping, and with that its address. */
uint64_t futex_key(int32_t pid, uint64_t address, bool is_shared)
{
    return (address ^ (is_shared ? 0 : hash_u64((uint32_t)pid))) | 1;
}

void futex_releases_join(struct futex_releases *releases, uint64_t key)
{
    struct waited_futex *futex = map_get_pointer(&releases->futexes, key);
    if (!futex)
        map_set_pointer(&releases->futexes, key, futex = NEW(struct waited_futex));
    futex->waiters++;
}

void futex_releases_leave(struct futex_releases *releases, uint64_t key)
{
    struct waited_futex *futex = map_get_pointer(&releases->futexes, key);
    if (--futex->waiters)
        return;
    map_remove(&releases->futexes, key);
    futex_destroy(futex);
}

void futex_releases_add(struct futex_releases *releases, uint64_t key,
                        const struct wait_party *party)
{
    struct waited_futex *futex = map_get_pointer(&releases->futexes, key);
    if (!futex || futex->waiters < 2) /* a lone waiter knows its own waker */
        return;
    if (futex->releases.count == MOST_RELEASES)
        drop_oldest(futex, MOST_RELEASES / 2);
    size_t size = party->chain_count * sizeof *party->chain;
    struct kept_party *kept = xcalloc(1, sizeof *kept + size);
    memcpy(kept->name, party->name, strnlen(party->name, NAME_SIZE - 1));
    memcpy(kept->chain, party->chain, size);
    kept->party = *party;
    kept->party.name = kept->name;
    kept->party.chain = kept->chain;
    VEC_PUSH(&futex->releases, (struct futex_release){party->time, kept});
}

const struct wait_party *futex_releases_next(const struct futex_releases *releases, uint64_t key,
                                             uint64_t time)
{
    const struct waited_futex *futex = map_get_pointer(&releases->futexes, key);
    if (!futex)
        return NULL;
    const struct futex_release *items = futex->releases.items;
    size_t before = count_at_most(items, futex->releases.count, sizeof *items, time - 1);
    return before < futex->releases.count ? &items[before].kept->party : NULL;
}

void futex_releases_keep_functions(const struct futex_releases *releases,
                                   struct function_table *table)
{
    MAP_FOREACH (slot, &releases->futexes) {
        const struct waited_futex *futex = map_slot_pointer(slot);
        VEC_FOREACH (release, &futex->releases)
            function_table_keep(table, release->kept->chain,
                                release->kept->party.chain_count * sizeof(uint64_t));
    }
}
