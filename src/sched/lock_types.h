/* The kinds of locks. The flags of lock:contention_begin tell the kernel's apart. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum lock_type {
    LOCK_TYPE_UNKNOWN,
    LOCK_TYPE_SEMAPHORE,
    LOCK_TYPE_SPINLOCK,
    LOCK_TYPE_RWLOCK_READ,
    LOCK_TYPE_RWLOCK_WRITE,
    LOCK_TYPE_RWSEM_READ,
    LOCK_TYPE_RWSEM_WRITE,
    LOCK_TYPE_RT_MUTEX,
    LOCK_TYPE_RT_RWLOCK_READ,
    LOCK_TYPE_RT_RWLOCK_WRITE,
    LOCK_TYPE_PERCPU_READ,
    LOCK_TYPE_PERCPU_WRITE,
    LOCK_TYPE_MUTEX,
    LOCK_TYPE_FUTEX, /* a program's own */
    LOCK_TYPE_COUNT,
};

enum lock_type lock_type_of(uint64_t flags);
/* As in perf: "rwsem:R". What comes before the colon is the lock's, and the rest the waiter's. */
const char *lock_type_name(enum lock_type type);
/* Whether a waiter may sleep, so that it is woken by whoever releases the lock. */
bool lock_type_sleeps(enum lock_type type);

/* For an option whose field is a uint32_t with a bit for each type: "spinlock,rwsem,rwlock:W". */
MUST_USE struct error *lock_types_parse(void *types, const char *text);

/* Whether a function of the kernel is part of taking or releasing a lock, and not its user. */
bool is_locking_function(const char *name);
/* The name of the only lock of this type that such a user takes, as "mmap_lock"; or NULL. */
const char *lock_taken_by(const char *function, enum lock_type type);
