#include "runtime/python/registrar.h"

#include "base/proc.h"
#include "binary/live_process.h"
#include "runtime/process.h"
#include "runtime/python/build.h"

#include <sys/mman.h>

struct mapped_python {
    pid_t pid;
    struct python_process process;
};

struct python_registrar {
    struct stack_copier *copier;
    struct map by_mapping; /* an index in `answers`, plus one */
    /* `runtime` counts from the mapping's start. The version is 0 if there is none that we know. */
    VEC(struct python_process) answers;
    VEC(struct mapped_python) waiting;
};

static struct python_process examine(const struct elf_file *file, uint64_t offset)
{
    struct python_build build = {0};
    uint64_t bias;
    if (python_is_in_file(file))
        build = python_build_read(file);
    if (!build.is_known || !runtime_load_bias(file, 0, offset, &bias))
        return (struct python_process){0};
    return (struct python_process){build.runtime + bias, build.layout};
}

static uint64_t identity_of(const struct sideband *mapping)
{
    const struct build_id *id = &mapping->mmap.build_id;
    uint64_t parts[] = {hash_bytes(id->bytes, id->size),
                        key_pair(mapping->mmap.major, mapping->mmap.minor),
                        mapping->mmap.inode,
                        mapping->mmap.inode_generation,
                        mapping->mmap.offset,
                        mapping->mmap.size};
    return hash_bytes(parts, sizeof parts);
}

static void take_mapping(struct python_registrar *registrar, const struct sideband *mapping)
{
    if (mapping->mmap.size < PYTHON_LEAST_CODE || !(mapping->mmap.prot & PROT_EXEC) ||
        (!mapping->mmap.inode && !mapping->mmap.build_id.size) || sideband_is_kernel(mapping))
        return;
    uint64_t identity = identity_of(mapping), number = map_get(&registrar->by_mapping, identity);
    if (!number) {
        struct binary_key key = {.path = mapping->mmap.path,
                                 .build_id = mapping->mmap.build_id,
                                 .inode = mapping->mmap.inode,
                                 .pid = proc_live_thread(mapping->pid),
                                 .start = mapping->mmap.start,
                                 .end = mapping->mmap.start + mapping->mmap.size};
        AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(&key, NULL);
        if (!file)
            return; /* the next process that maps it may lead to it */
        VEC_PUSH(&registrar->answers, examine(file, mapping->mmap.offset));
        number = *map_at(&registrar->by_mapping, identity) = registrar->answers.count;
    }
    struct python_process process = registrar->answers.items[number - 1];
    process.runtime += mapping->mmap.start;
    if (process.layout.minor)
        VEC_PUSH(&registrar->waiting, (struct mapped_python){mapping->pid, process});
}

/* False while exec, which announces the program's mapping first, has yet to set the key. */
static bool announce(struct python_registrar *registrar, const struct mapped_python *mapped)
{
    struct proc_stat task;
    if (!proc_stat_read(mapped->pid, proc_live_thread(mapped->pid), &task) ||
        strchr("ZX", task.state))
        return true;
    if (!task.code_end)
        return false;
    struct python_process_key key = {task.stack_start, task.code_end};
    if (key.stack_start)
        error_free(stack_copier_add_python(registrar->copier, key, &mapped->process));
    return true;
}

static void observe(void *context, const struct sideband *mapping)
{
    struct python_registrar *registrar = context;
    if (mapping)
        take_mapping(registrar, mapping);
    size_t kept = 0;
    VEC_FOREACH (mapped, &registrar->waiting)
        if (!announce(registrar, mapped))
            registrar->waiting.items[kept++] = *mapped;
    registrar->waiting.count = kept;
}

struct python_registrar *python_registrar_create(struct live_capture *live)
{
    if (!live_stack_copier(live))
        return NULL;
    struct python_registrar *registrar = NEW(struct python_registrar);
    registrar->copier = live_stack_copier(live);
    live_observe_mappings(live, (struct mapping_observer){observe, registrar});
    return registrar;
}

void python_registrar_destroy(struct python_registrar *registrar)
{
    if (!registrar)
        return;
    map_deinit(&registrar->by_mapping);
    VEC_FREE(&registrar->answers);
    VEC_FREE(&registrar->waiting);
    free(registrar);
}
