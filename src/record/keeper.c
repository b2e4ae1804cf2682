#include "record/keeper.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "binary/cache.h"
#include "binary/kernel.h"
#include "binary/names_section.h"
#include "profile/mapping_kind.h"
#include "record/kept_file.h"
#include "record/kept_jit.h"
#include "record/sampled.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define TICK_NS (100 * NS_PER_MS)

enum {
    MOST_ATTEMPTS = 4, /* to open one file, each through another mapping of it */
    MOST_HELD = 256,   /* descriptors of waiting copies, and processes with JIT code */
};

struct copy {
    struct binary_key key; /* owns its path */
    int fd;                /* -1 if too many were held: it is opened when its turn comes */
    off_t size;
};

struct keeper {
    bool copies;
    pthread_t copier, kernel_copier;
    bool copier_runs, kernel_copier_runs;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    bool stopping, copying, has_copied, has_warned;
    struct map attempts; /* by a hash of the file's identity */
    VEC(struct copy) queue;
    VEC(struct kept_jit) jits;
    struct names_section kept; /* the cache entries that build-ids do not lead to */

    struct sampled sampled; /* of the last recording written */
};

/* The recording is still good, and says so once. */
static void note_outcome(struct keeper *keeper, struct error *outcome)
{
    AUTO_PTR(error_free) struct error *error = outcome;
    LOCK_SCOPE(&keeper->lock);
    if (error && !keeper->has_warned)
        notice("warning: no copy is kept of some binaries: %s", error->message);
    keeper->has_warned |= error != NULL;
    keeper->has_copied = true;
}

static void note_kept(struct keeper *keeper, const struct binary_key *key,
                      const struct build_id *id)
{
    LOCK_SCOPE(&keeper->lock);
    names_section_add(&keeper->kept, key)->kept = *id;
}

static void make_copy(struct keeper *keeper, struct copy *copy)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    if (copy->fd < 0)
        file = live_open_binary(&copy->key, &copy->fd);
    else
        error_free(elf_file_from_fd(copy->fd, copy->key.path, &file));
    if (!file)
        return;
    struct build_id id = elf_file_identity(file);
    if (!copy->key.build_id.size)
        note_kept(keeper, &copy->key, &id);
    if (keeper->copies && !kept_file_is_current(&id, file, copy->fd))
        note_outcome(keeper, kept_file_store(&copy->key, &id, file, copy->fd));
}

static void store_jit(struct keeper *keeper, const struct kept_jit *jit)
{
    struct build_id id = {0};
    if (keeper->copies && (jit->map_fd >= 0 || jit->dump_fd >= 0))
        note_outcome(keeper, kept_jit_store(jit, &id));
    /* An entry without an id says that a map file older than the recording is not this process's.
     */
    if (id.size || (jit->seen_alive && jit->map_fd < 0 && jit->dump_fd < 0))
        note_kept(keeper, &(struct binary_key){BINARY_JIT, "", .pid = jit->process.pid}, &id);
}

/* Takes out a process that has ended or, with `all`, the next one. */
static bool take_jit(struct keeper *keeper, bool all, struct kept_jit *taken)
{
    VEC_FOREACH (jit, &keeper->jits) {
        bool ended = all || (kill(jit->process.pid, 0) != 0 && errno == ESRCH);
        if (ended || jit->map_fd < 0)
            kept_jit_open_map(jit);
        if (ended) {
            *taken = *jit;
            *jit = keeper->jits.items[--keeper->jits.count];
            return true;
        }
    }
    return false;
}

/* Small files go first: they are the ones that get rebuilt. */
static bool take_copy(struct keeper *keeper, struct copy *taken)
{
    if (!keeper->queue.count)
        return false;
    struct copy *smallest = keeper->queue.items;
    VEC_FOREACH (copy, &keeper->queue)
        smallest = copy->size < smallest->size ? copy : smallest;
    *taken = *smallest;
    *smallest = keeper->queue.items[--keeper->queue.count];
    return true;
}

/* Does one waiting job, without the lock that it is called with. */
static bool work(struct keeper *keeper)
{
    struct copy copy;
    struct kept_jit jit;
    bool is_copy = take_copy(keeper, &copy);
    if (!is_copy && !take_jit(keeper, false, &jit))
        return false;
    pthread_mutex_unlock(&keeper->lock);
    if (is_copy) {
        make_copy(keeper, &copy);
        close_at(&copy.fd);
        free((char *)copy.key.path);
    } else {
        store_jit(keeper, &jit);
        kept_jit_deinit(&jit);
    }
    pthread_mutex_lock(&keeper->lock);
    return true;
}

