/* Allocation that ends the program when memory runs out, and cleanup by scope. */
#pragma once

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20
};

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_UP(value, alignment) (((value) + (alignment)-1) / (alignment) * (alignment))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* gcc deletes the calls of a function that does nothing but __builtin_prefetch(). */
static inline void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}

#define ALLOCATOR MUST_USE __attribute__((returns_nonnull))
ALLOCATOR void *xmalloc(size_t size);
ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xreallocarray(void *memory, size_t count, size_t size);
ALLOCATOR void *xmemdup(const void *memory, size_t size);
ALLOCATOR char *xstrdup(const char *text);
ALLOCATOR char *xstrndup(const char *text, size_t limit);
ALLOCATOR PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
ALLOCATOR __attribute__((format(printf, 1, 0))) char *xvasprintf(const char *format,
                                                                 va_list arguments);

/* Zeroed objects. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)xcalloc(count, sizeof(type)))

/* `AUTO(thing_deinit) struct thing thing = {0};` calls thing_deinit(&thing) on leaving the scope.
 * For pointers, DEFINE_AUTO(struct thing, thing_destroy) makes
 * `AUTO_PTR(thing_destroy) struct thing *thing = NULL;` work. */
#define AUTO(deinit) __attribute__((cleanup(deinit), unused))
#define AUTO_PTR(destroy) AUTO(destroy##_at)
#define DEFINE_AUTO(type, destroy)                                                                 \
    static inline void destroy##_at(__typeof__(type) **pointer)                                    \
    {                                                                                              \
        if (*pointer)                                                                              \
            (void)destroy(*pointer);                                                               \
    }

static inline void free_at(void *pointer)
{
    free(*(void **)pointer);
}
#define AUTO_FREE AUTO(free_at)

DEFINE_AUTO(struct error, error_free)

/* Takes a pointer away from its scope guard. */
#define STEAL(pointer)                                                                             \
    ({                                                                                             \
        __typeof__(pointer) stolen_ = (pointer);                                                   \
        (pointer) = NULL;                                                                          \
        stolen_;                                                                                   \
    })
