#include "base/input/mapping.h"

#include "base/file.h"
#include "base/map.h"
#include "base/once.h"
#include "base/parallel.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHANGED " was cut or overwritten while it was being read"
#define REMEDY "any results are unreliable: run the command again"

enum {
    TAIL_SIZE = 256
};

/* Signal handlers read these without the lock, so none is ever freed or taken off the list. */
struct watched_file {
    struct watched_file *next, *next_unused;
    const uint8_t *_Atomic data; /* NULL while it is unused */
    _Atomic size_t size;
    char *path;
    int fd; /* a recording's; else -1 */
    struct stat status;
    bool unfinished, told;
    atomic_bool blank;
    uint64_t tail_hash;
};

static const int faults[] = {SIGBUS, SIGSEGV, SIGABRT};

static struct {
    pthread_mutex_t lock;
    struct once installed;
    struct sigaction earlier[COUNT_OF(faults)];
    struct watched_file *_Atomic all, *unused;
    struct map by_data;
    char *closed_after_change; /* the first such path */
    atomic_bool tolerant, dying;
    void (*_Atomic tidy)(void);
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_tolerated(const struct watched_file *file)
{
    return watch.tolerant && file->fd < 0;
}

static bool make_blank(struct watched_file *file)
{
    file->blank = true;
    return mmap((void *)file->data, file->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                -1, 0) != MAP_FAILED;
}

static uint64_t hash_tail(const struct watched_file *file)
{
    size_t size = MIN(file->size, (size_t)TAIL_SIZE);
    return hash_bytes(file->data + file->size - size, size);
}

/* The last bytes tell growth from a longer file in its place, and serve if the path is gone. */
static bool has_changed(const struct watched_file *file)
{
    struct stat now;
    const struct stat *then = &file->status;
    if ((file->fd < 0 ? stat(file->path, &now) : fstat(file->fd, &now)) == 0 &&
        same_inode(&now, then)) {
        bool written = now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
                       now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
        if (now.st_size < then->st_size ||
            (now.st_size == then->st_size && written && !file->unfinished))
            return true;
    }
    return (!(file->unfinished && file->size < (size_t)getpagesize()) &&
            hash_tail(file) != file->tail_hash) ||
           file->blank;
}

static void say(const char *text)
{
    (void)!write(STDERR_FILENO, text, strlen(text));
}

static void tidy_up(void)
{
    void (*tidy)(void) = watch.tidy;
    if (tidy)
        tidy();
}

static _Noreturn void die_of_change(const char *path)
{
    while (atomic_exchange(&watch.dying, true))
        pause(); /* another thread is saying it */
    tidy_up();
    say("sonde: ");
    for (; *path; path++)
        say((char[]){(unsigned char)*path < ' ' || *path == '\x7f' ? '?' : *path, 0});
    say(CHANGED "\n" REMEDY "\n");
    _exit(1);
}

static void on_missing_page(const uint8_t *address)
{
    for (struct watched_file *file = watch.all; file; file = file->next) {
        const uint8_t *data = file->data;
        if (!data || (uintptr_t)address - (uintptr_t)data >= file->size)
            continue;
        if (!is_tolerated(file) || !make_blank(file))
            die_of_change(file->path);
        return;
    }
    die_of_change("a file"); /* that a library has mapped */
}

/* Bytes that change after they were checked can lead anywhere, and that is then no bug of ours. */
static void die_if_changed(void)
{
    for (struct watched_file *file = watch.all; file; file = file->next)
        if (file->data && has_changed(file))
            die_of_change(file->path);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    int code = errno;
    if (number == SIGBUS && info->si_code == BUS_ADRERR) {
        on_missing_page(info->si_addr);
        errno = code;
        return;
    }
    die_if_changed();
    tidy_up();
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &watch.earlier[i], NULL);
    if (info->si_code <= 0) /* it was sent; a real fault comes again by itself */
        (void)raise(number);
}

const void *mapping_open(int fd, const char *path, const struct stat *status)
{
    ONCE (&watch.installed) {
        struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
        for (size_t i = 0; i < COUNT_OF(faults); i++)
            sigaction(faults[i], &action, &watch.earlier[i]);
        bugs_may_be_excused(die_if_changed);
    }
    void *data = mmap(NULL, (size_t)status->st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    LOCK_SCOPE(&watch.lock);
    struct watched_file *file = watch.unused;
    if (file) {
        watch.unused = file->next_unused;
    } else {
        file = NEW(struct watched_file);
        file->next = watch.all;
        watch.all = file;
    }
    free(file->path);
    file->path = xstrdup(path);
    file->size = (size_t)status->st_size;
    file->fd = -1;
    file->status = *status;
    file->blank = file->unfinished = file->told = false;
    file->data = data;
    file->tail_hash = hash_tail(file);
    map_set_pointer(&watch.by_data, (uintptr_t)data, file);
    return data;
}

/* Returns whether it has changed, and that is not tolerated. */
static bool examine(struct watched_file *file)
{
    if (file->told || !has_changed(file))
        return false;
    if (!is_tolerated(file))
        return true;
    make_blank(file);
    file->told = true;
    notice("%s" CHANGED ", so its names and stacks may be missing or wrong", file->path);
    return false;
}

void mapping_close(const void *data)
{
    LOCK_SCOPE(&watch.lock);
    struct watched_file *file = map_get_pointer(&watch.by_data, (uintptr_t)data);
    if (examine(file) && !watch.closed_after_change)
        watch.closed_after_change = xstrdup(file->path);
    map_remove(&watch.by_data, (uintptr_t)data);
    file->data = NULL;
    munmap((void *)data, file->size);
    file->next_unused = watch.unused;
    watch.unused = file;
}

void mapping_watch_recording(const void *data, int fd, bool unfinished)
{
    LOCK_SCOPE(&watch.lock);
    struct watched_file *file = map_get_pointer(&watch.by_data, (uintptr_t)data);
    file->fd = fd;
    file->unfinished = unfinished;
}

static struct error *change_error(const char *path)
{
    return error_new("%s" CHANGED "\n" REMEDY, path);
}

struct error *mapping_check(const void *data)
{
    LOCK_SCOPE(&watch.lock);
    struct watched_file *file = map_get_pointer(&watch.by_data, (uintptr_t)data);
    return examine(file) ? change_error(file->path) : NULL;
}

void mappings_tolerate_changes(void)
{
    watch.tolerant = true;
}

struct error *mappings_check(void)
{
    LOCK_SCOPE(&watch.lock);
    for (struct watched_file *file = watch.all; file; file = file->next)
        if (file->data && examine(file))
            return change_error(file->path);
    return watch.closed_after_change ? change_error(watch.closed_after_change) : NULL;
}

void mappings_before_dying(void (*tidy)(void))
{
    watch.tidy = tidy;
}