static void *run_copier(void *argument)
{
    struct keeper *keeper = argument;
    LOCK_SCOPE(&keeper->lock);
    for (;;) {
        keeper->copying = true;
        while (work(keeper))
            ;
        keeper->copying = false;
        pthread_cond_broadcast(&keeper->changed);
        if (keeper->stopping)
            return NULL;
        uint64_t then = clock_ns(CLOCK_REALTIME) + TICK_NS;
        pthread_cond_timedwait(
            &keeper->changed, &keeper->lock,
            &(struct timespec){(time_t)(then / NS_PER_S), (long)(then % NS_PER_S)});
    }
}

/* One copy serves every boot of a kernel, since KASLR moves all of it together. */
static void *copy_kallsyms(void *argument)
{
    struct build_id id = kernel_build_id();
    if (!id.size || cache_holds(&id, CACHE_KALLSYMS, 0) || !kernel_symbol_address("_stext"))
        return NULL;
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct error *error = file_read("/proc/kallsyms", &text, &size);
    note_outcome(argument,
                 error ? error : cache_write(&id, "[kernel.kallsyms]", CACHE_KALLSYMS, text, size));
    return NULL;
}

static bool start(pthread_t *thread, void *(*run)(void *), struct keeper *keeper)
{
    AUTO_PTR(error_free) struct error *error = thread_start(thread, run, keeper);
    return !error;
}

struct keeper *keeper_create(bool copies, bool kernel)
{
    struct keeper *keeper = NEW(struct keeper);
    keeper->copies = copies && cache_size_cap();
    keeper->copier_runs = start(&keeper->copier, run_copier, keeper);
    keeper->kernel_copier_runs =
        keeper->copies && kernel && start(&keeper->kernel_copier, copy_kallsyms, keeper);
    return keeper;
}

static struct kept_jit *find_jit(struct keeper *keeper, int pid, bool add)
{
    VEC_FOREACH (jit, &keeper->jits)
        if (jit->process.pid == pid)
            return jit;
    if (!add || keeper->jits.count >= MOST_HELD)
        return NULL;
    kept_jit_init(VEC_ADD(&keeper->jits), pid);
    return &VEC_LAST(&keeper->jits);
}

static void observe_jit(struct keeper *keeper, int pid, bool add, const char *dump_path)
{
    LOCK_SCOPE(&keeper->lock);
    struct kept_jit *jit = find_jit(keeper, pid, add);
    if (jit && dump_path)
        kept_jit_open_dump(jit, dump_path);
    if (jit && jit->map_fd < 0)
        kept_jit_open_map(jit);
}

static void keep_vdso(struct keeper *keeper, const struct binary_key *key)
{
    AUTO_PTR(elf_file_close) struct elf_file *vdso = live_open_vdso();
    if (!vdso)
        return;
    struct build_id id = elf_file_identity(vdso);
    note_kept(keeper, key, &id);
    if (keeper->copies && !cache_holds(&id, CACHE_ELF, 0))
        note_outcome(keeper, cache_write(&id, key->path, CACHE_ELF, vdso->data, vdso->size));
}

/* Counts an attempt, or with `done` rules out more. */
static bool may_attempt(struct keeper *keeper, const struct binary_key *key, bool done)
{
    uint64_t identity = hash_bytes(key->build_id.bytes, key->build_id.size) ^
                        hash_bytes(key->path, strlen(key->path)) ^ key->inode;
    LOCK_SCOPE(&keeper->lock);
    uint64_t *attempts = map_at(&keeper->attempts, identity);
    *attempts += done ? MOST_ATTEMPTS : 1;
    return *attempts <= MOST_ATTEMPTS;
}

static bool keep_file(struct keeper *keeper, const struct binary_key *key)
{
    struct stat status;
    size_t size = stat(key->path, &status) == 0 ? (size_t)status.st_size : 0;
    if (key->build_id.size && (!keeper->copies || cache_holds(&key->build_id, CACHE_ELF, size)))
        return true;
    struct copy copy = {*key};
    AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(key, &copy.fd);
    if (!file)
        return false;
    copy.key.path = xstrdup(key->path);
    copy.size = file->status.st_size;
    LOCK_SCOPE(&keeper->lock);
    if (keeper->queue.count >= MOST_HELD)
        close_at(&copy.fd);
    VEC_PUSH(&keeper->queue, copy);
    pthread_cond_broadcast(&keeper->changed);
    return true;
}

