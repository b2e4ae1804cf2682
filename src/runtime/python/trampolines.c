#include "runtime/python/trampolines.h"

#include "base/text.h"
#include "binary/jit/jit_table.h"

#include <unistd.h>

enum {
    LARGEST_TRAMPOLINE = 48,
    READ_SIZE = 64 << 10,
    /* On x86-64 it takes a word of stack with `sub` or `push`, calls, gives it back and returns. */
    SIZE_WITH_SUB = 11,
    SIZE_WITH_PUSH = 8,
    ENDBR_SIZE = 4,
};

static void add(struct python_trampolines *set, struct map *map, struct python_trampoline like)
{
    struct python_trampoline *trampoline = ARENA_NEW(&set->arena, struct python_trampoline);
    *trampoline = like;
    trampoline->function.name = arena_strdup(&set->arena, like.function.name);
    trampoline->function.file = arena_strdup(&set->arena, like.function.file);
    map_set_pointer(map, like.address, trampoline);
}

/* They are named py::FUNCTION:FILE. */
static void add_listed(struct python_trampolines *set, const struct jit_function *listed)
{
    const char *name = text_after(listed->name, "py::"), *colon = name ? strchr(name, ':') : NULL;
    if (!colon || listed->size > LARGEST_TRAMPOLINE)
        return;
    AUTO_FREE char *function = xstrndup(name, (size_t)(colon - name));
    add(set, &set->by_address,
        (struct python_trampoline){.address = listed->address,
                                   .size = listed->size,
                                   .function = {.name = function, .file = colon + 1}});
}

static void read_on(struct python_trampolines *set, const struct live_jit *files)
{
    if (!set->is_open)
        set->fd = live_jit_open_map(files);
    set->is_open = set->fd >= 0;
    AUTO_FREE char *text = xmalloc(READ_SIZE);
    for (size_t taken = set->is_open; taken; set->consumed += taken) {
        ssize_t size = pread(set->fd, text, READ_SIZE, (off_t)set->consumed);
        AUTO(jit_table_deinit) struct jit_table table = {0};
        taken = size > 0 ? jit_table_read_map(&table, text, (size_t)size, 0, 0) : 0;
        VEC_FOREACH (listed, &table.functions)
            add_listed(set, listed);
        if (!taken && size == READ_SIZE)
            taken = READ_SIZE; /* no line of ours is that long */
    }
}

static struct python_trampoline *find_in(const struct map *map, uint64_t address)
{
    for (uint64_t back = 0; map->count && back < LARGEST_TRAMPOLINE; back++) {
        struct python_trampoline *trampoline = map_get_pointer(map, address - back);
        if (trampoline)
            return back < trampoline->size ? trampoline : NULL;
    }
    return NULL;
}

struct python_trampoline *python_trampolines_find(struct python_trampolines *set,
                                                  const struct live_jit *files, uint64_t address)
{
    struct python_trampoline *found = find_in(&set->by_address, address);
    if (found)
        return found;
    read_on(set, files);
    found = find_in(&set->by_address, address);
    /* One is listed before it first runs, so this one is not the fork's own. */
    if (!found && (found = find_in(&set->inherited, address)))
        map_set_pointer(&set->by_address, found->address, found);
    return found;
}

void python_trampolines_inherit(struct python_trampolines *set, struct python_trampolines *parent,
                                const struct live_jit *parent_files)
{
    read_on(parent, parent_files);
    MAP_FOREACH (slot, &parent->inherited)
        add(set, &set->inherited, *(const struct python_trampoline *)map_slot_pointer(slot));
    MAP_FOREACH (slot, &parent->by_address)
        add(set, &set->inherited, *(const struct python_trampoline *)map_slot_pointer(slot));
}

void python_trampolines_deinit(struct python_trampolines *set)
{
    if (set->is_open)
        close(set->fd);
    map_deinit(&set->by_address);
    map_deinit(&set->inherited);
    arena_deinit(&set->arena);
}

enum unwind_step_result python_trampoline_step(const struct python_trampoline *trampoline,
                                               struct unwind_step *step)
{
    if (ARCH_HOST != ARCH_X86_64)
        return UNWIND_STEP_DECLINED;
    uint64_t offset = step->pc - trampoline->address, size = trampoline->size;
    bool has_endbr = size == SIZE_WITH_SUB + ENDBR_SIZE || size == SIZE_WITH_PUSH + ENDBR_SIZE;
    bool has_frame =
        step->returning || (offset > (has_endbr ? ENDBR_SIZE : 0) && offset < size - 1);
    step->missed = step->sp + (has_frame ? 8 : 0);
    if (!stack_memory_read(step->memory, step->missed, &step->pc) ||
        (has_frame && step->fp == step->sp &&
         !stack_memory_read(step->memory, step->sp, &step->fp)))
        return UNWIND_STEP_MISSED;
    step->sp = step->missed + 8;
    return UNWIND_STEP_TAKEN;
}
