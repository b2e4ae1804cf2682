/* The system calls of this architecture. Numbers come from the headers that we are built with, and
 * arguments from the recording or from the running kernel's tracefs. */
#pragma once

#include "base/text.h"
#include "capture/bpf/syscall_strings_abi.h"
#include "query/hit.h"

enum {
    SYSCALL_LIMIT = 1024,
    SYSCALL_MOST_ARGUMENTS = 6
};

struct syscall_set {
    bool has[SYSCALL_LIMIT];
};

/* NULL if no call has the number. */
const char *syscall_name(long number);
/* Sets the calls that match a name or a glob to `wanted`. False if none matches. */
bool syscall_set_match(struct syscall_set *set, const char *glob, bool wanted);
/* Appends a kernel filter on "id" that passes the set; nothing if that holds every call. */
void syscall_set_filter(const struct syscall_set *set, struct out *filter);
void syscalls_suggest(struct nearest_name *nearest);

struct syscall_type {
    struct hit_type hit;      /* its fields are the call's arguments, "ret" and "errno" */
    const char *declarations; /* "int dfd;const char * filename;", or NULL if not known */
    int64_t number;
    struct copy_kinds copies;
    /* With `hit.has_path`: the argument that gives it, and whether that is the folder in which the
     * next one is sought. */
    uint8_t path_argument;
    bool has_folder;
    bool is_exec, never_returns, makes_task;
};

/* For a type whose shape is HIT_SYSCALL. */
static inline const struct syscall_type *syscall_type_of(const struct hit_type *type)
{
    return (const struct syscall_type *)type;
}

/* Describes calls as they are asked for. Zero it, then set the first two. */
struct syscall_table {
    const struct predicate *filter; /* of every type */
    const char *recorded; /* lines of "NAME:DECLARATIONS", each after a newline; NULL for tracefs */
    char *tracefs;
    struct map types;
    struct arena arena;
};

void syscall_table_deinit(struct syscall_table *table);
/* `foreign` is for a call of a 32-bit program, whose number means something else. The arguments of
 * a call that nothing describes are six numbers. */
const struct syscall_type *syscall_table_find(struct syscall_table *table, int64_t number,
                                              bool foreign);
/* Appends the types of the calls in the set that have a name. */
void syscall_table_list(struct syscall_table *table, const struct syscall_set *set,
                        hit_type_vec *types);

/* How an argument reads best; NULL if nothing is known of it. */
const struct number_style *syscall_argument_style(const char *call, const char *argument);
/* "ENOENT", also for the codes that only tracers see. NULL for a result that is no error. */
const char *syscall_error_name(int64_t result);