void keeper_observe(struct keeper *keeper, const struct sideband *record)
{
    if (record->type == PERF_RECORD_EXIT && record->pid == record->tid)
        observe_jit(keeper, record->pid, false, NULL);
    if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
        !(record->mmap.prot & PROT_EXEC))
        return;
    struct binary_key key = mapping_key(record, NULL);
    key.pid = record->pid;
    if (key.kind == BINARY_JIT || mapping_is_jitdump(&key)) {
        observe_jit(keeper, key.pid, true, key.kind == BINARY_JIT ? NULL : key.path);
    } else if (key.kind == BINARY_VDSO && !names_number_of(&key) &&
               may_attempt(keeper, &key, true)) {
        keep_vdso(keeper, &key);
    } else if (key.kind == BINARY_FILE && may_attempt(keeper, &key, false)) {
        if (keep_file(keeper, &key))
            may_attempt(keeper, &key, true);
    }
}

/* Finishes the copies, and stores the JIT files of the processes that still run. */
static void settle(struct keeper *keeper)
{
    if (keeper->kernel_copier_runs)
        pthread_join(keeper->kernel_copier, NULL);
    keeper->kernel_copier_runs = false;
    LOCK_SCOPE(&keeper->lock);
    while (work(keeper))
        ;
    while (keeper->copying)
        pthread_cond_wait(&keeper->changed, &keeper->lock);
}

static void store_running_jits(struct keeper *keeper)
{
    AUTO_VEC VEC(struct kept_jit) running = {0};
    pthread_mutex_lock(&keeper->lock);
    for (struct kept_jit jit; take_jit(keeper, true, &jit);)
        VEC_PUSH(&running, jit);
    pthread_mutex_unlock(&keeper->lock);
    VEC_FOREACH (jit, &running) {
        store_jit(keeper, jit);
        LOCK_SCOPE(&keeper->lock);
        VEC_PUSH(&keeper->jits, *jit);
    }
}

struct error *keeper_write_names(struct keeper *keeper, const char *path, struct out *section)
{
    settle(keeper);
    store_running_jits(keeper);
    AUTO(out_deinit) struct out kept = {0};
    pthread_mutex_lock(&keeper->lock);
    names_section_write(&keeper->kept, &kept);
    pthread_mutex_unlock(&keeper->lock);

    AUTO(names_section_deinit) struct names_section names = {0};
    sampled_deinit(&keeper->sampled);
    TRY(names_section_read(&names, kept.data, kept.length));
    TRY(sampled_read(&keeper->sampled, path, &(struct catalog_options){0}, kept.data, kept.length));
    VEC_FOREACH (binary, &keeper->sampled.binaries)
        binary_record_names(*binary, &names);
    names_section_write(&names, section);
    return NULL;
}

void keeper_add_unnamed(const struct keeper *keeper, struct health *health)
{
    VEC_FOREACH (binary, &keeper->sampled.binaries) {
        uint64_t samples = keeper->sampled.unnamed.items[binary_id(*binary)];
        if (!samples)
            continue;
        struct unnamed_module module = {binary_name(*binary), binary_naming_gap(*binary), samples};
        VEC_PUSH(&health->unnamed, module);
        if (samples > health->unnamed.items->samples) { /* the worst goes first */
            VEC_LAST(&health->unnamed) = *health->unnamed.items;
            *health->unnamed.items = module;
        }
    }
}

void keeper_destroy(struct keeper *keeper)
{
    if (!keeper)
        return;
    settle(keeper);
    pthread_mutex_lock(&keeper->lock);
    keeper->stopping = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    if (keeper->copier_runs)
        pthread_join(keeper->copier, NULL);
    if (keeper->has_copied)
        cache_evict();
    VEC_FOREACH (jit, &keeper->jits)
        kept_jit_deinit(jit);
    VEC_FREE(&keeper->jits);
    VEC_FREE(&keeper->queue);
    map_deinit(&keeper->attempts);
    sampled_deinit(&keeper->sampled);
    names_section_deinit(&keeper->kept);
    free(keeper);
}
