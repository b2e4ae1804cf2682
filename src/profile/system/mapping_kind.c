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

static enum binary_kind kind_of(const struct sideband *record)
{
    const char *path = record->mmap.path;
    if (sideband_is_for_kernel(record)) {
        bool module = !text_after(path, "[kernel.") && !text_ends_with(path, "vmlinux") &&
                      (*path == '[' || *path == '/');
        return module ? BINARY_MODULE : BINARY_KERNEL;
    }
    if (is_anonymous(path))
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
    key.origin = &recording->origin;
    if (key.end < key.start)
        key.end = UINT64_MAX;

    struct mapping mapping = {.start = key.start, .end = key.end, .kind = key.kind};
    mapping.binary = catalog_get(catalog, &key);
    mapping.binary_id = binary_id(mapping.binary);
    if (key.kind == BINARY_VDSO)
        mapping.bias = key.start;
    if (key.kind != BINARY_FILE)
        return mapping;

    mapping.bias = key.start - record->mmap.offset;
    if (mapping_is_jitdump(&key)) {
        struct binary_key jit = {
            .kind = BINARY_JIT, .path = "//anon", .pid = key.pid, .origin = key.origin};
        binary_add_jitdump(catalog_get(catalog, &jit), key.path, record->time);
    }
    return mapping;
}
