/* Growable arrays of any type: `VEC(int) numbers = {0};`. A zeroed vector is empty.
 * The macros evaluate the vector more than once, and growth moves the items. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(int) int_vec;
typedef VEC(const char *) string_vec; /* the strings are borrowed */

/* Frees the items of a local vector on leaving the scope. */
#define AUTO_VEC AUTO_FREE

ALLOCATOR void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

#define VEC_RESERVE(vec, wanted)                                                                   \
    (UNLIKELY(!(vec)->items || (wanted) > (vec)->capacity)                                         \
         ? (void)((vec)->items =                                                                   \
                      vec_grow((vec)->items, &(vec)->capacity, wanted, VEC_ITEM_SIZE(vec)))        \
         : (void)0)

/* Appends a value, which may be a compound literal. */
#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                         \
        VEC_RESERVE(vec, (vec)->count + 1);                                                        \
        (vec)->items[(vec)->count++] = pushed_;                                                    \
    } while (0)

/* Appends `more` zeroed items and returns the first. */
#define VEC_EXTEND(vec, more)                                                                      \
    ({                                                                                             \
        size_t more_ = (more);                                                                     \
        VEC_RESERVE(vec, (vec)->count + more_);                                                    \
        __typeof__((vec)->items) first_ = (vec)->items + (vec)->count;                             \
        memset(first_, 0, more_ *VEC_ITEM_SIZE(vec));                                              \
        (vec)->count += more_;                                                                     \
        first_;                                                                                    \
    })
#define VEC_ADD(vec) VEC_EXTEND(vec, 1)

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])
#define VEC_DROP_FIRST(vec, dropped)                                                               \
    do {                                                                                           \
        size_t dropped_ = (dropped);                                                               \
        (vec)->count -= dropped_;                                                                  \
        if (dropped_)                                                                              \
            memmove((vec)->items, (vec)->items + dropped_, (vec)->count * VEC_ITEM_SIZE(vec));     \
    } while (0)
#define VEC_FREE(vec) (free((void *)(vec)->items), (void)memset(vec, 0, sizeof *(vec)))
/* Takes the items away, leaving the vector empty. */
#define STEAL_VEC(vec)                                                                             \
    ({                                                                                             \
        __typeof__(*(vec)) stolen_ = *(vec);                                                       \
        memset(vec, 0, sizeof *(vec));                                                             \
        stolen_;                                                                                   \
    })
#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)

/* `item` points at each item in turn. */
#define VEC_FOREACH(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)
