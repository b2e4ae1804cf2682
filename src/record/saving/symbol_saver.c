#include "record/saving/symbol_saver.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "binary/cache/cache.h"
#include "binary/cache/names_section.h"
#include "binary/kernel/running_kernel.h"
#include "binary/live_process.h"
#include "profile/sampled_binaries.h"
#include "profile/system/mapping_kind.h"
#include "profile/verdict/runtime_survey.h"
#include "record/saving/cached_binary.h"
#include "record/saving/jit_watcher.h"
#include "record/saving/seen_files.h"

#include <sys/mman.h>
#include <unistd.h>

#define DISORDER_NS (200 * NS_PER_MS) /* more than records come out of order */

enum {
    MOST_ATTEMPTS = 4, /* to open one file, each through another mapping of it */
    MOST_HELD = 256,   /* descriptors of waiting copies */
    /* The cache is trimmed once it has gained this part of its cap, or so many entries. */
    TRIM_SHARE = 16,
    TRIM_ENTRIES = 256,
};

struct pending_copy {
    struct binary_key key; /* owns its path */
    int fd;                /* -1 if too many were held: it is opened when its turn comes */
    off_t size;
    uint64_t serial;
};

struct symbol_saver {
    bool copies;
    struct jit_watcher *jits;
    pthread_t copier, kernel_copier;
    bool copier_runs, kernel_copier_runs;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    bool stopping, has_warned;
    struct seen_files files;
    VEC(struct pending_copy) queue;
    uint64_t last_serial, copier_serial; /* the second is 0 while the copier has no copy in hand */
    uint64_t added_bytes, added_entries; /* since the cache was trimmed */

    struct sampled_binaries sampled; /* of the last recording written */
};

static bool trim_is_due(const struct symbol_saver *saver)
{
    return saver->added_entries >= TRIM_ENTRIES ||
           saver->added_bytes > cache_size_cap() / TRIM_SHARE;
}

/* The recording is still good, and says so once. */
static void note_outcome(void *context, struct error *outcome, uint64_t size)
{
    struct symbol_saver *saver = context;
    AUTO_PTR(error_free) struct error *error = outcome;
    LOCK_SCOPE(&saver->lock);
    if (error && !saver->has_warned)
        notice("warning: no copy is kept of some binaries: %s", error->message);
    saver->has_warned |= error != NULL;
    saver->added_bytes += size;
    saver->added_entries++;
    if (trim_is_due(saver))
        pthread_cond_broadcast(&saver->changed);
}

static void note_kept(struct symbol_saver *saver, const struct binary_key *key,
                      const struct build_id *id)
{
    LOCK_SCOPE(&saver->lock);
    struct seen_file *file = seen_files_find(&saver->files, key);
    if (file)
        file->kept = *id;
}

static void make_copy(struct symbol_saver *saver, struct pending_copy *copy)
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
        note_kept(saver, &copy->key, &id);
    if (saver->copies && !cached_binary_is_current(&id, file, copy->fd))
        note_outcome(saver, cached_binary_store(&copy->key, &id, file, copy->fd), file->size);
}

/* Small files go first: they are the ones that get rebuilt. */
static bool take_copy(struct symbol_saver *saver, uint64_t last_serial, struct pending_copy *taken)
{
    struct pending_copy *smallest = NULL;
    VEC_FOREACH (copy, &saver->queue)
        if (copy->serial <= last_serial && (!smallest || copy->size < smallest->size))
            smallest = copy;
    if (!smallest)
        return false;
    *taken = *smallest;
    *smallest = saver->queue.items[--saver->queue.count];
    return true;
}

/* These two let go of the lock that they are called with. */
static void work(struct symbol_saver *saver, struct pending_copy *copy)
{
    pthread_mutex_unlock(&saver->lock);
    make_copy(saver, copy);
    close_at(&copy->fd);
    free((char *)copy->key.path);
    pthread_mutex_lock(&saver->lock);
}

static void trim_cache(struct symbol_saver *saver)
{
    AUTO_VEC VEC(struct build_id) in_use = {0};
    MAP_FOREACH (slot, &saver->files.by_identity) {
        const struct seen_file *file = map_slot_pointer(slot);
        if (file->is_mapped)
            VEC_PUSH(&in_use, file->kept.size ? file->kept : file->key.build_id);
    }
    saver->added_bytes = saver->added_entries = 0;
    pthread_mutex_unlock(&saver->lock);
    VEC_FOREACH (id, &in_use)
        cache_touch(id);
    cache_evict();
    pthread_mutex_lock(&saver->lock);
}

