/* The system calls of this architecture. Numbers come from the headers that we are built with, and
 * arguments from the running kernel's tracefs. */
#pragma once

#include "base/text.h"
#include "query/hit.h"

enum {
    SYSCALL_LIMIT = 1024,
    SYSCALL_MOST_ARGUMENTS = 6
};

struct syscall_set {
    bool has[SYSCALL_LIMIT];
};

/* Sets the calls that match a name or a glob to `wanted`. False if none matches. */
bool syscall_set_match(struct syscall_set *set, const char *glob, bool wanted);
/* Appends a kernel filter on "id" that passes the set; nothing if that holds every call. */
void syscall_set_filter(const struct syscall_set *set, struct out *filter);
void syscalls_offer(struct nearest_name *nearest);

/* NULL if we know no call by that number. */
const char *syscall_name(long number);
/* Gives a zeroed type the call's arguments, "ret" and "errno". Strings are VALUE_TEXT. Without a
 * description in tracefs, which may be NULL, the arguments are six numbers. */
void syscall_describe(struct hit_type *type, const char *name, const char *tracefs,
                      struct arena *arena);

/* How an argument reads best; NULL if nothing is known of it. */
const struct number_style *syscall_argument_style(const char *call, const char *argument);
/* "ENOENT", also for the codes that only tracers see. NULL for a result that is no error. */
const char *syscall_error_name(int64_t result);
