#include "binary/source/function_table.h"

#include "base/intern.h"
#include "base/parallel.h"
#include "base/text.h"

enum {
    FEWEST_FUNCTIONS_TO_SWEEP = 20000,
    MOST_NOTES = 32
};

struct function_table {
    pthread_mutex_t lock;
    struct map functions; /* by address */
    _Atomic size_t count;
    size_t kept; /* by the last sweep */
    uint64_t epoch;
    bool sweeping;
    struct interner runtimes; /* of the functions */
    struct interner texts;    /* of the notes */
    struct runtime_note notes[MOST_NOTES];
    size_t note_count;
};

struct function_table *function_table_create(void)
{
    struct function_table *table = NEW(struct function_table);
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void function_table_destroy(struct function_table *table)
{
    if (!table)
        return;
    MAP_FOREACH (slot, &table->functions)
        free(map_slot_pointer(slot));
    map_deinit(&table->functions);
    interner_deinit(&table->runtimes);
    interner_deinit(&table->texts);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

uint64_t source_function_hash(struct source_function *function, const char *runtime)
{
    if (function->hash)
        return function->hash;
    const uint64_t parts[] = {hash_text(runtime), hash_text(function->name),
                              function->file ? hash_text(function->file) : 0, function->first_line};
    return function->hash = MAX(hash_bytes(parts, sizeof parts), 1);
}

/* The caller holds the lock. One allocation has the texts too, since each is freed by itself. */
static void insert(struct function_table *table, uint64_t address, const char *runtime,
                   const struct source_function *function)
{
    size_t name_size = strnlen(function->name, LONGEST_SOURCE_TEXT);
    size_t file_size = function->file ? strnlen(function->file, LONGEST_SOURCE_TEXT) : 0;
    struct known_function *listed = xcalloc(1, sizeof *listed + name_size + file_size + 2);
    char *name = memcpy(listed + 1, function->name, name_size);
    *listed = (struct known_function){
        .symbol = {.start = address, .end = address + SOURCE_LINE_LIMIT, .raw_name = name},
        .runtime = intern_copy(&table->runtimes, runtime),
        .file = file_size ? memcpy(name + name_size + 1, function->file, file_size) : NULL,
        .first_line = function->first_line,
        .hash = function->hash,
        .epoch = table->epoch};
    map_set_pointer(&table->functions, address, listed);
    table->count = table->functions.count;
}

uint64_t function_table_add(struct function_table *table, const char *runtime,
                            struct source_function *function)
{
    uint64_t hash = source_function_hash(function, runtime);
    LOCK_SCOPE(&table->lock);
    for (uint64_t bits = hash;; bits += SOURCE_LINE_LIMIT) {
        uint64_t address = source_address_function(SOURCE_ADDRESS_BASE |
                                                   bits % (UINT64_C(1) << SOURCE_ADDRESS_BITS));
        struct known_function *listed = map_get_pointer(&table->functions, address);
        if (listed && listed->hash != hash)
            continue;
        if (listed)
            listed->epoch = table->epoch;
        else
            insert(table, address, runtime, function);
        return address;
    }
}

void function_table_put(struct function_table *table, uint64_t address, const char *runtime,
                        struct source_function *function)
{
    source_function_hash(function, runtime);
    LOCK_SCOPE(&table->lock);
    if (!map_get(&table->functions, address))
        insert(table, address, runtime, function);
}

const struct known_function *function_table_find(struct function_table *table, uint64_t address)
{
    LOCK_SCOPE(&table->lock);
    struct known_function *listed =
        map_get_pointer(&table->functions, source_address_function(address));
    if (listed)
        listed->epoch = table->epoch;
    return listed;
}

size_t function_table_count(const struct function_table *table)
{
    return atomic_load_explicit(&table->count, memory_order_relaxed);
}

bool function_table_has_runtime(struct function_table *table, const char *runtime)
{
    LOCK_SCOPE(&table->lock);
    return interner_find(&table->runtimes, runtime, strlen(runtime)) != NO_ID;
}

static const char *keep_text(struct function_table *table, const char *text)
{
    AUTO_FREE char *cut = xstrndup(text, LONGEST_SOURCE_TEXT);
    return intern_copy(&table->texts, cut);
}

void function_table_add_note(struct function_table *table, const struct runtime_note *note)
{
    LOCK_SCOPE(&table->lock);
    if (table->note_count == MOST_NOTES)
        return;
    struct runtime_note kept = {.runtime = keep_text(table, note->runtime),
                                .problem = keep_text(table, note->problem),
                                .remedy = keep_text(table, note->remedy)};
    for (size_t i = 0; i < table->note_count; i++)
        if (table->notes[i].runtime == kept.runtime && table->notes[i].problem == kept.problem)
            return;
    table->notes[table->note_count++] = kept;
}

bool function_table_note(struct function_table *table, size_t index, struct runtime_note *note)
{
    LOCK_SCOPE(&table->lock);
    if (index >= table->note_count)
        return false;
    *note = table->notes[index];
    return true;
}

bool function_table_should_sweep(const struct function_table *table)
{
    return function_table_count(table) >= 2 * table->kept + FEWEST_FUNCTIONS_TO_SWEEP;
}

void function_table_begin_sweep(struct function_table *table)
{
    LOCK_SCOPE(&table->lock);
    table->epoch++;
    table->sweeping = true;
}

void function_table_keep(struct function_table *table, const void *words, size_t size)
{
    for (uint64_t at = 0, word; table->sweeping && at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (const char *)words + at, sizeof word);
        if (is_source_address(word))
            function_table_find(table, word);
    }
}

void function_table_end_sweep(struct function_table *table)
{
    LOCK_SCOPE(&table->lock);
    if (!table->sweeping)
        return;
    AUTO(map_deinit) struct map all = table->functions;
    table->functions = (struct map){0};
    MAP_FOREACH (slot, &all) {
        struct known_function *listed = map_slot_pointer(slot);
        if (listed->epoch == table->epoch)
            map_set_pointer(&table->functions, slot->key, listed);
        else
            free(listed);
    }
    table->count = table->kept = table->functions.count;
    table->sweeping = false;
}

uint64_t function_table_epoch(const struct function_table *table)
{
    return table->epoch;
}