static void *run_copier(void *argument)
{
    struct symbol_saver *saver = argument;
    LOCK_SCOPE(&saver->lock);
    while (!saver->stopping) {
        struct pending_copy copy;
        if (trim_is_due(saver)) {
            trim_cache(saver);
        } else if (take_copy(saver, UINT64_MAX, &copy)) {
            saver->copier_serial = copy.serial;
            work(saver, &copy);
            saver->copier_serial = 0;
            pthread_cond_broadcast(&saver->changed);
        } else {
            pthread_cond_wait(&saver->changed, &saver->lock);
        }
    }
    return NULL;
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
                 error ? error : cache_write(&id, "[kernel.kallsyms]", CACHE_KALLSYMS, text, size),
                 size);
    return NULL;
}

static bool start(pthread_t *thread, void *(*run)(void *), struct symbol_saver *saver)
{
    AUTO_PTR(error_free) struct error *error = thread_start(thread, run, saver);
    return !error;
}

struct symbol_saver *symbol_saver_create(bool copies, bool kernel)
{
    struct symbol_saver *saver = NEW(struct symbol_saver);
    saver->copies = copies && cache_size_cap();
    saver->jits = jit_watcher_create(saver->copies ? note_outcome : NULL, saver);
    saver->copier_runs = start(&saver->copier, run_copier, saver);
    saver->kernel_copier_runs =
        saver->copies && kernel && start(&saver->kernel_copier, copy_kallsyms, saver);
    return saver;
}

static void keep_vdso(struct symbol_saver *saver, const struct binary_key *key)
{
    AUTO_PTR(elf_file_close) struct elf_file *vdso = live_open_vdso();
    if (!vdso)
        return;
    struct build_id id = elf_file_identity(vdso);
    note_kept(saver, key, &id);
    if (saver->copies && !cache_holds(&id, CACHE_ELF, 0))
        note_outcome(saver, cache_write(&id, key->path, CACHE_ELF, vdso->data, vdso->size),
                     vdso->size);
}

/* Counts an attempt, or with `done` rules out more. */
static bool may_attempt(struct symbol_saver *saver, const struct binary_key *key, bool done)
{
    LOCK_SCOPE(&saver->lock);
    struct seen_file *file = seen_files_add(&saver->files, key);
    if (file->attempts > MOST_ATTEMPTS)
        return false;
    file->attempts += done ? MOST_ATTEMPTS : 1;
    return file->attempts <= MOST_ATTEMPTS;
}

static bool keep_file(struct symbol_saver *saver, const struct binary_key *key)
{
    struct stat status;
    size_t size = stat(key->path, &status) == 0 ? (size_t)status.st_size : 0;
    if (key->build_id.size && (!saver->copies || cache_holds(&key->build_id, CACHE_ELF, size)))
        return true;
    struct pending_copy copy = {.key = *key};
    AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(key, &copy.fd);
    if (!file)
        return false;
    copy.key.path = xstrdup(key->path);
    copy.size = file->status.st_size;
    LOCK_SCOPE(&saver->lock);
    if (saver->queue.count >= MOST_HELD)
        close_at(&copy.fd);
    copy.serial = ++saver->last_serial;
    VEC_PUSH(&saver->queue, copy);
    pthread_cond_broadcast(&saver->changed);
    return true;
}

void symbol_saver_observe(struct symbol_saver *saver, const struct sideband *record)
{
    if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK)
        jit_watcher_observe(saver->jits, record);
    if ((record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2) ||
        !(record->mmap.prot & PROT_EXEC))
        return;
    struct binary_key key = mapping_key(record, NULL);
    key.pid = record->pid;
    key.time = record->time;
    if (key.kind == BINARY_JIT || mapping_is_jitdump(&key)) {
        jit_watcher_add(saver->jits, record, key.kind == BINARY_JIT ? NULL : key.path);
    } else if (key.kind == BINARY_VDSO && !names_number_of(&key) &&
               may_attempt(saver, &key, true)) {
        keep_vdso(saver, &key);
    } else if (key.kind == BINARY_FILE && may_attempt(saver, &key, false)) {
        if (keep_file(saver, &key))
            may_attempt(saver, &key, true);
        else if (mapping_may_be_generated(record, &key))
            jit_watcher_add(saver->jits, record, NULL);
    }
}

/* Finishes the copies that have been asked for so far. */
static void settle(struct symbol_saver *saver)
{
    if (saver->kernel_copier_runs)
        pthread_join(saver->kernel_copier, NULL);
    saver->kernel_copier_runs = false;
    LOCK_SCOPE(&saver->lock);
    uint64_t last = saver->last_serial;
    for (struct pending_copy copy; take_copy(saver, last, &copy);)
        work(saver, &copy);
    while (saver->copier_serial && saver->copier_serial <= last)
        pthread_cond_wait(&saver->changed, &saver->lock);
}

