/* All the functions and variables of a binary, with their aliases and versions, for those who start
 * from a name. Addresses are the file's own. To name a sampled address, see binary_symbol().
 * One thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "binary/binary.h"

enum symbol_kind {
    SYMBOL_CODE,
    SYMBOL_IFUNC, /* the address is the resolver's */
    SYMBOL_DATA,
    SYMBOL_PER_THREAD, /* or per CPU */
};

struct symbol_entry {
    uint64_t address, size;
    const char *name;
    const char *version; /* or NULL */
    enum symbol_kind kind;
    bool old_version; /* name@VERSION, not name@@VERSION */
    bool global;
};

/* A zeroed table is empty. It is a vector of its symbols, and is filled once. */
struct symbol_table {
    VEC(struct symbol_entry);

    bool is_complete; /* nothing was stripped from between two symbols */
    char *kallsyms;
    struct arena arena;
    /* The indexes are made once lookups prove to be many. */
    unsigned address_lookups, name_lookups;
    struct keyed *by_address; /* to positions */
    uint64_t longest_function;
    struct symbol_window {
        uint64_t start, end;
        u32_vec positions;            /* of the symbols that start in it or reach into it */
    } window;                         /* around the last lookup that had no index */
    uint32_t *by_name, *next_by_name; /* chains by a name's hash, of positions plus 1 */
};

/* The binary must have an ELF file, and outlive the table. */
void symbol_table_read(struct symbol_table *table, struct binary *binary);
/* From the running kernel. `module` is a name, NULL for the kernel proper, or "*" for all. */
MUST_USE struct error *symbol_table_read_kallsyms(struct symbol_table *table, const char *module);
void symbol_table_deinit(struct symbol_table *table);

static inline bool symbol_is_code(const struct symbol_entry *symbol)
{
    return symbol->kind == SYMBOL_CODE || symbol->kind == SYMBOL_IFUNC;
}

/* The function, or without `code` the variable, that holds an address; or NULL. */
const struct symbol_entry *symbol_table_at(struct symbol_table *table, uint64_t address, bool code);
/* A global definition is preferred. */
const struct symbol_entry *symbol_table_named(struct symbol_table *table, const char *name);
/* Whether no symbol at another address has its name. */
bool symbol_table_is_unique(struct symbol_table *table, const struct symbol_entry *symbol);
