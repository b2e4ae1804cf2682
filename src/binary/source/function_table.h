/* What the made-up addresses of source_function.h stand for. An address comes from a hash of the
 * function, so it is the same in every process, and again after the function was forgotten. Any
 * thread may call any function, but only one sweeps, and none adds meanwhile. */
#pragma once

#include "binary/elf/symbol.h"
#include "binary/source/source_function.h"

#include <stdatomic.h>

enum {
    LONGEST_SOURCE_TEXT = 4096 /* longer names, paths and notes are cut */
};

struct known_function {
    struct symbol symbol; /* from its address to that of its last possible line */
    const char *runtime;  /* "Python" */
    const char *file;     /* or NULL */
    uint32_t first_line;
    uint64_t hash;
    _Atomic uint64_t epoch; /* in which it was last wanted */
};

/* Why a runtime's functions are not seen, or not all of them. */
struct runtime_note {
    const char *runtime, *problem, *remedy;
};

ALLOCATOR struct function_table *function_table_create(void);
void function_table_destroy(struct function_table *table);
DEFINE_AUTO(struct function_table, function_table_destroy)

/* Fills in the function's `hash`, if it has none, and returns it. */
uint64_t source_function_hash(struct source_function *function, const char *runtime);
/* Returns the function's address. The texts are copied. */
uint64_t function_table_add(struct function_table *table, const char *runtime,
                            struct source_function *function);
/* The same for one that a recording gives the address of. An address keeps its first function. */
void function_table_put(struct function_table *table, uint64_t address, const char *runtime,
                        struct source_function *function);
/* The function of a frame's address, or NULL. It lasts until a sweep finds it unwanted. */
const struct known_function *function_table_find(struct function_table *table, uint64_t address);
size_t function_table_count(const struct function_table *table);
/* Whether it has had a function of this runtime. */
bool function_table_has_runtime(struct function_table *table, const char *runtime);

/* Equal notes are kept once, and only the first few dozen are. They last as long as the table. */
void function_table_add_note(struct function_table *table, const struct runtime_note *note);
/* False past the last. */
bool function_table_note(struct function_table *table, size_t index, struct runtime_note *note);

/* Whether it has grown enough since the last sweep to be worth another. */
bool function_table_should_sweep(const struct function_table *table);
/* A sweep ends the functions that were neither added nor found since it was begun. */
void function_table_begin_sweep(struct function_table *table);
/* Wants the functions of all the words in these bytes that are frames. */
void function_table_keep(struct function_table *table, const void *words, size_t size);
/* Does nothing unless one was begun. */
void function_table_end_sweep(struct function_table *table);
/* Rises as a sweep begins. */
uint64_t function_table_epoch(const struct function_table *table);