/* The cache entries that build-ids do not lead to. */
static void describe_files(struct symbol_saver *saver, struct names_section *section)
{
    LOCK_SCOPE(&saver->lock);
    MAP_FOREACH (slot, &saver->files.by_identity) {
        const struct seen_file *file = map_slot_pointer(slot);
        if (file->kept.size)
            names_section_add(section, &file->key)->kept = file->kept;
    }
}

struct error *symbol_saver_write_names(struct symbol_saver *saver, const char *path,
                                       const struct names_section *known, struct out *section)
{
    settle(saver);
    AUTO(names_section_deinit) struct names_section all = {0};
    describe_files(saver, &all);
    jit_watcher_describe(saver->jits, &all);
    names_section_merge_files(&all, known);
    AUTO(out_deinit) struct out kept = {0};
    names_section_write(&all, &kept);
    return sampled_binaries_name(&saver->sampled, path,
                                 &(struct catalog_options){.spares_files = true}, kept.data,
                                 kept.length, section);
}

static void forget_files(struct symbol_saver *saver, const struct saver_present *present,
                         uint64_t horizon, struct map *pids)
{
    LOCK_SCOPE(&saver->lock);
    MAP_FOREACH (slot, &saver->files.by_identity)
        ((struct seen_file *)map_slot_pointer(slot))->is_mapped = false;
    const struct out *records = &present->records;
    for (size_t at = 0; at < records->length; at += record_header(records->data + at).size) {
        struct sideband record;
        BUG_UNLESS(!sideband_decode(present->live, records->data + at, 0, &record));
        if (record.type != PERF_RECORD_MMAP2)
            continue;
        *map_at(pids, (uint32_t)record.pid) = 1;
        struct binary_key key = mapping_key(&record, NULL);
        struct seen_file *file = seen_files_find(&saver->files, &key);
        if (file)
            file->is_mapped = true;
    }
    seen_files_drop_before(&saver->files, horizon);
}

void symbol_saver_forget(struct symbol_saver *saver, const struct saver_present *present)
{
    uint64_t horizon = present->time - MIN(present->time, DISORDER_NS);
    AUTO(map_deinit) struct map pids = {0};
    forget_files(saver, present, horizon, &pids);
    jit_watcher_forget(saver->jits, &pids, present->time, horizon);
    sampled_binaries_deinit(&saver->sampled);
}

/* NULL if several have samples, whose weights cannot be added up. */
static struct event_health *only_sampled_event(struct profile_health *health)
{
    VEC_FOREACH (event, &health->events)
        if (health_observed(event).samples == health_observed(&health->all).samples)
            return event;
    return NULL;
}

void symbol_saver_add_unnamed(const struct symbol_saver *saver, bool was_unwound,
                              struct profile_health *health)
{
    struct event_health *only = only_sampled_event(health), *event = only ? only : &health->all;
    if (!saver->sampled.system.catalog)
        return;
    AUTO(runtime_survey_deinit) struct runtime_survey runtimes = {0};
    VEC_FOREACH (each, &saver->sampled.list) {
        runtime_survey_add_unseen(&runtimes, runtime_survey_owner(&runtimes, each->binary),
                                  each->languageless);
        struct unnamed_module module = {
            .binary = each->binary, .self = each->unnamed, .in_stack = each->unnamed_stacks};
        if (!only) {
            module.self.weight = module.self.samples;
            module.in_stack.weight = module.in_stack.samples;
        }
        if (module.in_stack.samples)
            VEC_PUSH(&event->unnamed, module);
    }
    health_sort_unnamed(event);
    runtime_survey_conclude(&runtimes, catalog_functions(saver->sampled.system.catalog),
                            was_unwound, health);
    health_add_callerless(health, saver->sampled.callerless, health_observed(&health->all).samples);
}

void symbol_saver_destroy(struct symbol_saver *saver)
{
    if (!saver)
        return;
    jit_watcher_destroy(saver->jits);
    settle(saver);
    pthread_mutex_lock(&saver->lock);
    saver->stopping = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    if (saver->copier_runs)
        pthread_join(saver->copier, NULL);
    if (saver->added_entries)
        cache_evict();
    VEC_FREE(&saver->queue);
    seen_files_deinit(&saver->files);
    sampled_binaries_deinit(&saver->sampled);
    free(saver);
}
