/* The running kernel, and the text of kallsyms. For its files on disk, see search.h. */
#pragma once

#include "binary/elf/build_id.h"

/* Unknown if sysfs does not tell. */
struct build_id kernel_build_id(void);
struct build_id kernel_module_build_id(const char *module);

/* "nf_nat" for "/lib/modules/X/nf-nat.ko.xz" or "[nf_nat]". The caller frees it. */
ALLOCATOR char *kernel_module_name(const char *path);

struct kallsyms_entry {
    uint64_t address; /* 0 when kptr_restrict hides it */
    char type;        /* as in nm(1) */
    const char *name;
    const char *module; /* without its brackets; NULL in the kernel proper */
};

static inline bool kallsyms_type_is_code(char type)
{
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/* Parses the line at `*text`, cuts its names out in place and steps to the next. Lines of another
 * shape are skipped. False at the terminating zero byte. */
MUST_USE bool kallsyms_next(char **text, struct kallsyms_entry *entry);

/* The address of a symbol of the running kernel, or 0. It reads only as far as the symbol, so
 * "_text" and "_stext" are cheap. */
uint64_t kernel_symbol_address(const char *name);
