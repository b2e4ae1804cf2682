#include "sched/lock_types.h"

#include "base/text.h"

#include <fnmatch.h>
#include <strings.h>

/* The kernel's LCB_F_ flags. */
enum {
    SPINS = 1 << 0,
    READS = 1 << 1,
    WRITES = 1 << 2,
    REAL_TIME = 1 << 3,
    PER_CPU = 1 << 4,
    MUTEX = 1 << 5,
};

static const struct {
    const char *name, *alias;
    uint64_t flags;
} types[LOCK_TYPE_COUNT] = {
    [LOCK_TYPE_UNKNOWN] = {.name = "unknown", .flags = UINT64_MAX},
    [LOCK_TYPE_SEMAPHORE] = {.name = "semaphore"},
    [LOCK_TYPE_SPINLOCK] = {.name = "spinlock", .flags = SPINS},
    [LOCK_TYPE_RWLOCK_READ] = {.name = "rwlock:R", .flags = SPINS | READS},
    [LOCK_TYPE_RWLOCK_WRITE] = {.name = "rwlock:W", .flags = SPINS | WRITES},
    [LOCK_TYPE_RWSEM_READ] = {.name = "rwsem:R", .flags = READS},
    [LOCK_TYPE_RWSEM_WRITE] = {.name = "rwsem:W", .flags = WRITES},
    [LOCK_TYPE_RT_MUTEX] = {.name = "rt-mutex", .alias = "rtmutex", .flags = REAL_TIME},
    [LOCK_TYPE_RT_RWLOCK_READ] = {.name = "rwlock-rt:R", .flags = REAL_TIME | READS},
    [LOCK_TYPE_RT_RWLOCK_WRITE] = {.name = "rwlock-rt:W", .flags = REAL_TIME | WRITES},
    [LOCK_TYPE_PERCPU_READ] = {.name = "pcpu-sem:R",
                               .alias = "percpu-rwmem",
                               .flags = PER_CPU | READS},
    [LOCK_TYPE_PERCPU_WRITE] = {.name = "pcpu-sem:W",
                                .alias = "percpu-rwmem",
                                .flags = PER_CPU | WRITES},
    [LOCK_TYPE_MUTEX] = {.name = "mutex", .flags = MUTEX},
    [LOCK_TYPE_FUTEX] = {.name = "futex", .flags = UINT64_MAX},
};

enum lock_type lock_type_of(uint64_t flags)
{
    /* A mutex's waiter spins for as long as the owner runs. */
    if (flags & MUTEX)
        return LOCK_TYPE_MUTEX;
    for (enum lock_type type = 0; type < LOCK_TYPE_COUNT; type++)
        if (types[type].flags == flags)
            return type;
    return LOCK_TYPE_UNKNOWN;
}

const char *lock_type_name(enum lock_type type)
{
    return types[type].name;
}

bool lock_type_sleeps(enum lock_type type)
{
    return !(types[type].flags & SPINS);
}

static bool is_called(enum lock_type type, const char *word)
{
    const char *name = types[type].name;
    size_t size = strlen(word);
    return (!strncasecmp(name, word, size) && (!name[size] || name[size] == ':')) ||
           (types[type].alias && !strcasecmp(types[type].alias, word));
}

struct error *lock_types_parse(void *field, const char *text)
{
    uint32_t *chosen = field;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(text, ", ", &arena, &words);
    VEC_FOREACH (word, &words) {
        uint32_t named = 0;
        const char *known = "";
        for (enum lock_type type = LOCK_TYPE_UNKNOWN + 1; type < LOCK_TYPE_COUNT; type++) {
            named |= (uint32_t)is_called(type, *word) << type;
            known = arena_printf(&arena, "%s %s", known, types[type].name);
        }
        if (!named)
            return error_usage("'%s' is not one of the types%s", *word, known);
        *chosen |= named;
    }
    return *chosen ? NULL : error_usage("expected types of locks, such as mutex,rwsem");
}

static bool is_function(const char *name, const char *pattern)
{
    /* Compilers make copies such as __mutex_lock.constprop.0. */
    const char *start = name + strspn(name, "_");
    AUTO_FREE char *stem = xstrndup(start, strcspn(start, "."));
    return fnmatch(pattern, stem, 0) == 0;
}

bool is_locking_function(const char *name)
{
    static const char *const patterns[] = {
        /* the tracepoint, and the labels that begin the sections of this code */
        "perf_trace_*", "traceiter_*", "trace_contention_*", "lock_text_start", "sched_text_start",
        /* taking */
        "*queued_*_lock_slowpath*", "raw_spin_lock*", "raw_read_lock*", "raw_write_lock*",
        "do_raw_*", "mutex_lock*", "ww_mutex_*", "rwsem_*", "down", "down_*", "percpu_down_*",
        "percpu_rwsem_*", "rt_mutex_*", "rt_spin_*", "rt_read_*", "rt_write_*", "rtlock_*",
        "rwbase_*",
        /* releasing, and waking the waiter */
        "mutex_unlock*", "up", "up_*", "downgrade_write", "percpu_up_*", "try_to_wake_up",
        "wake_up_q", "wake_up_process", "wake_up_state", "wake_up", "wake_up_common*",
        "rcuwait_wake_up"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (is_function(name, patterns[i]))
            return true;
    return false;
}

const char *lock_taken_by(const char *function, enum lock_type type)
{
    static const struct {
        const char *function, *type, *lock;
    } users[] = {
        {.function = "raw_spin_rq_lock*", .type = "spinlock", .lock = "rq_lock"},
        {.function = "lock_task_sighand", .type = "spinlock", .lock = "siglock"},
        {.function = "vm_mmap_pgoff", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "vm_munmap", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "mm_populate", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "do_mprotect_pkey", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "do_user_addr_fault", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "do_page_fault", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "lock_mm_and_find_vma", .type = "rwsem", .lock = "mmap_lock"},
        {.function = "mmap_*_lock*", .type = "rwsem", .lock = "mmap_lock"},
    };
    for (size_t i = 0; i < COUNT_OF(users); i++)
        if (is_called(type, users[i].type) && is_function(function, users[i].function))
            return users[i].lock;
    return NULL;
}
