#include "profile/system/mapping_kind.h"

#include "base/text.h"

#include <fnmatch.h>
#include <sys/mman.h>

#define KERNEL_PATH "[kernel.kallsyms]"

bool sideband_is_for_kernel(const struct sideband *record)
{
    return record->type == PERF_RECORD_KSYMBOL ||
           (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/anon_hugepage", "/dev/zero", "/SYSV",
                                           "[heap]", "[stack",         "[anon:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(path, prefixes[i]))
            return true;
    return false;
}

/* A JIT that never has a page both writable and executable maps a nameless file twice. A program
 * can be run from such a file too, but loaders map privately. */
static bool is_shared_memory(const struct sideband *record)
{
    const char *path = record->mmap.path;
    return (record->mmap.prot & PROT_EXEC) && (record->mmap.flags & MAP_SHARED) &&
           !record->mmap.build_id.size &&
           (text_after(path, "/memfd:") || text_after(path, "/dev/shm/") ||
            text_ends_with(path, " (deleted)"));
}

bool mapping_is_anonymous(const struct sideband *record)
{
    const char *path = record->mmap.path;
    return is_anonymous(path) || is_shared_memory(record) ||
           (!record->mmap.build_id.size && strstr(path, "/libhugetlbfs.tmp."));
}

/* Unmapping leaves no record, so memory that follows a file at its address may as well be a JIT's.
 * But a program cannot be unloaded, and whoever moves a library takes all its text, or the whole
 * huge pages in it. */
bool mapping_is_moved_text(const struct sideband *record, const struct address_space *space,
                           struct record_moment moment, const struct binary *program)
{
    if (!(record->mmap.prot & PROT_EXEC) ||
        (!mapping_is_anonymous(record) &&
         (record->mmap.build_id.size || !text_after(record->mmap.path, "/memfd:"))))
        return false;
    uint64_t start = record->mmap.start, end = start + record->mmap.size;
    struct space_hint hint = {0};
    const struct mapping *text = space_find(space, start + record->mmap.size / 2, moment, &hint);
    if (!text || text->kind != BINARY_FILE || !text->is_code)
        return false;
    bool is_inside = start >= text->start && end <= text->end;
    bool is_huge = start % HUGE_PAGE == 0 && end % HUGE_PAGE == 0;
    if (text->binary == program)
        return is_inside ||
               (is_huge && start + HUGE_PAGE > text->start && end < text->end + HUGE_PAGE);
    if (is_huge)
        return is_inside;
    /* Memory is handed out from the top, so a JIT would have come by way of the library's data. */
    const struct mapping *above = space_find(space, end, moment, &hint);
    return start == text->start && end == text->end && mapping_is_anonymous(record) &&
           (!above || above->kind != BINARY_JIT);
}

static enum binary_kind kind_of(const struct sideband *record)
{
    const char *path = record->mmap.path;
    if (sideband_is_for_kernel(record)) {
        bool module = !text_after(path, "[kernel.") && !text_ends_with(path, "vmlinux") &&
                      (*path == '[' || *path == '/');
        return module ? BINARY_MODULE : BINARY_KERNEL;
    }
    if (mapping_is_anonymous(record))
        return record->mmap.prot & PROT_EXEC ? BINARY_JIT : BINARY_OPAQUE;
    if (text_equals(path, "[vdso]"))
        return BINARY_VDSO;
    return *path == '[' ? BINARY_OPAQUE : BINARY_FILE;
}

/* perf names the kernel after its image if it was given one while recording. */
static const char *kernel_path(const struct recording *recording)
{
    VEC_FOREACH (listed, &recording->build_ids)
        if (listed->kernel && text_after(path_basename(listed->path), "vmlinux"))
            return "[kernel.vmlinux]";
    return KERNEL_PATH;
}

struct binary_key mapping_key(const struct sideband *record, const struct recording *recording)
{
    struct binary_key key = {
        .kind = kind_of(record),
        .path = record->mmap.path,
        .build_id = record->mmap.build_id,
        .inode = record->mmap.inode,
        .start = record->mmap.start,
        .end = record->mmap.start + record->mmap.size,
    };
    if (key.kind == BINARY_KERNEL) {
        const char *symbol = text_after(key.path, KERNEL_PATH);
        key.reference_symbol = symbol && *symbol ? symbol : NULL;
        key.reference_address = record->mmap.offset;
        key.path = recording ? kernel_path(recording) : KERNEL_PATH;
    }
    const struct build_id *listed = recording ? recording_build_id(recording, key.path) : NULL;
    if (!key.build_id.size && listed)
        key.build_id = *listed;
    return key;
}

bool mapping_is_jitdump(const struct binary_key *key)
{
    return key->kind == BINARY_FILE &&
           fnmatch("jit-[0-9]*.dump*", path_basename(key->path), 0) == 0;
}

bool mapping_may_be_generated(const struct sideband *record, const struct binary_key *key)
{
    return key->kind == BINARY_FILE && (record->mmap.prot & PROT_EXEC) && !key->build_id.size &&
           text_after(key->path, "/memfd:");
}

static uint64_t shared_bias(const struct sideband *record)
{
    if (record->type == PERF_RECORD_KSYMBOL || !(record->mmap.flags & MAP_SHARED))
        return 0;
    uint64_t file = hash_u64(hash_text(record->mmap.path) ^ record->mmap.inode);
    return file * HUGE_PAGE + record->mmap.offset - record->mmap.start;
}

static struct binary *generated_code_of(const struct binary_key *key, struct catalog *catalog)
{
    return catalog_get(catalog, &(struct binary_key){.kind = BINARY_JIT,
                                                     .path = "//anon",
                                                     .pid = key->pid,
                                                     .time = key->time,
                                                     .origin = key->origin});
}

/* .NET runs precompiled code from files that are not ELF, and lists it in its jitdump. */
static bool is_listed_in_jitdump(const struct sideband *record, const struct binary_key *key,
                                 struct catalog *catalog)
{
    return key->kind == BINARY_FILE && (record->mmap.prot & PROT_EXEC) && !key->build_id.size &&
           text_ends_with(key->path, ".dll") && binary_has_jitdump(generated_code_of(key, catalog));
}

struct mapping mapping_from_record(const struct sideband *record, const struct recording *recording,
                                   struct catalog *catalog)
{
    struct binary_key key =
        record->type != PERF_RECORD_KSYMBOL
            ? mapping_key(record, recording)
            : (struct binary_key){.kind = BINARY_OPAQUE,
                                  .path = record->ksymbol.name,
                                  .start = record->ksymbol.start,
                                  .end = record->ksymbol.start + record->ksymbol.size};
    key.pid = record->pid;
    key.time = record->time;
    key.origin = &recording->origin;
    if (key.end < key.start)
        key.end = UINT64_MAX;

    struct mapping mapping = {
        .start = key.start, .end = key.end, .shared_bias = shared_bias(record), .kind = key.kind};
    mapping.binary = catalog_get(catalog, &key);
    if ((mapping_may_be_generated(record, &key) && !binary_is_known(mapping.binary)) ||
        is_listed_in_jitdump(record, &key, catalog)) {
        mapping.kind = key.kind = BINARY_JIT;
        mapping.binary = catalog_get(catalog, &key);
    }
    mapping.binary_id = binary_id(mapping.binary);
    if (key.kind == BINARY_VDSO)
        mapping.bias = key.start;
    if (key.kind != BINARY_FILE)
        return mapping;

    mapping.bias = key.start - record->mmap.offset;
    mapping.is_code = record->mmap.prot & PROT_EXEC;
    if (mapping_is_jitdump(&key))
        binary_add_jitdump(generated_code_of(&key, catalog), key.path, record->time);
    return mapping;
}
