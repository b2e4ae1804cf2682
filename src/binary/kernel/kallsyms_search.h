/* The kernel's symbols by name. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "binary/kernel/running_kernel.h"

struct kallsyms_match {
    uint64_t start, end; /* it ends where the next symbol starts */
    const char *module;  /* NULL in the kernel proper */
    const char *path;    /* of the module's file, or NULL */
    uint64_t file_start; /* in that file's symbol table; else the same as `start` */
};

typedef VEC(struct kallsyms_match) kallsyms_match_vec;

/* Zeroed, it may be deinitialised. */
struct kallsyms_search {
    char *text;
    VEC(struct kallsyms_entry) entries;
    bool is_running;
    struct arena arena;
};

/* A NULL `path` is the running kernel's. Fails if the addresses are hidden. */
MUST_USE struct error *kallsyms_search_init(struct kallsyms_search *search, const char *path);
void kallsyms_search_deinit(struct kallsyms_search *search);
/* Appends each symbol of that name. With `verbose`, it says where modules' files are sought. */
void kallsyms_search_find(struct kallsyms_search *search, const char *name, bool verbose,
                          kallsyms_match_vec *matches);
