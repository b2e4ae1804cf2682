#include "stap/run/store.h"

#include "base/map.h"

enum {
    FIRST_BUCKETS = 16
};

void stap_store_init(struct stap_store *store, struct stap_variable *variable,
                     size_t default_capacity, stap_garbage *garbage)
{
    const struct stap_global *global = variable->global;
    *store = (struct stap_store){.variable = variable,
                                 .type = stap_type_of(&variable->typing),
                                 .key_count = (uint32_t)MAX(variable->key_count, 0),
                                 .buckets = NEW_ARRAY(struct stap_entry *, FIRST_BUCKETS),
                                 .bucket_count = FIRST_BUCKETS,
                                 .capacity = global->size ? (size_t)global->size : default_capacity,
                                 .garbage = garbage};
    for (uint32_t i = 0; i < store->key_count; i++)
        store->string_keys |= (uint32_t)(stap_type_of(&variable->keys[i]) == STAP_STRING) << i;
    if (global->initial && store->type == STAP_STRING)
        stap_store_set_string(store, &store->scalar, global->initial->text);
    else if (global->initial)
        store->scalar.number = global->initial->number;
}

void stap_store_deinit(struct stap_store *store)
{
    stap_store_delete(store, NULL, STAP_ALL_WILD);
    free(store->buckets);
}

/* Keys are mostly short names, for which a call of a general hash costs more than this loop. */
static inline uint64_t hash_keys(const struct stap_store *store, const union stap_value *keys)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < store->key_count; i++) {
        if (!(store->string_keys >> i & 1)) {
            hash = hash_u64(hash ^ (uint64_t)keys[i].number);
            continue;
        }
        const char *text = keys[i].string;
        size_t size = strlen(text);
        uint64_t word = 0;
        for (hash += size; size >= sizeof word; size -= sizeof word, text += sizeof word) {
            memcpy(&word, text, sizeof word);
            hash = hash_u64(hash ^ word);
        }
        for (word = 0; size; size--)
            word = word << 8 | (uint8_t)*text++;
        hash = hash_u64(hash ^ word);
    }
    return hash;
}

inline bool stap_store_matches(const struct stap_store *store, const struct stap_entry *entry,
                               const union stap_value *keys, uint32_t wild)
{
    for (uint32_t i = 0; i < store->key_count; i++) {
        if (wild >> i & 1)
            continue;
        if (store->string_keys >> i & 1 ? strcmp(entry->keys[i].string, keys[i].string) != 0
                                        : entry->keys[i].number != keys[i].number)
            return false;
    }
    return true;
}

static inline struct stap_entry **bucket_of(const struct stap_store *store, uint64_t hash)
{
    return &store->buckets[hash & (store->bucket_count - 1)];
}

static inline struct stap_entry *find(const struct stap_store *store, const union stap_value *keys,
                                      uint64_t hash)
{
    struct stap_entry *entry = *bucket_of(store, hash);
    while (entry && (entry->hash != hash || !stap_store_matches(store, entry, keys, 0)))
        entry = entry->chain;
    return entry;
}

struct stap_entry *stap_store_find(const struct stap_store *store, const union stap_value *keys)
{
    return find(store, keys, hash_keys(store, keys));
}

static void clear_cell(struct stap_store *store, union stap_cell *cell)
{
    if (store->type != STAP_LONG && cell->string)
        VEC_PUSH(store->garbage, cell->string);
    cell->number = 0;
}

void stap_store_set_string(struct stap_store *store, union stap_cell *cell, const char *text)
{
    if (cell->string && strcmp(cell->string, text) == 0)
        return;
    clear_cell(store, cell);
    cell->string = *text ? xstrdup(text) : NULL;
}

static void remove_entry(struct stap_store *store, struct stap_entry *entry)
{
    struct stap_entry **link = bucket_of(store, entry->hash);
    while (*link != entry)
        link = &(*link)->chain;
    *link = entry->chain;
    *(entry->older ? &entry->older->newer : &store->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &store->newest) = entry->older;
    store->count--;
    entry->deleted = true;
    clear_cell(store, &entry->cell);
    VEC_PUSH(store->garbage, entry);
}

static void link_entry(struct stap_store *store, struct stap_entry *entry)
{
    struct stap_entry **bucket = bucket_of(store, entry->hash);
    entry->chain = *bucket;
    *bucket = entry;
}

static __attribute__((noinline)) struct stap_entry *
insert(struct stap_store *store, const union stap_value *keys, uint64_t hash)
{
    if (store->count >= store->capacity) {
        if (!store->variable->global->wraps)
            return NULL;
        remove_entry(store, store->oldest);
    }
    if (store->count * 2 >= store->bucket_count) {
        free(store->buckets);
        store->bucket_count *= 2;
        store->buckets = NEW_ARRAY(struct stap_entry *, store->bucket_count);
        for (struct stap_entry *each = store->oldest; each; each = each->newer)
            link_entry(store, each);
    }
    size_t size = sizeof(struct stap_entry) + store->key_count * sizeof *keys;
    for (uint32_t i = 0; i < store->key_count; i++)
        size += store->string_keys >> i & 1 ? strlen(keys[i].string) + 1 : 0;
    struct stap_entry *entry = xmalloc(size);
    *entry = (struct stap_entry){.hash = hash, .older = store->newest};
    char *text = (char *)(entry->keys + store->key_count);
    for (uint32_t i = 0; i < store->key_count; i++) {
        entry->keys[i] = keys[i];
        if (store->string_keys >> i & 1) {
            entry->keys[i].string = text;
            text = stpcpy(text, keys[i].string) + 1;
        }
    }
    *(store->newest ? &store->newest->newer : &store->oldest) = entry;
    store->newest = entry;
    store->count++;
    link_entry(store, entry);
    return entry;
}

struct stap_entry *stap_store_ensure(struct stap_store *store, const union stap_value *keys)
{
    uint64_t hash = hash_keys(store, keys);
    struct stap_entry *entry = find(store, keys, hash);
    return LIKELY(entry) ? entry : insert(store, keys, hash);
}

bool stap_store_contains(const struct stap_store *store, const union stap_value *keys,
                         uint32_t wild)
{
    if (!wild)
        return stap_store_find(store, keys);
    const struct stap_entry *entry = store->oldest;
    while (entry && !stap_store_matches(store, entry, keys, wild))
        entry = entry->newer;
    return entry;
}

void stap_store_delete(struct stap_store *store, const union stap_value *keys, uint32_t wild)
{
    if (!store->key_count) {
        clear_cell(store, &store->scalar);
    } else if (!wild) {
        struct stap_entry *entry = stap_store_find(store, keys);
        if (entry)
            remove_entry(store, entry);
    } else {
        for (struct stap_entry *entry = store->oldest; entry; entry = entry->newer)
            if (stap_store_matches(store, entry, keys, wild))
                remove_entry(store, entry);
    }
}
