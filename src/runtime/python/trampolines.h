/* From 3.12, an interpreter that is asked to calls each function through a few instructions of its
 * own, and lists those in a perf map. That gives functions without eBPF, though not their lines.
 * They have no unwind table, and on x86-64 most have no frame pointer. One thread at a time. */
#pragma once

#include "base/map.h"
#include "binary/live_process.h"
#include "binary/source/source_function.h"
#include "unwind/unwind.h"

struct python_trampoline {
    uint64_t address, size;
    struct source_function function;
};

/* A zeroed set is empty. */
struct python_trampolines {
    struct map by_address;
    struct map inherited; /* a fork starts a map of its own, and returns through its parent's */
    bool is_open;
    int fd;
    uint64_t consumed; /* of the map */
    struct arena arena;
};

/* For a process that has just been forked. */
void python_trampolines_inherit(struct python_trampolines *set, struct python_trampolines *parent,
                                const struct live_jit *parent_files);
void python_trampolines_deinit(struct python_trampolines *set);

/* The one that holds `address`, or NULL. If it is not known yet, the map is read on. */
struct python_trampoline *python_trampolines_find(struct python_trampolines *set,
                                                  const struct live_jit *files, uint64_t address);

enum unwind_step_result python_trampoline_step(const struct python_trampoline *trampoline,
                                               struct unwind_step *step);
